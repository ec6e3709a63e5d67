"""This process's copy of the native module: its logs, its forks and its exit."""

from __future__ import annotations

import atexit
import contextlib
import importlib.machinery
import importlib.util
import logging
import os
import shutil
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Protocol, cast

from . import _native
from ._descriptors import wait_readable
from ._errors import ClosedError, LocusError
from ._records import Skill

if TYPE_CHECKING:

    class Native(Protocol):
        Bell: type[_native.Bell]
        Handle: type[_native.Handle]
        Query: type[_native.Query]
        Skill: type[_native.Skill]
        Upload: type[_native.Upload]

        def judge_response(self, status: int, content_type: str) -> tuple[str, str] | None: ...
        def log_fileno(self) -> int: ...
        def take_logs(self) -> list[tuple[int, str]]: ...
        def take_secret_requests(self) -> list[_native.SecretRequest]: ...
        def before_fork(self) -> None: ...
        def after_fork_in_parent(self) -> None: ...
        def after_fork_in_child(self) -> bool: ...


EXIT_SECONDS = 2.0
"""What was learned earlier is written four times a second, so only slow walks are cut short."""
HANDLER_SECONDS = 1.0
"""How long a fork, a close or the exit waits for a log handler."""

_logger = logging.getLogger("agent_locus")
_module: Native | None = _native
_copies = 0
_has_started = False
_links: set[weakref.ref[Link]] = set()
_setup = threading.RLock()
_delivery = threading.RLock()
_forking = threading.local()
Skill.register(_native.Skill)


def native() -> Native:
    global _module
    if _module is None:
        with _setup:
            if _module is None:
                _module = _load_copy()
    return _module


def _load_copy() -> Native:
    """The parent's copy has locks and queues whose threads are gone, some of them in statics.

    The loader knows a library by its file and its path, so a fresh one needs both to be new.
    """
    global _copies
    _copies += 1
    with Path(_native.__file__).open("rb") as original:
        try:
            with os.fdopen(os.memfd_create("agent_locus"), "wb") as memory:
                shutil.copyfileobj(original, memory)
                memory.flush()
                module = _load(f"/proc/self/fd/{'./' * _copies}{memory.fileno()}")
        except (AttributeError, ImportError, OSError):
            original.seek(0)
            with tempfile.NamedTemporaryFile(prefix="agent_locus", suffix=".so") as file:
                shutil.copyfileobj(original, file)
                file.flush()
                module = _load(file.name)
    Skill.register(module.Skill)
    return cast("Native", module)


def _load(path: str) -> ModuleType:
    loader = importlib.machinery.ExtensionFileLoader(_native.__name__, path)
    spec = importlib.machinery.ModuleSpec(loader.name, loader, origin=path)
    module = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


class Link:
    """The way to one tenant's native handle, which each process builds for itself."""

    __slots__ = ("__weakref__", "_build", "_is_closed", "_parent", "handle")

    def __init__(self, build: Callable[[], _native.Handle], parent: Link | None = None) -> None:
        self._build = build
        self._parent = parent
        self._is_closed = False
        self.handle: _native.Handle | None = None
        _links.add(weakref.ref(self, _links.discard))
        self.open()

    def open(self) -> _native.Handle:
        if (handle := self.handle) is not None:
            return handle
        with _setup:
            if self._is_closed:
                raise ClosedError("this Locus is closed")
            handle = self.handle = self.handle or self._build()
        if not _has_started:
            deliver_logs()
        return handle

    def close(self) -> _native.Job[None] | None:
        """Closes it and its scopes. For the first handle, it returns the shutdown to wait for."""
        with _setup:
            handle = self.handle
            scopes = [] if self._parent else [it for it in _live_links() if it._parent is self]
            for link in (self, *scopes):
                link.handle, link._is_closed = None, True
        if handle is None:
            return None
        handle.end_streams()
        return handle.shutdown() if _has_started and self._parent is None else None

    def scoped(self, name: str, settings: dict[str, object]) -> Link:
        self.open()
        root = self._parent or self
        return Link(lambda: root.open().scoped(name, settings), root)


def _live_links() -> list[Link]:
    return [link for reference in _links.copy() if (link := reference()) is not None]


def on_start() -> None:
    """The native module calls this when it has started its runtime."""
    global _has_started
    _has_started = True
    relay = threading.Thread(
        target=_relay_logs, args=(native().log_fileno(),), name="agent_locus logs", daemon=True
    )
    # No thread can start while the interpreter exits, and none is needed then.
    with contextlib.suppress(RuntimeError):
        relay.start()
    # Its children end without running `atexit`.
    if (util := sys.modules.get("multiprocessing.util")) is not None:
        util.Finalize(None, _finish_in_child, exitpriority=-100)


def _relay_logs(fileno: int) -> None:
    while True:
        # It wakes each second to follow the logger's level.
        wait_readable(fileno, 1.0)
        with _delivery:
            _deliver()


def deliver_logs() -> None:
    if _delivery.acquire(timeout=HANDLER_SECONDS):
        try:
            _deliver()
        finally:
            _delivery.release()


def _deliver() -> None:
    for level, message in _module.take_logs() if _module else ():
        # A filter or a handler that raises must not end the relay.
        with contextlib.suppress(Exception):
            _logger.log(level, "%s", message)


def _finish_in_child() -> None:
    if sys.modules["multiprocessing"].parent_process() is not None:
        _finish()


@atexit.register
def _finish() -> None:
    """Handles stay usable, for the exit handlers that run after this one."""
    if not _has_started:
        return
    give_up_at = time.monotonic() + EXIT_SECONDS
    handles = [it.handle for it in _live_links() if it.handle and not it._parent]
    writers = [handle for handle in handles if handle.has_store()]
    # `maintain` waits for the walks in flight, but a slow allow-list could keep it from writing.
    for job in [job for handle in writers for job in (handle.flush(), handle.maintain())]:
        # The library logs a failure of the store.
        with contextlib.suppress(LocusError, TimeoutError):
            job.wait(give_up_at - time.monotonic())
    # It is never released: a daemon thread that is stopped mid-write can abort the interpreter.
    if _delivery.acquire(timeout=HANDLER_SECONDS):
        _deliver()


def _before_fork() -> None:
    # A child would inherit the lock of a stream that a handler is writing to.
    _forking.holds_delivery = _delivery.acquire(timeout=HANDLER_SECONDS)
    _setup.acquire()
    if _module is not None:
        _module.before_fork()


def _after_fork_in_parent() -> None:
    if _module is not None:
        _module.after_fork_in_parent()
    _setup.release()
    if _forking.holds_delivery:
        _delivery.release()


def _after_fork_in_child() -> None:
    global _module, _has_started, _setup, _delivery
    _setup, _delivery, _has_started = threading.RLock(), threading.RLock(), False
    if _module is not None and not _module.after_fork_in_child():
        _module = None
    for link in _live_links():
        link.handle = None


if sys.platform != "win32":
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=_after_fork_in_parent,
        after_in_child=_after_fork_in_child,
    )
