"""Builtins and the parts of the standard library and `tqdm` that carry values or control."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tflint_perf.analysis import library_names
from tflint_perf.analysis.domain.context import Call
from tflint_perf.analysis.domain.events import ClockRead, IteratorAdvanced
from tflint_perf.analysis.domain.objects import (
    Binding,
    Bound,
    Class,
    DefaultFactory,
    DictValue,
    Function,
    Instance,
    Kind,
    Super,
    underlying,
)
from tflint_perf.analysis.domain.signals import Flag
from tflint_perf.analysis.domain.symbols import value_kind_of
from tflint_perf.analysis.domain.tags import Op, ValueKind
from tflint_perf.analysis.domain.values import (
    FALSE,
    NO_RETURN,
    NONE,
    TRUE,
    Const,
    External,
    ListValue,
    Unknown,
    Value,
    configurable,
)
from tflint_perf.analysis.interpreter import attributes, calls, containers, expressions, loops, managers
from tflint_perf.analysis.models import data, inference, opaque, registry

if TYPE_CHECKING:
    from tflint_perf.analysis.interpreter.machine import Machine

_BINDINGS = {"staticmethod": Binding.STATIC, "classmethod": Binding.CLASS}
_PLAIN_TYPES = {"builtins.str": str, "builtins.int": int, "builtins.float": float, "builtins.bool": bool}

# A loop that waits for a person has one iteration, as far as the rules go.
registry.names(r"builtins\.(raw_)?input", Flag.DYNAMIC)


@registry.function(r"builtins\.x?range|tqdm.*t[n]?range")
def _range(m: Machine, name: str, call: Call) -> Value:
    return Unknown(Op.RANGE, tuple(call.args[:3]) or (Unknown(),))


@registry.function(r"numpy\.arange|tf\.range")
def _array_range(m: Machine, name: str, call: Call) -> Value:
    value_kind = ValueKind.ARRAY if name.startswith("numpy") else ValueKind.TENSOR
    return Unknown(Op.ARANGE, tuple(call.args[:3]) or (Unknown(),), value_kind=value_kind)


@registry.function(r"itertools\.count")
def _count(m: Machine, name: str, call: Call) -> Value:
    return Unknown(Op.RANGE, (Unknown(),))


@registry.function(r"builtins\.(zip|enumerate)|itertools\.(product|zip_longest)")
def _combined(m: Machine, name: str, call: Call) -> Value:
    if call.open and len(call.args) == 1 and isinstance(row := call.args[0], ListValue) and row.exact:
        # `zip(*rows)` gives the columns.
        return ListValue("list", [ListValue("tuple", [cell], exact=False) for cell in row.items])
    if call.open or not call.args:
        return m.fresh(*call.args)
    if name.endswith("enumerate"):
        return Unknown(Op.ENUMERATE, (call.args[0],))
    return Unknown(Op.PRODUCT if name.startswith("itertools") else Op.ZIP, tuple(call.args))


@registry.function(r"builtins\.iter|tqdm.*tqdm(_notebook)?|rich\.progress\.track")
def _iterator(m: Machine, name: str, call: Call) -> Value:
    source = call.given(0, "iterable")
    if source is None:
        return opaque.library_call(m, name, call)
    iterator = m.fresh(source, op=Op.ITER) if name == "builtins.iter" else Unknown(Op.ITER, (source,))
    iterator.made = call
    return iterator


@registry.function(r"builtins\.next", emits=[IteratorAdvanced])
def _next(m: Machine, name: str, call: Call) -> Value:
    iterator = call.first()
    if isinstance(iterator, Instance) and iterator.cls and (method := iterator.cls.find("__next__")):
        return m.fresh(calls.call_with(m, method, call, [iterator]))
    return data.advance(m, iterator, call)


@registry.function(r"itertools\.(cycle|islice|chain)|builtins\.filter")
def _sample(m: Machine, name: str, call: Call) -> Value:
    sources = call.args[1:] if name.endswith("filter") else call.args if name.endswith("chain") else call.args[:1]
    result = m.new_list("generator", (containers.element(m, source) for source in sources), exact=False)
    if name.endswith("islice") and len(call.args) == 2 and isinstance(call.args[1].literal, int):
        result.length = call.args[1].literal
    return result


@registry.function(r"builtins\.(list|tuple|set|sorted|reversed)|collections\.deque")
def _copy_of_items(m: Machine, name: str, call: Call) -> Value:
    result = m.new_list("tuple" if name.endswith("tuple") else "list")
    if call.args:
        containers.extend(m, result, call.args[0])
        result.exact &= name.endswith(("list", "tuple"))
        result.length = containers.size(m, call.args[0])
    return result


@registry.function(r"builtins\.map")
def _map(m: Machine, name: str, call: Call) -> Value:
    result = loops.call_for_each(m, call.first(), call.args[1:] or [Unknown()], call)
    return m.new_list("generator", [result], exact=False)


@registry.function(r"builtins\.dict|collections\.OrderedDict")
def _dict(m: Machine, name: str, call: Call) -> Value:
    table = m.new_dict()
    for source in call.args:
        containers.update(m, table, source)
    for key, value in call.keywords.items():
        containers.put(m, table, Const(key), _as_configurable(key, value))
    if call.open:
        table.others.append(Unknown())
    return table


@registry.function(r"(types\.Simple|argparse\.)Namespace")
def _namespace(m: Machine, name: str, call: Call) -> Value:
    instance = m.create(Kind.PLAIN, "", call)
    for key, value in call.keywords.items():
        m.set(instance, key, _as_configurable(key, value))
    return instance


@registry.function(r"collections\.namedtuple")
def _named_tuple(m: Machine, name: str, call: Call) -> Value:
    given = call.given(1, "field_names") or Unknown()
    spelled = [item.literal for item in given.items] if isinstance(given, ListValue) else [given.literal]
    if not all(isinstance(text, str) for text in spelled):
        return Unknown()
    cls = Class(str(call.first("typename").literal), [], m.store.namespace(), m.frame, call.site)
    cls.fields = " ".join(map(str, spelled)).replace(",", " ").split()
    return cls


@registry.function(r"dataclasses\.field")
def _field(m: Machine, name: str, call: Call) -> Value:
    factory = call.given(None, "default_factory")
    return DefaultFactory(factory) if factory else call.given(None, "default") or Unknown()


def _as_configurable(name: str, value: Value) -> Value:
    return configurable(name, value.literal) if isinstance(value, Const) else value


@registry.function(r"builtins\.len")
def _len(m: Machine, name: str, call: Call) -> Value:
    source = call.first()
    result = m.symbols.derive(Op.LEN, source)
    result.value_kind = ValueKind.OPAQUE
    if isinstance(source, ListValue) and source.exact and source.items:
        result.literal = len(source.items)
    return result


@registry.function(r"builtins\.(int|float|bool)")
def _convert(m: Machine, name: str, call: Call) -> Value:
    value = call.first()
    if value_kind_of(value) is ValueKind.TENSOR:
        inference.note_read(m, library_names.last(name), value, call)
        return Unknown(Op.NUMPY, (value,))
    return m.symbols.apply(Op(library_names.last(name)), value)


@registry.function(r"builtins\.(str|repr|format)")
def _text(m: Machine, name: str, call: Call) -> Value:
    return expressions.formatted(call.args)


@registry.function(r"builtins\.(min|max|sum|abs|any|all|round|callable|issubclass|hash|id|divmod)")
def _pure(m: Machine, name: str, call: Call) -> Value:
    return m.symbols.derive(Op(library_names.last(name)), *call.values)


@registry.function(r"builtins\.isinstance")
def _isinstance(m: Machine, name: str, call: Call) -> Value:
    wanted = call.given(1) or Unknown()
    kinds = wanted.items if isinstance(wanted, ListValue) else [wanted]
    plain = [_PLAIN_TYPES.get(kind.name) if isinstance(kind, External) else None for kind in kinds]

    def test(value: Value) -> Value:
        if isinstance(value, Instance) and value.cls and any(kind in value.cls.ancestry for kind in kinds):
            return TRUE
        if isinstance(value, Instance) and all(isinstance(kind, Class) for kind in kinds) and (value.cls or value.api):
            return FALSE
        if isinstance(value, Instance) and value.api == "Embedding" and all(map(_is_another_layer, kinds)):
            return FALSE
        if value is NONE or (all(plain) and isinstance(value, Instance | ListValue | DictValue | Function)):
            return FALSE
        if all(plain) and isinstance(value.literal, str | int | float):
            return Const(type(value.literal) in plain)
        result = m.symbols.derive(Op.ISINSTANCE, value, *kinds)
        result.value_kind = ValueKind.OPAQUE
        return result

    return m.map(call.first(), test)


def _is_another_layer(kind: Value) -> bool:
    is_a_layer = isinstance(kind, External) and registry.kind_of(kind.name) is Kind.LAYER
    return is_a_layer and not getattr(kind, "name", "").endswith((".Layer", "Embedding"))


@registry.function(r"builtins\.hasattr")
def _hasattr(m: Machine, name: str, call: Call) -> Value:
    result = m.symbols.derive(Op.HASATTR, *call.args)
    result.value_kind = ValueKind.OPAQUE
    return result


@registry.function(r"builtins\.getattr", emits=[Flag.DYNAMIC])
def _getattr(m: Machine, name: str, call: Call) -> Value:
    return opaque.attribute_by_name(m, call.first(), call.given(1) or Unknown(), call)


@registry.function(r"builtins\.setattr", emits=[Flag.WRITES])
def _setattr(m: Machine, name: str, call: Call) -> Value:
    if len(call.args) == 3:
        spelled = call.args[1].literal
        attributes.store(
            m, call.args[0], spelled if isinstance(spelled, str) else "<any>", call.args[2], call.site.node
        )
    return NONE


@registry.function(r"builtins\.super")
def _super(m: Machine, name: str, call: Call) -> Value:
    frame = m.frame
    while frame.receiver is None and frame.parent is not None:
        frame = frame.parent
    after = call.given(0) if isinstance(call.given(0), Class) else frame.function and frame.function.method_of
    receiver = call.given(1) or frame.receiver
    return Super(receiver, after) if receiver and isinstance(after, Class) else Unknown()


@registry.function(r"builtins\.type")
def _type(m: Machine, name: str, call: Call) -> Value:
    return m.map(call.first(), lambda value: (value.cls if isinstance(value, Instance) else None) or Unknown())


@registry.function(r"builtins\.(staticmethod|classmethod|property)|functools\.cached_property|abc\.abstractproperty")
def _binding(m: Machine, name: str, call: Call) -> Value:
    for function in underlying(call.first()):
        if isinstance(function, Function):
            function.binding = _BINDINGS.get(library_names.last(name), Binding.PROPERTY)
            function.memoized |= name.endswith("cached_property")
    return call.first()


@registry.function(r"contextlib\.contextmanager|tf.*contextmanager")
def _contextmanager(m: Machine, name: str, call: Call) -> Value:
    if isinstance(function := call.first(), Function):
        function.manages_context = True
    return function


@registry.function(r"functools\.(lru_)?cache")
def _memoize(m: Machine, name: str, call: Call) -> Value:
    if isinstance(function := call.first(), Function):
        function.memoized = True
        return function
    return External(name)


@registry.function(r"contextlib\.(nullcontext|suppress)")
def _null_context(m: Machine, name: str, call: Call) -> Value:
    return m.create(Kind.PLAIN, "", call)


registry.declare_class(r"contextlib\.ExitStack", Kind.EXIT_STACK)


@registry.method(Kind.EXIT_STACK, "enter_context")
def _enter_context(m: Machine, stack: Instance, name: str, call: Call) -> Value:
    managers.enter_open_ended(m, call.first(), call.site.node)
    return call.first()


@registry.function(r"functools\.partial")
def _partial(m: Machine, name: str, call: Call) -> Value:
    return Bound(call.first(), tuple(call.args[1:]), dict(call.keywords))


@registry.function(r"copy\.(copy|deepcopy)")
def _copy(m: Machine, name: str, call: Call) -> Value:
    original = call.first()
    if isinstance(original, DictValue):
        return containers.call_dict_method(m, original, "copy", call)
    return original if isinstance(original, ListValue | Const) else m.fresh(External(name), original)


@registry.function(r"typing\.cast")
def _cast(m: Machine, name: str, call: Call) -> Value:
    return call.given(1) or Unknown()


@registry.function(r"(threading\.Thread|multiprocessing\.Process)")
def _thread(m: Machine, name: str, call: Call) -> Value:
    if target := call.given(None, "target"):
        args = call.given(None, "args")
        known = isinstance(args, ListValue) and args.exact
        # Each worker is a run of its own, not another iteration of the loop that starts it.
        with m.within(m.context._replace(loops=(), scopes=())):
            calls.call_with(
                m, target, call, args.items if isinstance(args, ListValue) and known else (), open=not known
            )
    return m.fresh()


@registry.function(r"sys\.exit|os\._exit|builtins\.(exit|quit)")
def _exit(m: Machine, name: str, call: Call) -> Value:
    return NO_RETURN


@registry.function(r"builtins\.(raw_)?input")
def _input(m: Machine, name: str, call: Call) -> Value:
    # A loop that waits for a person is not slowed by anything that it repeats.
    for loop in m.context.loops:
        if not loop.tests_before(call.context):
            loop.trip_count = 1
    return opaque.library_call(m, name, call)


@registry.function(r"builtins\.print")
def _print(m: Machine, name: str, call: Call) -> Value:
    return NONE


@registry.function(
    r"time\.(time|perf_counter|monotonic|process_time|clock)(_ns)?|timeit\.default_timer|datetime\.datetime\.(utc)?now",
    emits=[ClockRead],
)
def _clock(m: Machine, name: str, call: Call) -> Value:
    if m.context.tracer is not None:
        m.emit(ClockRead(call, name))
    return m.fresh(External(name), op=Op.CLOCK)
