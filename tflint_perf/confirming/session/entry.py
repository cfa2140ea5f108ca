"""How a program is started: its file, and the module name and import path that it expects."""

from __future__ import annotations

import ast
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tflint_perf.core.errors import TflintPerfError

_FIND_MODULE = """
import importlib.machinery, importlib.util, sys
first, *rest = sys.argv[1].split(".")
spec = importlib.util.find_spec(first)
for part in [*rest, None]:
    folders = spec and spec.submodule_search_locations
    if part or folders:
        spec = folders and importlib.machinery.PathFinder.find_spec(part or "__main__", list(folders))
if spec and spec.has_location:
    sys.stdout.buffer.write(b"\\n" + spec.origin.encode("utf-8", "surrogateescape"))
"""
"""Imports no package on the way, so none of the user's code runs outside the guard."""


@dataclass(frozen=True)
class Entry:
    script: Path
    module: str | None = None
    path: tuple[Path, ...] = ()
    fallback_path: tuple[Path, ...] = ()


def module_entry(module: str, python: str) -> Entry:
    """What `python -m MODULE` would run in the working directory."""
    if module.endswith(".py") or not all(part and "/" not in part for part in module.split(".")):
        raise TflintPerfError(f"-m: '{module}' is not a module's name, such as package.train")
    try:
        command = [python, "-B", "-c", _FIND_MODULE, module]
        said = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60, check=False).stdout
    except (OSError, subprocess.TimeoutExpired) as error:
        raise TflintPerfError(f"cannot run {python}: {error}") from None
    script = Path(said.rpartition(b"\n")[2].decode("utf-8", "surrogateescape"))
    if script.suffix != ".py":
        raise TflintPerfError(f"-m: {python} finds no module '{module}' to run from this folder")
    is_package = script.stem == "__main__" and not module.endswith("__main__")
    return Entry(script.absolute(), f"{module}.__main__" if is_package else module, (Path.cwd(),))


def script_entry(script: Path, code: str) -> Entry:
    """A script that imports from its own package runs as its module. Any other runs as `python SCRIPT` would."""
    real = script.resolve()
    if real.suffix != ".py":
        return Entry(script)
    imported, depth = _imports(code)
    # A package needs no `__init__.py`, so the script's own imports say how far up it reaches.
    root = real.parents[min(depth, len(real.parents) - 1)]
    while (root / "__init__.py").is_file() and root.parent != root:
        root = root.parent
    cwd = Path.cwd().resolve()
    if cwd in root.parents and root.relative_to(cwd).parts[0] in imported:
        root = cwd
    parts = real.with_suffix("").relative_to(root).parts
    if len(parts) == 1:
        return Entry(script)
    is_shadowed = (real.parent / parts[0]).is_dir() or (real.parent / f"{parts[0]}.py").is_file()
    if depth or (parts[0] in imported and not is_shadowed):
        return Entry(script, ".".join(parts), (root,), (real.parent,))
    return Entry(script, fallback_path=(root,))


def _imports(code: str) -> tuple[set[str], int]:
    """The top-level names that the code imports, and the level of its farthest relative import."""
    try:
        nodes = list(ast.walk(ast.parse(code)))
    except (SyntaxError, ValueError, RecursionError):
        return set(), 0
    froms = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in froms if node.module and not node.level]
    return {name.partition(".")[0] for name in names}, max((node.level for node in froms), default=0)
