"""Tells the user, on stderr, what a smoke run is doing."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from typing import TextIO

from tflint_perf.confirming.protocol import Lines, Message, Stage, Step
from tflint_perf.confirming.session.listener import RunListener
from tflint_perf.confirming.session.run import Run
from tflint_perf.reporting.terminal import Style, is_terminal, printable


class Progress(RunListener):
    """One line that is redrawn on a terminal. Elsewhere, each stage gets a line the first time that it comes."""

    def __init__(self, stream: TextIO | None, name_place: Callable[[Lines], str] | None = None) -> None:
        self._stream = stream
        self._name_place = name_place
        self._live = stream is not None and is_terminal(stream)
        self._shown: set[str] = set()
        self._stage = ""
        self._steps = 0
        self._warned = False
        self.label = "smoke run"

    def show(self, stage: str) -> None:
        self._stage = printable(f"{self.label}: {stage}")
        if self._stream and not self._live and self._stage not in self._shown:
            self._shown.add(self._stage)
            print(self._stage, file=self._stream, flush=True)

    def hear(self, message: Message, run: Run) -> None:
        if isinstance(message, Stage):
            stack = message.stack
            self.show(message.stage + (f" at {self._name_place(stack[0])}" if stack and self._name_place else ""))
        self._steps = len(run.of(Step))

    def tick(self, seconds: float) -> None:
        steps = f", step {self._steps}" if self._steps else ""
        self._draw(f"{self._stage}{steps} ({seconds:.0f} s)"[: shutil.get_terminal_size().columns - 1])

    def warn_unguarded(self, reason: str) -> None:
        if self._stream and not self._warned:
            self._warned = True
            self.clear()
            print(
                f"{Style.for_stream(self._stream).yellow('warning:')} the kernel will not guard your files: {reason}.\n"
                "  Writes by Python, Keras and TensorFlow still go to a scratch folder, but those of shell commands\n"
                "  and other native libraries are real. Press Ctrl-C to stop.",
                file=self._stream,
                flush=True,
            )

    def clear(self) -> None:
        self._draw("")

    def _draw(self, line: str) -> None:
        if self._stream and self._live:
            self._stream.write(f"\r{line}\x1b[K")
            self._stream.flush()
