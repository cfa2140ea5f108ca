"""The programs under fixtures/. Each is one file or one folder, with `# expect: rule-name` on every reported line."""

import re
from dataclasses import dataclass
from pathlib import Path

from tflint_perf.engine import Engine
from tflint_perf.project.discovery import find_files
from tflint_perf.rule_api.rule import all_rules
from tflint_perf.settings import Config, Options

FIXTURES = Path(__file__).parent.parent / "fixtures"
EXPECTATION = re.compile(r" *# expect: ([a-z, -]+)")


@dataclass(frozen=True)
class Program:
    path: Path

    def __str__(self):
        return self.path.relative_to(FIXTURES).as_posix().removesuffix(".py")

    @property
    def files(self):
        """Each file's name and text. A program of one file is called main.py."""
        if self.path.is_file():
            return {"main.py": self.path.read_text(encoding="utf-8")}
        paths = (path for path in sorted(self.path.rglob("*")) if path.suffix in (".py", ".txt"))
        return {
            path.relative_to(self.path).as_posix(): path.read_text(encoding="utf-8")
            for path in paths
            if not path.name.endswith(".fixed.py")
        }

    @property
    def expected(self):
        return expectations(self.files)

    @property
    def options(self):
        """A rule's own fixtures turn it on, and the clean ones turn on every rule."""
        folder = "clean" if self.path.name.startswith("clean__") else self.path.parent.name.replace("_", "-")
        own = [rule.name for rule in all_rules() if folder in (rule.name, "clean")]
        return Options(extend_select=tuple({*own, *(rule for _, _, rule in self.expected)}))

    def lay_out(self, root, files=None):
        """Write it under `root`, as a project of its own and without its expectations."""
        write_project(root, {name: EXPECTATION.sub("", text) for name, text in (files or self.files).items()})
        return root


def all_programs():
    paths = (path for path in sorted(FIXTURES.glob("*/*")) if path.is_dir() or path.suffix == ".py")
    return [Program(path) for path in paths if not path.name.endswith((".fixed.py", "__pycache__"))]


def expectations(files):
    return {
        (name, number, rule.strip())
        for name, text in files.items()
        for number, line in enumerate(text.split("\n"), start=1)
        if (found := EXPECTATION.search(line))
        for rule in found[1].split(",")
    }


def write_project(root, files):
    (root / ".git").mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())


def check(root, options=None, paths=None, **engine_options):
    config = Config(options or Options())
    return Engine(config, **engine_options).check(find_files(paths or [root], config))


def places(report, root):
    return {(finding.path.relative_to(root).as_posix(), finding.line, finding.rule) for finding in report.findings}
