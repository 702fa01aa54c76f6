"""Gives `SyncClient` the methods of `Client`, with their signatures and documentation."""

import functools
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from typing import Any, Concatenate, ParamSpec, TypeVar

_P = ParamSpec("_P")
_T = TypeVar("_T")


def finish(coroutine: Any) -> Any:
    """Run a coroutine that never suspends."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return stop.value
    raise AssertionError("a coroutine of the synchronous client suspended")


class Blocking:
    """Wraps an object whose coroutines run on the synchronous transport."""

    def __init__(self, wrapped: object) -> None:
        self._wrapped = wrapped


def method(
    function: Callable[Concatenate[Any, _P], Coroutine[Any, Any, _T]],
) -> Callable[Concatenate[Any, _P], _T]:
    def call(self: Blocking, /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        result: _T = finish(function(self._wrapped, *args, **kwargs))
        return result

    functools.update_wrapper(call, function)
    return call


def iterator(
    function: Callable[Concatenate[Any, _P], AsyncIterator[_T]],
) -> Callable[Concatenate[Any, _P], Iterator[_T]]:
    def iterate(self: Blocking, /, *args: _P.args, **kwargs: _P.kwargs) -> Iterator[_T]:
        items = function(self._wrapped, *args, **kwargs)
        while True:
            try:
                yield finish(items.__anext__())
            except StopAsyncIteration:
                return

    functools.update_wrapper(iterate, function)
    return iterate
