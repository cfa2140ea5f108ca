"""The code that is running in this process, as the static check sees it."""

from __future__ import annotations

import contextlib
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import FrameType

from tflint_perf.confirming.confirmation import Judged, judge_all
from tflint_perf.confirming.session.run import Run
from tflint_perf.confirming.session.subject import Subject
from tflint_perf.core.errors import TflintPerfError
from tflint_perf.engine import Engine
from tflint_perf.frontends.live.kernel import Session
from tflint_perf.frontends.live.runtime import sites
from tflint_perf.project.discovery import forget_project_roots
from tflint_perf.settings import Config, Options
from tflint_perf.source.document import UnreadableSource


class RunningProgram:
    """It reads the code at once, because the files may be edited while the training runs."""

    def __init__(self, caller: FrameType) -> None:
        self._caller_file = caller.f_code.co_filename
        self._caller_package = str(caller.f_globals.get("__package__") or "").partition(".")[0]
        self._session = session = Session.current()
        self._last_cell = len(session.cells) if session else None
        self.problem = ""
        script = session.path if session else _script_of(caller)
        forget_project_roots()
        try:
            self._open(script, Options(exclude=session.data_folders() if session else ()))
        except (TflintPerfError, UnreadableSource, OSError) as error:
            self.problem = f"The code was not checked, so there are no findings: {error}."
            self._session = None
            self._open(None, Options(isolated=True))

    def _open(self, script: Path | None, options: Options) -> None:
        self._config = Config(options)
        self._engine = Engine(self._config)
        # A prompt's code is in no file. No such folder exists either, so none is searched.
        self.script = script or Path(__file__) / "prompt.py"
        if self._session or script is None:
            self._engine.set_buffer(self.script, self._session.notebook() if self._session else "")
        self._engine.document(self.script)
        for path in self._engine.reached_files(self.script):
            self._config.settings_for(path)
            with contextlib.suppress(UnreadableSource):
                self._engine.document(path)

    def unusual_files(self) -> Iterator[tuple[str, Path, int]]:
        """User code that would be taken for a library's: each file name, the path to report, and a line offset."""
        if self._session:
            for name, offset in self._session.compiled_names(self._engine.document(self.script)):
                yield name, self.script.resolve(), offset
        elif sites.user_path(self._caller_file) is None and Path(self._caller_file).is_file():
            # A cluster often installs the trainer beside the libraries.
            folders = getattr(sys.modules.get(self._caller_package), "__path__", ())
            for path in (Path(self._caller_file), *(file for folder in folders for file in Path(folder).rglob("*.py"))):
                yield str(path), path.resolve(), 0

    def judge(self, run: Run) -> tuple[Subject, list[Judged]]:
        subject = Subject(self._engine, self.script, is_buffer=True)
        judged = judge_all(self._engine, subject, run)
        return subject, [each for each in judged if self._is_current(each)]

    def _is_current(self, judged: Judged) -> bool:
        """A session also holds the cells that ran earlier, and the old forms of those that were edited."""
        if self._session is None or judged.verdict.outcome != "not-reached":
            return True
        return self._last_cell in (judged.finding.cell, *(step.cell for step in judged.finding.trail))


def _script_of(caller: FrameType) -> Path | None:
    """The outermost file of the user's on the stack. `__main__` may be a launcher's."""
    names = [frame.f_code.co_filename for frame, _ in traceback.walk_stack(caller)]
    name = next((name for name in reversed(names) if name.endswith(".py") and sites.user_path(name)), names[0])
    return Path(name).absolute() if Path(name).is_file() else None
