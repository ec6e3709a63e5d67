"""Waiting on a thread for one of the native module's descriptors."""

import select
import sys


def wait_readable(fileno: int, seconds: float | None) -> None:
    """Returns when it is readable, or after `seconds`."""
    if sys.platform == "win32":
        select.select([fileno], [], [], seconds)
    else:
        # Outside Windows, `select` refuses descriptors above 1023.
        poller = select.poll()
        poller.register(fileno, select.POLLIN)
        poller.poll(None if seconds is None else seconds * 1000)
