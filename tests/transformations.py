"""Rewrites of a program that must not change its findings. Each takes and returns a dict of file names and texts.

`# expect:` comments stay on the line where their call starts.
"""

import ast
import builtins
import io
import re
import tokenize

from tflint_perf.analysis.naming import Guess

LOOK_ALIKES = (
    *("scaffold", "attack", "pose_estimator", "grades", "xpath", "compartment", "demonstrator"),
    *("obsession", "paragraph", "ghost", "firstborn", "epochal", "seedling", "splitter", "typewriter", "catalog"),
)


def reformatted(files, random):
    """Other indentation and quotes, spaces before brackets, and extra blank lines and comments."""
    unit = random.choice(["  ", "\t", "   ", "        "])
    return _each(files, lambda text: _reformat(text, unit, random))


def renamed(files, random):
    """Other names for the variables. Those that the analysis reads a meaning from, such as `use_tpu`, stay."""
    names = _variables(files)
    suffixes = {name: random.choice("ab0") for name in names}
    new = {
        name: f"{name}_{suffix}".upper() if name.isupper() else f"{name}_{suffix}" for name, suffix in suffixes.items()
    }
    new |= {name: f"name{number}" for number, name in enumerate(names) if _is_meaningless(name)}
    return _each(files, lambda text: _replace_names(text, new))


def renamed_towards_loaded_words(files, random):
    """Variables that say nothing get names which only look as if they did, such as `scaffold` and `model_input`."""
    names = [name for name in _variables(files) if _is_meaningless(name)]
    new = {name: f"{random.choice(LOOK_ALIKES)}{number}" for number, name in enumerate(names)}
    return _each(files, lambda text: _replace_names(text, new))


def padded(files, random):
    """Each file imports a large module that has nothing to do with it, and gains unrelated functions of its own."""

    def filler(count):
        return "".join(f"\n\ndef filler_{n}(a, b):\n    return a * {random.randrange(99)} + b\n" for n in range(count))

    return {**_each(files, lambda text: f"{text}\nimport padding\n{filler(20)}"), "padding.py": filler(600)}


def with_aliased_imports(files, random):
    if any("import tf\n" in text for text in files.values()):
        return files  # Only that name says what a back-end shim hands on.
    alias = random.choice(["tflow", "T", "tensorflow_lib"])
    return _each(files, lambda text: _replace_names(text, {"tf": alias}))


def moved_into_a_helper(files, random):
    """The script's body becomes a function, which a `__main__` block calls."""
    return _each(files, lambda text: _as_function(text) + "\nif __name__ == '__main__':\n    whole_job()\n", "main.py")


def moved_into_a_module(files, random):
    """As `moved_into_a_helper`, with the function in a package that a new script imports."""
    moved = {f"src/job/{name}" if name.endswith(".py") else name: text for name, text in files.items()}
    moved = _each(moved, _as_function, "src/job/main.py")
    return {**moved, "launch.py": "from job.main import whole_job as go\n\ngo()\n"}


def _each(files, change, only=None):
    wanted = [name for name in files if name.endswith(".py") and only in (None, name)]
    return {**files, **{name: change(files[name]) for name in wanted}}


def _variables(files):
    trees = [ast.parse(text) for name, text in files.items() if name.endswith(".py")]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    assigned = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    elsewhere = {getattr(node, field, None) for node in nodes for field in ("attr", "arg", "name", "asname")}
    return sorted(assigned - elsewhere - set(dir(builtins)) - _in_formatted_strings(nodes) - {"_"})


def _is_meaningless(name):
    return not name.isupper() and not any(guess.fits(name) for guess in Guess)


def _in_formatted_strings(nodes):
    inside = (part for node in nodes if isinstance(node, ast.JoinedStr) for part in ast.walk(node))
    return {part.id for part in inside if isinstance(part, ast.Name)}


def _tokens(text):
    return list(tokenize.generate_tokens(io.StringIO(text).readline))


def _replace_tokens(text, replacement):
    lines, tokens = text.split("\n"), _tokens(text)
    for before, token in reversed(list(zip([tokens[0], *tokens], tokens, strict=False))):
        (row, start), (end_row, end) = token.start, token.end
        if row == end_row and (new := replacement(before, token)) is not None:
            lines[row - 1] = lines[row - 1][:start] + new + lines[row - 1][end:]
    return "\n".join(lines)


def _replace_names(text, names):
    def replacement(before, token):
        return names.get(token.string) if token.type == tokenize.NAME and before.string != "." else None

    return _replace_tokens(text, replacement)


def _rows_inside_strings(text):
    strings = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Constant | ast.JoinedStr))
    return {row for node in strings for row in range(node.lineno + 1, node.end_lineno + 1)}


def _reformat(text, unit, random):
    def replacement(before, token):
        if token.string == "(" and before.type == tokenize.NAME and random.random() < 0.2:
            return " ("
        if token.type == tokenize.STRING and re.fullmatch(r'"[\w ]*"', token.string):
            return f"'{token.string[1:-1]}'"
        return None

    text = _replace_tokens(text, replacement) if 'f"' not in text else text
    width = next((len(token.string) for token in _tokens(text) if token.type == tokenize.INDENT), 4)
    lines, fixed = [], _rows_inside_strings(text)
    for row, line in enumerate(text.split("\n"), start=1):
        if row not in fixed:
            depth = len(line) - len(line.lstrip(" "))
            line = unit * (depth // width) + " " * (depth % width) + line[depth:]
            if row > 1 and not line and random.random() < 0.3:
                lines += ["", "# model.fit(x) is only mentioned here"]
        lines.append(line)
    return "\n".join(lines)


def _as_function(text):
    """Imports that come first stay at the top, since `import *` cannot move."""
    body = ast.parse(text).body
    first = next(node for node in body[1:] if not isinstance(node, ast.Import | ast.ImportFrom))
    start = min(node.lineno for node in [first, *getattr(first, "decorator_list", ())]) - 1
    lines = text.replace('__name__ == "__main__"', "True").split("\n")
    return "\n".join([*lines[:start], "def whole_job():", *(f"    {line}" if line else "" for line in lines[start:])])
