"""A gunicorn application whose module keeps the store busy in the process that imported it."""

import itertools
import json
import os
import threading
from collections.abc import Iterable
from pathlib import Path
from wsgiref.types import StartResponse, WSGIEnvironment

from agent_locus import Locus, Query, Skill

STORE = Path(os.environ["LOCUS_STORE"])
LEARNED = Query("org20.test", transport="mcp")

locus = Locus()
skill_of_parent = locus.resolve(LEARNED)
locus.maintain()


def keep_busy() -> None:
    for n in itertools.cycle(range(900, 1000)):
        locus.resolve(f"d{n}.fleet.test", max_age=0)
        locus.maintain()


def open_in_store() -> list[str]:
    files = (descriptor.resolve() for descriptor in Path("/proc/self/fd").iterdir())
    return [file.name for file in files if file.is_relative_to(STORE)]


inherited: list[str] = []
os.register_at_fork(after_in_child=lambda: inherited.extend(open_in_store()))
threading.Thread(target=keep_busy, daemon=True).start()


def ask(target: str) -> dict[str, object]:
    """With no target it asks what the parent learned, through the parent's own `Query`."""
    skill = locus.resolve(target or LEARNED)
    locus.report(skill_of_parent, "unreachable")
    locus.maintain()
    return {
        "pid": os.getpid(),
        "tier": skill.tier,
        "inherited": inherited,
        "is_skill": isinstance(skill, Skill) and isinstance(skill_of_parent, Skill),
        "store_trouble": locus.stats().store_trouble,
    }


def app(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    answer = json.dumps(ask(environ["PATH_INFO"].lstrip("/"))).encode()
    start_response("200 OK", [("content-length", str(len(answer)))])
    return [answer]
