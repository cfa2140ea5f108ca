"""Fixes a fixture in memory."""

from fixture_programs import EXPECTATION

from tflint_perf.engine import Engine
from tflint_perf.fixing.passes import plan_fixes
from tflint_perf.project.discovery import find_files, forget_project_roots
from tflint_perf.settings import Config


def plan_for(root, options):
    forget_project_roots()
    config = Config(options)
    return plan_fixes(Engine(config), find_files([root], config), unsafe=True)


def apply(plan):
    for change in plan.changes:
        change.path.write_bytes(change.after)


def fixed_forms(program):
    """The text that each file must have after `fix --unsafe`, where the fixture gives one."""
    if program.path.is_file():
        paths = {"main.py": program.path.with_suffix(".fixed.py")}
    else:
        paths = {name: (program.path / name).with_suffix(".fixed.py") for name in program.files if name.endswith(".py")}
    return {
        name: EXPECTATION.sub("", path.read_text(encoding="utf-8")) for name, path in paths.items() if path.exists()
    }
