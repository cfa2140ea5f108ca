"""The passes, with a rule whose fix is replaced by one that overlaps, clashes or is wrong."""

import importlib
import json
from pathlib import Path

import pytest
from fixable_programs import HEAD, SAFE, STRATEGY, TRAINING, contents, write

from tflint_perf.core.findings import Edit, Fix
from tflint_perf.engine import Engine
from tflint_perf.fixing import plan_fixes
from tflint_perf.rewriting.names import unused_name
from tflint_perf.settings import Config, Options

THREE = HEAD + STRATEGY + "".join(TRAINING.replace("50000", f"5000{n}") for n in range(3))


@pytest.fixture
def fix_with(monkeypatch):
    """Has each table's finding fixed by `edits(tree, span)`, as (start, end, text)."""

    def install(edits):
        def plan(program, diagnoses):
            tree, node = diagnoses[0].call.site
            return Fix("safe", "A test.", tuple(Edit(tree.path, *each) for each in edits(tree, tree.span(node))))

        monkeypatch.setattr(importlib.import_module("tflint_perf.rules.sparse_allreduce.fix"), "plan", plan)

    return install


def freeze(span, text="False"):
    return span.end - 1, span.end - 1, f", trainable={text}"


def test_overlapping_fixes_are_made_over_several_passes(fix, fix_with):
    def whole_file(tree, span):
        start, end, text = freeze(span)
        return [(0, len(tree.code), tree.code[:start] + text + tree.code[end:])]

    fix_with(whole_file)
    write({"a.py": THREE})
    done = fix()
    assert contents() == {"a.py": THREE.replace(", 4)", ", 4, trainable=False)")}
    assert b"Fixed 3 findings in 1 file; none remain." in done.stdout


def test_two_fixes_never_introduce_the_same_name(fix, fix_with):
    def named(tree, span):
        name, at = unused_name(tree, "frozen"), tree.offset(span.line)
        return [(at, at, f"    {name} = False\n"), freeze(span, name)]

    fix_with(named)
    write({"a.py": THREE})
    assert fix().returncode == 0
    assert [contents()["a.py"].count(f" {name} = ") for name in ("frozen", "frozen_2", "frozen_3")] == [1, 1, 1]


@pytest.mark.parametrize(
    ("wrong", "reason"),
    [
        (lambda tree, span: [freeze(span, "(")], b"the result would not parse"),
        (lambda tree, span: [freeze(span), (*[tree.offset(span.line)] * 2, "    break\n")], b"'break' outside loop"),
        (lambda tree, span: [freeze(span, "True")], b"it did not remove the finding"),
        (lambda tree, span: [freeze(span), (span.start, span.end, "")], b"the edits overlap"),
    ],
)
def test_a_wrong_fix_is_dropped_and_the_others_are_made(fix, fix_with, wrong, reason):
    fix_with(lambda tree, span: wrong(tree, span) if "50001" in tree.lines[span.line - 1] else [freeze(span)])
    write({"a.py": THREE})
    done = fix()
    expected = THREE.replace("0, 4)", "0, 4, trainable=False)").replace("2, 4)", "2, 4, trainable=False)")
    assert (done.returncode, contents()) == (1, {"a.py": expected})
    assert reason in done.stdout


@pytest.mark.parametrize("name", ["a.py", "a.ipynb"])
@pytest.mark.parametrize("between", ["", "\nrows = rows"], ids=["one-chain", "own-lines"])
def test_a_finding_that_a_fix_uncovers_is_not_taken_for_the_old_one(fix, name, between):
    def program(*stages):
        cells = ["import tensorflow as tf\n", f"rows = tf.data.Dataset.range(64){between.join(stages)}\n"]
        notebook = {"cells": [{"cell_type": "code", "source": cell} for cell in cells]}
        return "".join(cells) if name == "a.py" else json.dumps(notebook)

    double, shift, batch = ".map(lambda x: x * 2)", ".map(lambda x: x + 1)", ".batch(8)"
    write({name: program(double, shift, batch)})
    assert fix("--unsafe", "--select=map-before-batch").returncode == 0
    assert contents() == {name: program(batch, double, shift)}


def test_the_filter_sees_findings_where_they_first_were(folder, fix_with):
    # Each fix moves every line, and differs from the others at one place, so that it needs a pass of its own.
    fix_with(lambda tree, span: [(0, 0, f"# {span.line}\n"), freeze(span)])
    same = HEAD + STRATEGY + TRAINING * 3
    write({"a.py": same})
    engine, files = Engine(Config(Options())), [Path("a.py").absolute()]
    first, _, last = engine.check(files).findings
    plan = plan_fixes(engine, files, only={first, last}.__contains__)
    assert plan.fixed == (first, last)
    assert [b"trainable" in part for part in plan.changes[0].after.split(b"Embedding")[1:]] == [True, False, True]


def test_planning_leaves_the_disk_and_the_engine_as_they_were(folder):
    write({"a.py": "on_disk = 1\n"})
    engine, path = Engine(Config(Options())), Path("a.py").absolute()
    engine.set_buffer(path, SAFE)
    plan = plan_fixes(engine, [path], buffers={path: SAFE})
    assert (len(plan.changes), plan.remaining.findings) == (1, ())
    assert (engine.check([path]), contents()) == (plan.found, {"a.py": "on_disk = 1\n"})
