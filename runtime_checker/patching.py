"""Puts hooks around library functions without changing what their callers see."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Generator, Iterator, Mapping
from types import ModuleType
from typing import Any, Optional

from . import events, private, state
from .comparing import clock

Watch = Generator[None, Any, None]
"""A hook's body. It yields once, for the real call, and is sent the result. If that call raises, it is closed."""


class Call:
    """One call of a hooked function. Arguments are read and changed by name, however they were passed."""

    def __init__(
        self, original: Any, parameters: Mapping[str, inspect.Parameter], args: Any, kwargs: dict[str, Any]
    ) -> None:
        self.original = original
        self.args = list(args)
        self.kwargs = kwargs
        self._parameters = parameters

    def _position(self, name: str) -> int | None:
        if not self._parameters:  # A native function does not name its arguments, and only its first is asked for.
            return 0 if self.args else None
        for position, parameter in enumerate(self._parameters.values()):
            if position >= len(self.args) or parameter.kind is parameter.VAR_POSITIONAL:
                break
            if parameter.name == name:
                return position
        return None

    def __getitem__(self, name: str) -> Any:
        position = self._position(name)
        if position is not None:
            return self.args[position]
        parameter = self._parameters.get(name)
        default = None if parameter is None or parameter.default is parameter.empty else parameter.default
        return self.kwargs.get(name, default)

    def __setitem__(self, name: str, value: object) -> None:
        position = self._position(name)
        if position is None:
            self.kwargs[name] = value
        else:
            self.args[position] = value

    @property
    def receiver(self) -> Any:
        return self.args[0]

    def proceed(self) -> Any:
        return self.original(*self.args, **self.kwargs)


Replacement = Callable[[Call], Any]
Hook = Callable[[Call], Optional[Watch]]
Function = Callable[..., Any]
Filter = Callable[[tuple[Any, ...]], bool]
"""Says from a call's positional arguments, and without ever raising, whether a hook wants it."""

_swaps: dict[int, tuple[Any, Any]] = {}
_changes: list[tuple[Any, str, Any, Any]] = []
"""Each attribute that was set: its owner and name, and its value before and after."""
_unobserved: dict[Function, Function] = {}
"""What each wrapper that only observes calls in the end, so that a stack of them is passed in one step."""
_generation = 0
_INHERITED = object()
_LIBRARIES = ("tensorflow", "keras", "tf_keras")


def assign(owner: Any, name: str, value: object) -> None:
    """`setattr` for an attribute that exists, in a way that `undo` takes back."""
    _changes.append((owner, name, vars(owner)[name] if isinstance(owner, type) else getattr(owner, name), value))
    setattr(owner, name, value)


def override(owner: type, name: str) -> None:
    """Gives a class its own copy of an inherited method, so that hooks on it leave the base's other heirs alone."""

    def wrapper(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(super(owner, self), name)(*args, **kwargs)

    if name not in vars(owner):
        _changes.append((owner, name, _INHERITED, disguise(wrapper, getattr(owner, name))))
        setattr(owner, name, wrapper)


def undo() -> None:
    """Takes out every hook. One that someone has kept or wrapped meanwhile only passes its calls on."""
    global _generation
    _generation += 1
    _swaps.clear()
    _unobserved.clear()
    while _changes:
        owner, name, before, after = _changes.pop()
        if (vars(owner).get(name) if isinstance(owner, type) else getattr(owner, name, None)) is not after:
            continue
        if before is _INHERITED:
            delattr(owner, name)
        else:
            setattr(owner, name, before)


@contextlib.contextmanager
def lifted(owner: type, name: str, wrapper: Function, plain: Function) -> Iterator[None]:
    """Takes a wrapper off a method for a while, unless something else has been put on top of it."""
    generation, is_on_top = _generation, vars(owner).get(name) is wrapper
    if is_on_top:
        setattr(owner, name, plain)
    try:
        yield
    finally:
        if is_on_top and generation == _generation and vars(owner).get(name) is plain:
            setattr(owner, name, wrapper)


def replace(owner: Any, name: str, replacement: Replacement, *, aliases: bool = True, always: bool = True) -> None:
    """Has `replacement` answer calls of a class's method or a module's function. Its errors reach the script.

    Unless `always`, calls go straight to the function while nothing is observed.
    """
    decorate(owner, name, lambda original: wrap(original, replacement, always=always), aliases=aliases)


def decorate(owner: Any, name: str, decorator: Callable[[Function], Function], *, aliases: bool = True) -> None:
    """Other modules' names for a function follow at the next `update_aliases`."""
    if isinstance(owner, type):
        getattr(owner, name)
        owner = next(base for base in owner.__mro__ if name in vars(base))
        found = vars(owner)[name]
        static = isinstance(found, staticmethod)
        wrapper = decorator(found.__func__ if static else found)
        assign(owner, name, staticmethod(wrapper) if static else wrapper)
        return
    original = getattr(owner, name)
    wrapper = decorator(_swaps.get(id(original), (None, original))[1])
    assign(owner, name, wrapper)
    if aliases:
        for key, (first, latest) in _swaps.items():
            if latest is original:
                _swaps[key] = (first, wrapper)
        swap(original, wrapper)


def swap(old: object, new: object) -> None:
    _swaps[id(old)] = (old, new)


def update_aliases() -> None:
    """Rebinds every name for a replaced function, in the loaded modules of TensorFlow and Keras."""
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith(_LIBRARIES) and issubclass(type(module), ModuleType):
            names = ModuleType.__getattribute__(module, "__dict__")  # `vars` would wake a lazy module.
            for name in [name for name, value in list(names.items()) if id(value) in _swaps]:
                assign(module, name, _swaps[id(names[name])][1])
    _swaps.clear()


def watch(owner: Any, name: str, hook: Hook, *kinds: events.Kind, only: Filter | None = None) -> None:
    """Runs `hook` around each call. If it is missing or fails, the call goes ahead and `kinds` are reported lost.

    A hooked call costs tens of microseconds, so a function that runs many times in a step should have `only`.
    """

    def observed(call: Call) -> Any:
        body = None
        with clock.pause, events.watching(*kinds):
            body = hook(call)
            if body is not None:
                next(body, None)
        if body is None:
            return call.proceed()
        with contextlib.closing(body):
            result = call.proceed()
            with clock.pause, events.watching(*kinds), contextlib.suppress(StopIteration):
                body.send(result)
            return result

    with events.watching(*kinds):
        decorate(owner, name, lambda original: wrap(original, observed, always=False, only=only))


def wrap(original: Any, replacement: Replacement, *, always: bool = True, only: Filter | None = None) -> Function:
    generation, bare = _generation, unobserved(original)

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if not (always or state.observing) or generation != _generation:
            return bare(*args, **kwargs)
        if only is not None and not only(args):
            return original(*args, **kwargs)
        return replacement(Call(original, parameters, args, kwargs))

    signature = vars(disguise(wrapper, original))["__signature__"]
    parameters = signature.parameters if signature else {}
    if not always:
        _unobserved[wrapper] = bare
    return wrapper


def unobserved(function: Function) -> Function:
    """`function` without the wrappers on top of it that only observe."""
    return _unobserved.get(function, function) if inspect.isfunction(function) else function


def disguise(wrapper: Function, original: Function) -> Function:
    """Makes `wrapper` look like `original`, to introspection and to AutoGraph."""
    try:
        signature = inspect.signature(original)
    except (TypeError, ValueError):
        signature = None
    # Keras 3 reads constructors' argument lists with `getfullargspec`, which ignores `__wrapped__`.
    vars(functools.update_wrapper(wrapper, original))["__signature__"] = signature
    private.hide_from_autograph(wrapper)
    return wrapper
