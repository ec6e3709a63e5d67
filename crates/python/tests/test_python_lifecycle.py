"""Waiting, flushing, forking and exiting, with an agent on loopback."""

import asyncio
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from agent_locus import Locus, StoreError
from support import binary


@pytest.fixture(autouse=True)
def reachable(card_url: str, silent_dns: str, monkeypatch: pytest.MonkeyPatch) -> dict[str, str]:
    variables = {"LOCUS_DNS": silent_dns, "LOCUS_ALLOW": card_url.partition("/.well-known")[0]}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return variables


def output_of(program: str, *arguments: str | Path) -> str:
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


class LikeProactor(asyncio.SelectorEventLoop):
    """It cannot watch a descriptor, like the default loop on Windows."""

    def add_reader(self, *_: object) -> None:
        raise NotImplementedError


def discover_through_relay(card_url: str) -> threading.Thread:
    others = set(threading.enumerate())
    with Locus(store=False) as locus, asyncio.Runner(loop_factory=LikeProactor) as runner:
        found = runner.run(asyncio.wait_for(locus.aio.discover(card_url, source="a2a"), 30))
        [relay] = [it for it in set(threading.enumerate()) - others if it.name.endswith("wakeups")]
    assert [agent.name for agent in found] == ["Ledger"]
    return relay


def test_a_thread_wakes_a_loop_that_cannot_watch_descriptors(
    card_url: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    # Otherwise the periodic check would hide a wake-up that was lost.
    monkeypatch.setattr("agent_locus._waiting.LOOP_CHECK_SECONDS", 3600)
    discover_through_relay(card_url)


def test_that_thread_ends_with_its_loop(card_url: str) -> None:
    relay = discover_through_relay(card_url)
    relay.join(30)
    assert not relay.is_alive()


def test_flush_writes_what_was_learned_and_the_handle_goes_on(
    card_url: str, tmp_path: Path
) -> None:
    with Locus(store=tmp_path) as locus, Locus(store=tmp_path) as other:
        locus.resolve(card_url, source="a2a")
        locus.flush()
        assert other.resolve(card_url, source="a2a").tier == "hot"
        assert locus.hot(card_url, source="a2a") is not None


def test_flush_raises_if_the_store_cannot_be_written(card_url: str, tmp_path: Path) -> None:
    (tmp_path / "file").touch()
    locus = Locus(store=tmp_path / "file/store")
    locus.resolve(card_url, source="a2a")
    with pytest.raises(StoreError):
        locus.flush()
    with pytest.raises(StoreError):
        asyncio.run(locus.aio.flush())


def test_a_later_exit_handler_can_use_the_handle(card_url: str, tmp_path: Path) -> None:
    # Handlers run in reverse order, so this one runs after the package's own.
    program = """if True:
        import atexit, sys
        atexit.register(lambda: print(locus.resolve(sys.argv[1], source="a2a").tier))
        import agent_locus
        locus = agent_locus.Locus(store=sys.argv[2])
        locus.resolve(sys.argv[1], source="a2a")
    """
    assert output_of(program, card_url, tmp_path) == "hot\n"
    with Locus(store=tmp_path) as locus:
        assert locus.resolve(card_url, source="a2a").tier == "hot"


def test_a_child_leaves_the_background_thread_of_a_seed_to_its_parent(
    card_url: str, reachable: dict[str, str], tmp_path: Path
) -> None:
    store = tmp_path / "store"
    with Locus(store=store) as locus:
        locus.resolve(card_url, source="a2a")
    seed = tmp_path / "seed.jsonl"
    command = binary.Locus(tmp_path, reachable)
    seed.write_text(command.run("skills", "export", "--store", store).stdout)

    program = """if True:
        import os, pathlib, sys, warnings, agent_locus
        warnings.simplefilter("ignore", DeprecationWarning)
        locus = agent_locus.Locus(seed=sys.argv[2])
        if os.fork():
            assert os.wait()[1] == 0
        has_own_copy = locus.hot(sys.argv[1], source="a2a") and "memfd:agent_locus" in (
            pathlib.Path("/proc/self/maps").read_text()
        )
        print(has_own_copy, locus.resolve(sys.argv[1], source="a2a", max_age=0).agent.name)
        locus.close()
    """
    assert output_of(program, card_url, seed) == "True Ledger\nFalse Ledger\n"
