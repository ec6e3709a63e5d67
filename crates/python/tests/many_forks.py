"""Forks from a busy parent through multiprocessing, and prints what each child found."""

import asyncio
import json
import multiprocessing
import sys

from busy_parent import LEARNED, ask, locus

FORK = multiprocessing.get_context("fork")


def child(generations: int) -> None:
    print(json.dumps(ask("")), flush=True)
    assert asyncio.run(locus.aio.discover(LEARNED))
    if generations > 1:
        fork(generations - 1)
    # Nothing but the child's exit writes this.
    locus.resolve(f"d{generations}.fleet.test")


def fork(generations: int) -> None:
    process = FORK.Process(target=child, args=(generations,))
    process.start()
    process.join()
    assert process.exitcode == 0


asyncio.run(locus.aio.maintain())
for _ in range(int(sys.argv[1])):
    fork(1)
fork(3)
