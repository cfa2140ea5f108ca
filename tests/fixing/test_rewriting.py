"""The edits that fixes are made of keep the layout and the comments around them."""

from pathlib import Path

import libcst as cst
import pytest

from tflint_perf.rewriting import arguments, blocks, edits, imports, layout, motion, names
from tflint_perf.rule_api.diagnosis import NoFix
from tflint_perf.source.loading import load_document
from tflint_perf.source.tree import SourceTree


def parsed(source):
    """A tree, and its call of `f`."""
    tree = SourceTree(load_document(Path("a.py"), source))
    return tree, next(n for n in tree.walk(tree.module) if isinstance(n, cst.Call) and names.dotted(n.func) == "f")


def after(tree, changes):
    text = tree.document.rewrite(changes).decode()
    compile(text, "a.py", "exec")
    return text


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("f()", "f(z=1)"),
        ("f(a, (b))", "f(a, (b), z=1)"),
        ("f(a,)", "f(a, z=1,)"),
        ("f(a for a in b)", "f((a for a in b), z=1)"),
        ("f(a,\n  b)", "f(a,\n  b,\n  z=1)"),
        ("f(\n  a,\n  b,  # why\n)", "f(\n  a,\n  b,  # why\n  z=1,\n)"),
        ("f(\n  a  # why\n)", "f(\n  a,  # why\n  z=1\n)"),
        ("f(\n  a, b\n)", "f(\n  a, b, z=1\n)"),
        ("f(a, z=(2))", "f(a, z=1)"),
    ],
)
def test_setting_an_argument(source, expected):
    tree, call = parsed(source)
    assert after(tree, arguments.assign(tree, call, None, "z", "1")) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("f(y=1, z=2)", "f()"),
        ("f(a, y=1, z=(2))", "f(a)"),
        ("f(y=1, a=0, z=2,)", "f(a=0,)"),
        ("f(a,\n  z=2)", "f(a)"),
        ("f(a, z=2,\n  b=1)", "f(a,\n  b=1)"),
        ("f(\n  a,  # stays\n  z=2,  # goes\n)", "f(\n  a,  # stays\n)"),
        ("f(a,  # stays\n  z=2)", "f(a,  # stays\n  )"),
        ("f(\n  a,\n  y=1, z=2,\n  b=3,\n)", "f(\n  a,\n  b=3,\n)"),
        ("f(\n  a,\n  y=1, z=2,\n)", "f(\n  a,\n)"),
        ("f(a,\n  y=1,\n  z=2)", "f(a)"),
    ],
)
def test_removing_arguments(source, expected):
    tree, call = parsed(source)
    unwanted = [given for name, given in arguments.keywords(call).items() if name in "yz"]
    assert after(tree, arguments.remove(tree, call, *unwanted)) == expected


def test_wrapping_leaves_a_multi_line_string_alone():
    tree, call = parsed('def g():\n\tpass\n\tx = f("""a\n\tb""",\n\t\t2)')
    wrapped = layout.wrap(tree, [blocks.own_line(tree, call)], "with s:")
    assert after(tree, [wrapped]) == 'def g():\n\tpass\n\twith s:\n\t\tx = f("""a\n\tb""",\n\t\t\t2)'


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("a\n\n# why\nf()  # how\n\nb\n", "a\n\nb\n"),
        ("if a:\n    f()\n", "if a:\n    pass\n"),
        ("# Licence\nf()\nb\n", "# Licence\nb\n"),
    ],
)
def test_deleting_a_statement(source, expected):
    tree, call = parsed(source)
    assert after(tree, [layout.delete(tree, blocks.own_line(tree, call))]) == expected


@pytest.mark.parametrize(
    ("head", "name", "text", "added"),
    [
        ("import tensorflow as T", "tf.function", "T.function", ""),
        ("import tensorflow.compat.v1 as tf", "tf.function", "tf.function", ""),
        ("from tensorflow import function", "tf.function", "function", ""),
        ("import tensorflow as tf", "keras.callbacks.X", "tf.keras.callbacks.X", ""),
        ("import tensorflow as tf\nimport tf_keras as K", "keras.callbacks.X", "K.callbacks.X", ""),
        ("from keras.layers import Dense", "keras.callbacks.X", "keras.callbacks.X", "import keras\n"),
        (
            "from tensorflow.keras import layers",
            "keras.callbacks.X",
            "tf.keras.callbacks.X",
            "import tensorflow as tf\n",
        ),
        ("import os\ntf = 1", "tf.function", "tensorflow.function", "import tensorflow\n"),
    ],
)
def test_spelling_a_name(head, name, text, added):
    tree, call = parsed(f"{head}\nf()\n")
    spelling = imports.spell(tree, call, name)
    assert (spelling.text, "".join(edit.text for edit in spelling.edits)) == (text, added)


def test_names_read_and_bound():
    tree, _ = parsed("a, b.c = f(d.e, key=g)\nh += 1\nwith i as j: k[0] = [m for m in n]\n")
    assert names.bound(tree, tree.module) == {"a", "h", "j"}
    assert names.paths_changed(tree, tree.module) == {"a", "b.c", "h", "j", "k"}
    assert names.paths_read(tree, tree.module) == {"f", "d.e", "g", "h", "i", "k", "m", "n"}


@pytest.mark.parametrize(
    ("between", "is_free"),
    [("b = 1", True), ("b = a", False), ("c.rate = 2", False), ("c.update()", False), ("def g(): a\ng()", False)],
)
def test_passing_other_statements(between, is_free):
    tree, _ = parsed(f"a = f(c.rate)\n{between}\n")
    assert motion.can_pass(tree, tree.module.body[0], tree.module.body[1:]) is is_free


def test_an_edit_that_the_file_cannot_hold_is_no_fix():
    tree, call = parsed(b"# coding: ascii\nf()\n")
    assert isinstance(edits.make_fix("safe", "", [edits.replace(tree, call, "é")], tree), NoFix)
