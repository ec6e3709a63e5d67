"""The `locus` command, which `python -m agent_locus` runs too."""

import os
import signal
import sys

from ._native import run_command


def main() -> int:
    # Python's handler would only set a flag, which nothing reads until the command has ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # A closed standard stream would pass its number, and its output, to a socket or the store.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)
    return run_command(["locus", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
