"""Decorators for the loops that Numba compiles. It is imported when the first one is called.

Compiled code allocates nothing, so callers bring the arrays that it fills. It has no `:=`,
whose type Numba often cannot tell.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from enum import EnumType
from functools import cache, wraps
from hashlib import sha256
from threading import Lock
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])
# One element of a structured array, whose fields are its attributes, and such an array.
Record = Any
Records = NDArray[Any]
Bytes = NDArray[np.uint8]

# Counting references to arrays would cost more than most of these functions do.
_CHECKED = {"_nrt": False, "error_model": "numpy", "boundscheck": True}
_VECTORISED = _CHECKED | {"boundscheck": False, "fastmath": {"contract"}, "forceinline": True}

_sources: dict[Callable[..., Any], tuple[Callable[..., Any], dict[str, Any]]] = {}
_lock = Lock()


def inlined(function: Function, options: dict[str, Any] = _CHECKED) -> Function:
    """Compiled where a compiled function calls it, and plain Python elsewhere."""
    _sources[function] = function, options
    return function


def compiled(function: Function, options: dict[str, Any] = _CHECKED) -> Function:
    """Compiled on its first call, and then kept on disk for other processes."""
    dispatcher = None

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal dispatcher
        if dispatcher is None:
            with _lock:
                dispatcher = dispatcher or _dispatcher(call)
            with _telling_of_compilation():
                return dispatcher(*arguments)
        return dispatcher(*arguments)

    _sources[call] = function, options
    return cast(Function, call)


def vectorised(function: Function) -> Function:
    """`compiled`, for loops that the processor can run side by side. Indices are not checked."""
    return compiled(function, _VECTORISED)


def record_type(*fields: tuple[Any, ...]) -> np.dtype[Any]:
    return np.dtype((np.record, list(fields)))


@vectorised
def copy_bytes(target: Bytes, source: Bytes | bytes) -> int:
    """To the target's start. Returns how many."""
    if len(source) > len(target):
        raise IndexError("no room for these bytes")
    for at in range(len(source)):
        target[at] = source[at]
    return len(source)


@inlined
def count_below(ordered: NDArray[Any], value: float, or_equal: bool) -> int:
    """A binary search, as `bisect` does it."""
    low, count = 0, len(ordered)
    while count > 1:  # with no branch that depends on the values, which the processor would guess
        half = count // 2
        middle = ordered[low + half - 1]
        low += half * ((middle < value) | (or_equal & (middle == value)))
        count -= half
    return low + (count > 0 and (ordered[low] < value or (or_equal and ordered[low] == value)))


def _telling_of_compilation() -> AbstractContextManager[object]:
    from numba.core import event

    class Listener(event.Listener):
        def on_start(self, _: event.Event) -> None:
            _tell_of_compilation()

        def on_end(self, _: event.Event) -> None:
            pass

    return event.install_listener("numba:compile", Listener())


@cache
def _tell_of_compilation() -> None:
    logging.getLogger(__name__).info("Compiling for this machine, which takes a minute, once.")


def _dispatcher(call: Callable[..., Any]) -> Any:
    import numba

    function, options = _sources[call]
    # Numba's cache would not notice a change to what another file gives this function.
    digest = sha256("".join(_ingredients(call, set())).encode()).hexdigest()[:12]
    function.__qualname__ = f"{function.__name__}_{digest}"
    dispatcher = numba.njit(**options)(function)
    with suppress(RuntimeError):  # no folder can be written to, so each process compiles it
        dispatcher.enable_caching()
    return dispatcher


def _ingredients(callee: Callable[..., Any], seen: set[object]) -> Iterator[str]:
    """All the code and constants that go into it. Numba is told of each function on the way."""
    _register(callee)
    function, options = _sources[callee]
    code = function.__code__
    yield repr((code.co_code, code.co_consts, code.co_names, options))
    for value in (function.__globals__.get(name) for name in code.co_names):
        if isinstance(value, EnumType):
            yield repr(list(value))
        elif not callable(value):
            yield repr(value)
        elif value in _sources and value not in seen:
            seen.add(value)
            yield from _ingredients(value, seen)


@cache
def _register(callee: Callable[..., Any]) -> None:
    from numba.extending import overload

    function, options = _sources[callee]
    overload(callee, jit_options=cast(Any, dict(options)), strict=False)(lambda *_: function)
