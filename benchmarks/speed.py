"""Times tflint-perf beside flake8 and `ast.parse` on a copy of each given tree, and prints ratios and peak memory.

Times are the CPU seconds of whole processes. A shared machine's speed drifts, so each ratio is taken within a round,
and the median of the rounds is shown with their range. It needs a Unix.
"""

from __future__ import annotations

import argparse
import itertools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

from tflint_perf.engine import Engine
from tflint_perf.project.discovery import find_files
from tflint_perf.settings import Config, Options

PARSE_ALL = """
import ast, pathlib, warnings
warnings.simplefilter("ignore")
for path in pathlib.Path().rglob("*.py"):
    try:
        ast.parse(path.read_bytes())
    except SyntaxError:
        pass
"""
CHECK = [str(Path(sys.executable).with_name("tflint-perf")), "check", "--jobs", "1", "--output-format", "concise"]
# flake8 loads every plugin that is installed, so its time without ours needs the entry point hidden.
PLAIN_FLAKE8 = """
import sys
from flake8.main.cli import main
from flake8.plugins import finder
find = finder.find_plugins
finder.find_plugins = lambda *args: [plugin for plugin in find(*args) if plugin.entry_point.name != "TFP"]
sys.exit(main(["--isolated", *sys.argv[1:]]))
"""
KEPT = ("*.py", "*.ipynb", "requirements*.txt", "pyproject.toml", "setup.cfg")
RATIOS = (
    ("flake8 -j1", "cold"),
    ("unchanged", "ast.parse"),
    ("file added", "ast.parse"),
    ("hook", "ast.parse"),
    ("flake8 with the plugin", "flake8"),
    ("tenfold", "cold"),
    ("long chain", "short chain"),
)
LINK = "import link{last}\n\n\ndef step(x):\n    return link{last}.step(x) + 1\n"
FIRST_LINK = "import tensorflow as tf\n\nnet = tf.keras.Sequential()\n\n\ndef step(x):\n    return net.predict(x)\n"
_T = TypeVar("_T")
_numbers = itertools.count()


class Cost(NamedTuple):
    seconds: float
    megabytes: float = 0


def run(command: Sequence[str], tree: Path, cache: Path) -> Cost:
    variables = {**os.environ, "TFLINT_PERF_CACHE_DIR": str(cache)}
    process = subprocess.Popen(command, cwd=tree, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        sys.exit(f"{command[0]} ended with status {process.returncode} in {tree}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def apart(work: Callable[[Path], _T], path: Path) -> _T:
    """In a process of its own, since this one's peak memory counts towards that of each command that it starts."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(work, path).result()


def cold(tree: Path, cache: Path) -> Cost:
    shutil.rmtree(cache, ignore_errors=True)
    return run(CHECK, tree, cache)


def copy_sources(source: Path, target: Path) -> Path:
    for path in (path for pattern in KEPT for path in source.rglob(pattern)):
        copy = target / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    return target


def new_function() -> bytes:
    return f"\n\ndef added_{next(_numbers)}(x):\n    return x\n".encode()


def files_to_edit(tree: Path) -> tuple[Path, Path]:
    """The most imported module, and the median-sized file of those that train."""
    config = Config(Options())
    engine, scripts = Engine(config), [path for path in find_files([tree], config) if path.suffix == ".py"]
    importers = Counter(module for path in scripts for module in engine.imported_files(path) if module != path)
    trains = [path for path in scripts if any(word in path.read_bytes() for word in (b".fit(", b".train(", b"Tape"))]
    trains = [path for path in trains if not engine.is_skipped_test(path)]
    by_size = sorted(trains or scripts, key=lambda path: path.stat().st_size)
    return max(scripts, key=importers.__getitem__), by_size[len(by_size) // 2]


def one_edit_in_an_editor(path: Path) -> Cost:
    """The median of three, as the language server checks them, after the file has been opened."""
    # The stored cache only shortens the opening, which is not timed. The server keeps the same results in memory.
    engine, times = Engine(Config(Options()), cache=True), []
    for _ in range(4):
        start = time.process_time()
        engine.set_buffer(path, path.read_bytes() + new_function())
        engine.check([path], follow_trails=True)
        times.append(time.process_time() - start)
    return Cost(statistics.median(times[1:]))


def tasks_for(source: Path, scratch: Path, options: argparse.Namespace) -> dict[str, Callable[[], Cost]]:
    tree, cache = copy_sources(source, scratch / "tree"), scratch / "cache"
    os.environ["TFLINT_PERF_CACHE_DIR"] = str(cache)
    subprocess.run(["git", "init", "--quiet", str(tree)], check=True)
    shared, script = apart(files_to_edit, tree)
    print(f"\n{source.name} (most imported: {shared.relative_to(tree)}; script: {script.relative_to(tree)})")

    def after_adding_a_file() -> Cost:
        (tree / f"unrelated_{next(_numbers)}.py").write_bytes(new_function())
        return run(CHECK, tree, cache)

    def hook() -> Cost:
        shared.write_bytes(shared.read_bytes() + new_function())
        return run([*CHECK, "--follow-trails", str(shared)], tree, cache)

    tasks: dict[str, Callable[[], Cost]] = {
        "ast.parse": lambda: run([sys.executable, "-c", PARSE_ALL], tree, cache),
        "cold": lambda: cold(tree, cache),
        "unchanged": lambda: run(CHECK, tree, cache),
        "file added": after_adding_a_file,
        "flake8 -j1": lambda: run([sys.executable, "-c", PLAIN_FLAKE8, "-j1"], tree, cache),
        "flake8": lambda: run([sys.executable, "-c", PLAIN_FLAKE8], tree, cache),
        "flake8 with the plugin": lambda: run([sys.executable, "-m", "flake8", "--isolated"], tree, cache),
        "hook": hook,
        "server, script": lambda: apart(one_edit_in_an_editor, script),
        "server, most imported": lambda: apart(one_edit_in_an_editor, shared),
    }
    if options.tenfold:
        for number in range(10):
            copy_sources(source, scratch / "large" / f"copy{number}")
        subprocess.run(["git", "init", "--quiet", str(scratch / "large")], check=True)
        tasks["tenfold"] = lambda: cold(scratch / "large", scratch / "large cache")
    return {name: task for name, task in tasks.items() if not any(map(name.startswith, options.skip))}


def chain_tasks(scratch: Path) -> dict[str, Callable[[], Cost]]:
    """Modules that each call the one before, down to a `predict`."""
    print("\nimport chains of 200 and 2,000 modules")
    for name, length in (("short", 200), ("long", 2000)):
        (scratch / name / ".git").mkdir(parents=True)
        for number in range(length):
            (scratch / name / f"link{number}.py").write_text(LINK.format(last=number - 1) if number else FIRST_LINK)
        (scratch / name / "main.py").write_text(f"from link{length - 1} import step\n\nfor x in rows:\n    step(x)\n")
    return {f"{name} chain": lambda name=name: cold(scratch / name, scratch / "cache") for name in ("short", "long")}


def report(tasks: dict[str, Callable[[], Cost]], count: int) -> None:
    rounds = [{name: task() for name, task in tasks.items()} for _ in range(count)]
    for name in tasks:
        seconds = statistics.median(costs[name].seconds for costs in rounds)
        megabytes = max(costs[name].megabytes for costs in rounds)
        print(f"  {name:24}{seconds:8.2f} s" + (f"{megabytes:7.0f} MB" if megabytes else ""))
    for one, other in RATIOS:
        if one in tasks and other in tasks:
            ratios = [costs[one].seconds / costs[other].seconds for costs in rounds]
            spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
            print(f"  {one} / {other}: {statistics.median(ratios):.2f} ({spread})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trees", nargs="*", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--tenfold", action="store_true", help="also check ten copies of each tree as one project")
    parser.add_argument("--chain", action="store_true", help="also check two import chains, one ten times the other")
    parser.add_argument("--skip", action="append", default=[], help="leave out the rows whose names start so")
    options = parser.parse_args()
    for source in options.trees:
        with tempfile.TemporaryDirectory() as scratch:
            report(tasks_for(source.resolve(), Path(scratch).resolve(), options), options.rounds)
    if options.chain:
        with tempfile.TemporaryDirectory() as scratch:
            report(chain_tasks(Path(scratch)), options.rounds)


if __name__ == "__main__":
    main()
