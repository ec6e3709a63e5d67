"""Processes that share a store: gunicorn's workers, multiprocessing's children, and a restart."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from agent_locus import Locus
from support.binary import Json
from support.servers import Servers
from support.shared import CHECKOUT

PROGRAMS = CHECKOUT / "crates/python/tests"
WORKERS = 8


@pytest.fixture(autouse=True)
def shared_store(servers: Servers, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("LOCUS_STORE", str(tmp_path / "store"))
    monkeypatch.setenv("LOCUS_ALLOW", "127.0.0.0/8")


@pytest.fixture
def gunicorn(shared_store: None, tmp_path: Path) -> Iterator[tuple[str, int]]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = [f"--workers={WORKERS}", f"--bind=fd://{listener.fileno()}", "--timeout=120"]
        with subprocess.Popen(
            [sys.executable, "-m", "gunicorn", "--preload", *options, "busy_parent:app"],
            cwd=PROGRAMS,
            env=os.environ | {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)},
            pass_fds=[listener.fileno()],
        ) as master:
            yield listener.getsockname()
            master.terminate()
    assert master.returncode == 0


def ask_each_worker(address: tuple[str, int], targets: list[str]) -> list[Json]:
    """A worker stays with an unfinished request, so each of these goes to another."""
    with ExitStack() as stack:
        connections = [stack.enter_context(socket.create_connection(address, 120)) for _ in targets]
        for connection, target in zip(connections, targets, strict=True):
            connection.sendall(f"GET /{target} HTTP/1.0\r\n".encode())
        answers = []
        # The last is answered only once every worker has taken one.
        for connection in reversed(connections):
            connection.sendall(b"\r\n")
            with connection.makefile("rb") as reply:
                answers.append(json.loads(reply.read().partition(b"\r\n\r\n")[2]))
        return answers


def assert_all_sound(answers: list[Json], tier: str) -> None:
    assert len({answer.pop("pid") for answer in answers}) == len(answers)
    sound = {"tier": tier, "inherited": [], "is_skill": True, "store_trouble": None}
    assert answers == [sound] * len(answers)


def test_eight_preforked_workers_share_their_parents_store(
    gunicorn: tuple[str, int], servers: Servers
) -> None:
    own = [f"d{100 + n}.fleet.test" for n in range(WORKERS)]
    assert_all_sound(ask_each_worker(gunicorn, own), "cold")
    with servers.watch() as traffic:
        for target in ("", *own):
            assert_all_sound(ask_each_worker(gunicorn, [target] * WORKERS), "hot")
    asked = {name for name, _ in traffic.questions}
    assert [name for name in asked if name.endswith(("org20.test", *own))] == []


def test_children_and_grandchildren_of_multiprocessing_share_it_too() -> None:
    printed = subprocess.check_output(
        [sys.executable, PROGRAMS / "many_forks.py", "12"], timeout=300
    )
    answers = [json.loads(line) for line in printed.splitlines()]
    assert len(answers) == 15
    assert_all_sound(answers, "hot")
    with Locus() as locus:
        assert locus.resolve("d3.fleet.test").tier == "hot"


def test_forked_children_share_a_redis_store(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    """The testbed's loopback is its own, so the usual port is free."""
    monkeypatch.setenv("LOCUS_STORE", "redis://127.0.0.1:6379")
    command = ["redis-server", "--bind", "127.0.0.1", "--save", "", "--pidfile", "redis.pid"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as redis:
        try:
            # It writes this once it listens.
            while redis.poll() is None and not (tmp_path / "redis.pid").exists():
                time.sleep(0.02)
            program: list[str | Path] = [sys.executable, PROGRAMS / "many_forks.py", "1"]
            printed = subprocess.check_output(program, timeout=300)
        finally:
            redis.terminate()
    assert_all_sound([json.loads(line) for line in printed.splitlines()], "hot")


@pytest.mark.parametrize("ending", ["pass", "del locus; os._exit(0)"])
def test_what_was_learned_is_written_without_a_close(ending: str) -> None:
    program = (
        f"import os, agent_locus; locus = agent_locus.Locus(); locus.resolve('org1.test'); {ending}"
    )
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)
    with Locus() as locus:
        assert locus.resolve("org1.test").tier == "hot"


def test_a_child_of_an_unused_parent_loads_no_copy() -> None:
    program = """if True:
        import os, pathlib, agent_locus
        locus = agent_locus.Locus()
        if not os.fork():
            found = locus.discover("org1.test")
            print(len(found), "memfd" in pathlib.Path("/proc/self/maps").read_text())
        else:
            os.wait()
    """
    assert subprocess.check_output([sys.executable, "-c", program], timeout=60) == b"1 False\n"
