"""Waiting for the native module from an event loop, and reading its streams."""

from __future__ import annotations

import asyncio
import itertools
import os
import weakref
from typing import TYPE_CHECKING, Generic, Self, TypeVar

from ._errors import ClosedError
from ._process import native

if TYPE_CHECKING:
    from . import _native

T = TypeVar("T")


class _Waiters:
    """One event loop's waiting tasks, and the descriptor that wakes them."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = weakref.ref(loop)
        self.bell = native().Bell()
        self.futures: dict[int, asyncio.Future[None]] = {}
        loop.add_reader(self.bell.fileno(), self._wake)

    def _wake(self) -> None:
        try:
            tokens = self.bell.take()
        except ClosedError:
            # The loop was inherited. Its selector is the parent's too, so it is left alone.
            return
        for token in tokens:
            future = self.futures.get(token)
            if future is not None and not future.done():
                future.set_result(None)


# Each loop keeps its own waiters alive, through its reader.
_by_loop: weakref.WeakValueDictionary[int, _Waiters] = weakref.WeakValueDictionary()
_tokens = itertools.count()
os.register_at_fork(after_in_child=_by_loop.clear)


async def result_of(job: _native.Job[T]) -> T:
    if job.is_ready():
        return job.wait()
    loop, token = asyncio.get_running_loop(), next(_tokens)
    waiters = _by_loop.get(id(loop))
    if waiters is None or waiters.loop() is not loop:
        waiters = _by_loop[id(loop)] = _Waiters(loop)
    try:
        while not job.watch(waiters.bell, token):
            future = waiters.futures[token] = loop.create_future()
            await future
        return job.wait()
    finally:
        waiters.futures.pop(token, None)
        job.cancel()


class Stream(Generic[T]):
    """Items as they come, for `for` and for `async for`. Closing or dropping it ends its work."""

    __slots__ = ("_items",)

    def __init__(self, items: _native.Stream[T]) -> None:
        self._items = items

    def get(self, timeout: float | None = None) -> T | None:
        """The next item, or `None` at the end. Raises `TimeoutError` after `timeout` seconds."""
        return self._items.next().wait(timeout)

    def close(self) -> None:
        """Any thread may call it. Items that have come already can still be read."""
        self._items.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> T:
        if (item := self.get()) is None:
            raise StopIteration
        return item

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> T:
        if (item := await result_of(self._items.next())) is None:
            raise StopAsyncIteration
        return item

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
