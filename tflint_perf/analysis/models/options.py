"""Command-line options, whose defaults are the settings as the code stands, and the runners that call `main`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tflint_perf.analysis.domain.context import Call
from tflint_perf.analysis.domain.objects import Function, Instance, Kind
from tflint_perf.analysis.domain.signals import Flag
from tflint_perf.analysis.domain.values import MISSING, NONE, External, ListValue, Unknown, Value, configurable
from tflint_perf.analysis.interpreter import calls
from tflint_perf.analysis.models import registry

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine

_FLAGS = "absl.flags.FLAGS."


def flag_or_name(m: Machine, external: External) -> Value:
    """The value of a library name: an absl flag, or just the name."""
    if not external.name.startswith(_FLAGS):
        return external
    flag = external.name.removeprefix(_FLAGS)
    return m.process.values.setdefault(flag, configurable(flag, MISSING))


@registry.function(r"absl\.flags\.DEFINE_\w+", emits=[Flag.WRITES, Flag.WRITES_GLOBAL])
def _define_flag(m: Machine, name: str, call: Call) -> Value:
    flag, default = call.first("name").literal, call.given(1, "default")
    if not isinstance(flag, str):
        return Unknown()
    value = m.process.values[flag] = _option(flag, _default(default))
    holder = m.create(Kind.PLAIN, "", call)
    m.set(holder, "value", value)
    return holder


def _option(name: str, default: object) -> Value:
    option = configurable(name, default)
    option.is_an_option = True
    return option


def _default(value: Value | None) -> object:
    """A default of None says that the user is expected to give the real one."""
    return MISSING if value is None or value.literal is None else value.literal


@registry.function(r"absl\.app\.run|fire\.Fire|typer\.run")
def _run_main(m: Machine, name: str, call: Call) -> Value:
    main = call.given(0, "main") or m.frame.module.namespace.values.get("main")
    if main is not None and (name.startswith("absl") or isinstance(main, Function)):
        calls.call_with(m, main, call, open=True)
    return NONE


registry.declare_class(r"argparse\.ArgumentParser", Kind.ARGUMENTS)


@registry.method(Kind.ARGUMENTS, "add_argument", emits=[Flag.WRITES])
def _add_argument(m: Machine, parser: Instance, name: str, call: Call) -> Value:
    spellings = [value.literal for value in (call.given(None, "dest"), *call.args) if value is not None]
    options = [text for text in spellings if isinstance(text, str)]
    if options:
        longest = options[0] if "dest" in call.keywords else max(options, key=lambda text: text.startswith("--"))
        key = longest.lstrip("-").replace("-", "_")
        action = call.keywords.get("action", NONE).literal
        implied = {"store_true": False, "store_false": True}.get(str(action), MISSING)
        default = call.given(None, "default")
        m.set(parser, key, _option(key, implied if default is None else _default(default)))
    return NONE


@registry.method(
    Kind.ARGUMENTS,
    "parse_args parse_known_args add_argument_group add_mutually_exclusive_group add_subparsers add_parser",
)
def _parsed(m: Machine, parser: Instance, name: str, call: Call) -> Value:
    return ListValue("tuple", [parser, Unknown()]) if name == "parse_known_args" else parser
