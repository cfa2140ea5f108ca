"""What a run saw, as the rules' verdicts read it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

from tflint_perf.confirming.protocol import (
    Crash,
    Cut,
    Devices,
    HookFailed,
    Library,
    Lines,
    Message,
    Observation,
    Simulated,
    Skipped,
    Step,
)

Ending = Literal["running", "finished", "stopped", "endless", "crashed", "timed-out", "interrupted"]
_Seen = TypeVar("_Seen", bound=Observation)
_Said = TypeVar("_Said", bound=Message)


@dataclass(frozen=True)
class FindingLocation:
    """Where a finding is. `line` is the one that Python names while the call runs."""

    span: Lines
    line: int
    trail: tuple[Lines, ...] = ()
    facts: Mapping[str, object] = field(default_factory=dict, compare=False)
    """`Finding.facts`. Empty for a line that only the run picked out."""


class HookUnavailable(Exception):
    """A hook could not be installed, or failed, in this version of TensorFlow."""


@dataclass
class Run:
    """One run, so far."""

    steps: int
    ending: Ending = "running"
    crash: Crash | None = None
    stuck_at: tuple[Lines, ...] = ()
    versions: dict[str, str] = field(default_factory=dict)
    gpus: list[str] | None = None
    """None until TensorFlow has set up its devices."""
    cpus: int = 0
    simulated: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """A notebook's commands that were not run."""
    denied: list[Path] = field(default_factory=list)
    """Where the kernel's guard stopped a write, as far as the script's output tells."""
    unguarded: str | None = None
    """Why the kernel does not guard writes, if it does not."""
    output: list[str] = field(default_factory=list)
    """The last lines that the script printed."""
    seconds: float = 0.0
    _messages: defaultdict[type, list[Any]] = field(default_factory=lambda: defaultdict(list))
    _failed_hooks: dict[str, str] = field(default_factory=dict)

    def record(self, message: Message) -> None:
        match message:
            case Library():
                self.versions[message.name] = message.version
            case Devices():
                self.gpus, self.cpus = list(message.gpus), message.cpus
            case Simulated():
                self.simulated.append(message.what)
            case Skipped():
                self.skipped += [message.command] if message.command not in self.skipped else []
            case HookFailed():
                self._failed_hooks[message.observation] = message.reason
            case _:
                self._messages[type(message)].append(message)

    def part(self) -> Run:
        """An empty run that lacks the same hooks."""
        return Run(self.steps, _failed_hooks=self._failed_hooks)

    def of(self, kind: type[_Said]) -> list[_Said]:
        """Every message of a class. Raises `HookUnavailable` where that class could not be observed."""
        if kind.__name__ in self._failed_hooks:
            raise HookUnavailable(self._failed_hooks[kind.__name__])
        return self._messages[kind]

    def heard(self, kind: type[_Said]) -> list[_Said]:
        """As `of`, for a use that can do with an incomplete list."""
        return self._messages[kind]

    def at(self, location: FindingLocation, kind: type[_Seen]) -> list[_Seen]:
        """The observations that belong to a finding: on its line, else within its call, else below it on the stack."""
        events = self.of(kind)
        for site in (Lines(location.span.path, location.line, location.line), location.span):
            if found := [event for event in events if any(map(site.overlaps, event.stack[:1]))]:
                return found
        return [event for event in events if any(map(location.span.overlaps, event.stack))]

    def in_long_loop(self, event: Observation) -> bool:
        """Whether a loop around the event had more iterations left when the run cut it."""
        cut = {each.loop for each in self.of(Cut)}
        return any(each.loop in cut for each in event.iterations)

    def saw_all_of(self, event: Observation) -> bool:
        """Whether the script ended, with no cut that may have kept the event from coming again."""
        loops = {each.loop for each in event.iterations}
        cuts = self.of(Cut)
        in_its_loops = any(each.loop in loops for cut in cuts for each in cut.iterations)
        around_it = any(site.overlaps(frame) for cut in cuts for site in cut.stack for frame in event.stack[1:])
        return self.ending == "finished" and not (in_its_loops or around_it or self.in_long_loop(event))

    @property
    def steps_trained(self) -> int:
        return sum(step.trained for step in self.of(Step))
