"""Waiting for the native module from an event loop, and reading its streams."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import os
import sys
import threading
import weakref
from types import ModuleType
from typing import TYPE_CHECKING, Generic, Self, TypeVar

from ._descriptors import wait_readable
from ._errors import ClosedError
from ._process import native

if TYPE_CHECKING:
    from . import _native

T = TypeVar("T")

LOOP_CHECK_SECONDS = 1.0
"""How soon a relay thread notices that its loop has been closed."""


class _Waiters:
    """One event loop's waiting tasks, and the descriptor that wakes them."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = weakref.ref(loop)
        self.bell = native().Bell()
        self.futures: dict[int, asyncio.Future[None]] = {}

    def listen(self, loop: asyncio.AbstractEventLoop) -> None:
        try:
            loop.add_reader(self.bell.fileno(), self._wake)
        except NotImplementedError:
            # The default loop on Windows cannot watch a descriptor.
            threading.Thread(target=self._relay, name="agent_locus wakeups", daemon=True).start()

    def _wake(self) -> None:
        try:
            tokens = self.bell.take()
        except ClosedError:
            # The loop was inherited. Its selector is the parent's too, so it is left alone.
            return
        self._resume(tokens)

    def _relay(self) -> None:
        while (loop := self.loop()) is not None and not loop.is_closed():
            if tokens := self.bell.take():
                # The loop may have been closed just now.
                with contextlib.suppress(RuntimeError):
                    loop.call_soon_threadsafe(self._resume, tokens)
            del loop
            wait_readable(self.bell.fileno(), LOOP_CHECK_SECONDS)

    def _resume(self, tokens: list[int]) -> None:
        for token in tokens:
            future = self.futures.get(token)
            if future is not None and not future.done():
                future.set_result(None)


# Each loop keeps its own waiters alive, through its reader or its relay thread.
_by_loop: weakref.WeakValueDictionary[int, _Waiters] = weakref.WeakValueDictionary()
_tokens = itertools.count()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_by_loop.clear)


def running_loop() -> asyncio.AbstractEventLoop | None:
    """Of the loops that have waited here, the first that is still running. Any thread may ask."""
    for reference in _by_loop.valuerefs():
        if (waiters := reference()) and (loop := waiters.loop()) and loop.is_running():
            return loop
    return None


async def result_of(job: _native.Job[T]) -> T:
    """It does not yield to the loop if the result is at hand."""
    return job.wait() if job.is_ready() else await wait(job)


async def wait(job: _native.Job[T]) -> T:
    """It always yields to the loop, so a fast stream can be cancelled and starves no other task."""
    token = next(_tokens)
    if (trio := sys.modules.get("trio")) and _is_in_trio(trio):
        from . import _trio

        return await _trio.wait(job, token)
    loop = asyncio.get_running_loop()
    waiters = _by_loop.get(id(loop))
    if waiters is None or waiters.loop() is not loop:
        waiters = _by_loop[id(loop)] = _Waiters(loop)
        # This releases the GIL, and by then a secret's callback has to be able to find the loop.
        waiters.listen(loop)
    try:
        if job.is_ready():
            await asyncio.sleep(0)
        while not job.watch(waiters.bell, token):
            future = waiters.futures[token] = loop.create_future()
            await future
        return job.wait()
    finally:
        waiters.futures.pop(token, None)
        job.cancel()


def _is_in_trio(trio: ModuleType) -> bool:
    try:
        trio.lowlevel.current_task()
    except RuntimeError:
        return False
    return True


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
