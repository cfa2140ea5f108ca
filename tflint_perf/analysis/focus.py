"""What one run of the interpreter must not miss, given the rules that can have a finding in its program."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tflint_perf.analysis import effects
from tflint_perf.analysis.domain import events
from tflint_perf.analysis.domain.context import Context, Tracer
from tflint_perf.analysis.domain.objects import Kind
from tflint_perf.analysis.domain.signals import InLoop, Signal, Trigger

_FREQUENT_KINDS = frozenset(
    {Kind.PLAIN, Kind.LAYER, Kind.MODULE, Kind.VARIABLE, Kind.GRADIENTS, Kind.ARGUMENTS, Kind.EXIT_STACK}
)
"""Like frequent events, these are worth following a call for only where a rule names them."""
_ONLY_WHERE: dict[type[events.Event], Callable[[Context], object]] = {
    events.ClockRead: lambda context: context.tracer,
    events.HostOp: lambda context: context.tracer or context.replica,
    events.ImageSized: lambda context: context.tracer is Tracer.DATASET,
    events.OutputRead: lambda context: not context.tracer,
    events.RowLoop: lambda context: context.tracer,
    events.TracedLoop: lambda context: context.tracer is Tracer.FUNCTION,
}
"""Code that sets up such a context itself has the signal of doing so."""


class Focus:
    def __init__(self, encoding: effects.Encoding, triggers: Sequence[Trigger], reads: Sequence[Signal]) -> None:
        self.triggers = triggers
        # Ops in a loop are everywhere. They matter only in a loop that has the cause, which a first run will show.
        beside = {need for trigger in triggers for part in trigger.needs for need in part if _is_frequent_in_loop(need)}
        self.beside_cause = effects.union(effects.bit(need.event) for need in beside if isinstance(need, InLoop))
        named = (signal for signal in (*effects.signals_of(triggers), *reads) if signal not in beside)
        self.signals: set[Signal] = {signal.event if isinstance(signal, InLoop) else signal for signal in named}
        self.signals |= {event for event in effects.EVENTS if not event.is_frequent}
        self.signals |= set(Kind) - _FREQUENT_KINDS
        self.kinds = {signal for signal in self.signals if isinstance(signal, Kind)}

        def both_bands(signals: set[Signal]) -> int:
            return (mask := encoding.mask(signals)) | effects.as_maker(mask)

        self.anywhere = both_bands(self.signals)
        self.objects = both_bands({*self.kinds})
        self._everywhere = both_bands(self.signals - _ONLY_WHERE.keys()) | effects.as_maker(self.anywhere)
        self._contextual = [(test, both_bands({kind})) for kind, test in _ONLY_WHERE.items() if kind in self.signals]

    def at(self, context: Context) -> int:
        """The summaries' bits that make a call in `context` worth following."""
        mask = self._everywhere
        for applies, more in self._contextual:
            if applies(context):
                mask |= more
        return mask

    def is_notable(self, event: events.Event) -> bool:
        """Whether a rule may ask about this very event, and not only about what is done with an object that it made."""
        if isinstance(event, events.Created) and event.instance.kind is Kind.MODEL:
            return events.Built in self.signals or bool(event.context.loops and not event.context.tracer)
        return type(event) in self.signals

    def needs_every_op(self, context: Context) -> bool:
        """Whether an event will list the operations of the code that runs in `context`."""
        if context.tracer is Tracer.DATASET:
            return events.DatasetMapped in self.signals
        return context.tracer is Tracer.FUNCTION and bool(context.loops) and events.TracedLoop in self.signals


def _is_frequent_in_loop(signal: Signal) -> bool:
    return isinstance(signal, InLoop) and signal.event.is_frequent
