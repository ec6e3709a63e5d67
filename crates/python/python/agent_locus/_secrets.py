"""Running the functions that were given to `Secret.callback`."""

from __future__ import annotations

import asyncio
import inspect
import logging
import threading
from collections.abc import Awaitable
from typing import TYPE_CHECKING

from ._descriptors import wait_readable
from ._process import native
from ._waiting import running_loop

if TYPE_CHECKING:
    from . import _native

TIME_LIMIT = 5.0
"""The library waits no longer than this for a secret."""

_logger = logging.getLogger("agent_locus")


def start(fileno: int) -> None:
    """The native module calls this once, with a descriptor that is readable while requests wait."""
    threading.Thread(target=_serve, args=(fileno,), name="agent_locus secrets", daemon=True).start()


def _serve(fileno: int) -> None:
    while True:
        wait_readable(fileno, None)
        _dispatch(native().take_secret_requests())


def _dispatch(requests: list[_native.SecretRequest]) -> None:
    """Each gets a thread, so that a slow function holds up neither another secret nor the exit."""
    for request in requests:
        try:
            threading.Thread(target=_answer, args=(request,), daemon=True).start()
        except RuntimeError:
            # No thread can start while the interpreter exits.
            _answer(request)


def _answer(request: _native.SecretRequest) -> None:
    try:
        secret = request.function()
        request.answer(_awaited(secret) if inspect.isawaitable(secret) else _checked(secret))
    except BaseException as error:
        # Its message may quote a secret.
        _logger.warning("a secret's callback failed with %s", type(error).__name__)
        request.answer(None)


def _awaited(secret: Awaitable[object]) -> str:
    """Prefers the program's own loop, since the function may use objects that are tied to it."""
    limited = asyncio.wait_for(secret, TIME_LIMIT)
    if (loop := running_loop()) is None:
        return _checked(asyncio.run(limited))
    return _checked(asyncio.run_coroutine_threadsafe(limited, loop).result(TIME_LIMIT))


def _checked(secret: object) -> str:
    if not isinstance(secret, str):
        raise TypeError("a secret is a string")
    return secret
