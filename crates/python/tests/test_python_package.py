"""The Python package, where it needs no testbed. Its servers are sockets of the tests' own."""

import asyncio
import dataclasses
import logging
import pickle
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import pytest

import agent_locus
from agent_locus import AsyncLocus, ConfiguredAgent, Credential, Locus, Query, Secret

THERMOSTAT = ConfiguredAgent(
    "thermostat",
    {"name": "Thermostat", "endpoint": "https://127.0.0.1:1/a2a", "capabilities": ["heat.set"]},
    realm="home",
)


@pytest.fixture
def silent() -> Iterator[socket.socket]:
    """A DNS server that never answers."""
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        server.settimeout(30)
        yield server


def address(server: socket.socket) -> str:
    return "{}:{}".format(*server.getsockname())


def python(*arguments: str | Path, cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(
        [sys.executable, *arguments], cwd=cwd, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_the_wheel_is_abi3_manylinux_and_needs_nothing_else() -> None:
    installed = metadata.distribution("agent-locus")
    assert "Tag: cp311-abi3-manylinux" in (installed.read_text("WHEEL") or "")
    assert all("extra ==" in requirement for requirement in installed.requires or [])


def test_the_stubs_match_the_module(tmp_path: Path) -> None:
    python("-m", "mypy.stubtest", "agent_locus._native", cwd=tmp_path)


def test_no_thread_starts_and_httpx_is_not_imported_before_first_use(tmp_path: Path) -> None:
    program = """if True:
        import os, sys, agent_locus
        locus = agent_locus.Locus(store=sys.argv[1])
        print(locus.hot("example.test"), len(os.listdir("/proc/self/task")), "httpx" in sys.modules)
    """
    assert python("-c", program, tmp_path).stdout == "None 1 False\n"


def test_a_query_is_a_value() -> None:
    query = Query("Example.TEST", transport="mcp", capability=["b", "a"], realm=None, deadline=1.5)
    assert str(query) == "example.test transport=mcp capability=a capability=b"
    same = Query("example.test", capability="a", deadline=1.5).where(
        capability="b", transport="mcp"
    )
    assert len({query, same, pickle.loads(pickle.dumps(query))}) == 1
    assert query != query.where(deadline=2)
    assert query == query.where(transport="MCP")
    assert (query.target, Query.anywhere(text="x").target) == ("example.test", None)

    keyed = Query("https://example.test/card?key=1", or_anywhere=True, max_age=5)
    assert pickle.loads(pickle.dumps(keyed)) == keyed
    assert keyed != Query("https://example.test/card?key=2", or_anywhere=True, max_age=5)


@pytest.mark.parametrize(
    ("target", "filters", "error", "words"),
    [
        ("not a domain", {}, agent_locus.QueryError, "not a domain"),
        ("a.test", {"min_trust": "high"}, agent_locus.QueryError, "min_trust: .*`signed`"),
        ("a.test", {"deadline": -1}, agent_locus.QueryError, "deadline: -1"),
        ("a.test", {"max_age": float("nan")}, agent_locus.QueryError, "max_age: NaN"),
        ("a.test", {"source": "gopher"}, agent_locus.QueryError, "no source called"),
        ("a.test", {"protocol": "mcp"}, TypeError, "protocol: there is no such filter"),
        ("a.test", {"protocol": None}, TypeError, "protocol: there is no such filter"),
        ("a.test", {"deadline_ms": 5}, TypeError, "use `deadline`"),
        ("a.test", {"capability": ["a", 3]}, TypeError, "capability: "),
        ("a.test", {"policy_required": "no"}, TypeError, "policy_required: "),
        ("a.test", {"realm": 3}, TypeError, "realm: "),
        ("a.test", {"realm": "\ud800"}, ValueError, "realm: "),
        (3, {}, TypeError, "a target or a Query, not int"),
    ],
)
def test_a_bad_query_names_its_fault(
    silent: socket.socket, target: str, filters: dict[str, Any], error: type[Exception], words: str
) -> None:
    with Locus(dns=address(silent)) as locus, pytest.raises(error, match=words):
        locus.discover(target, **filters)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"allow": "10.0.0.0/99"}, "allow: "),
        ({"ca_file": "missing.pem"}, "ca_file: .*missing.pem"),
        ({"config": "missing.toml"}, "missing.toml"),
        ({"aid_policy": "lax"}, "aid_policy: "),
        ({"walk_budget": 0}, "walk budget"),
        ({"https_port": 70000}, "https_port: "),
        ({"credentials": {"https://a.test": "token"}}, "expected a Credential"),
        ({"credentials": {"https://a.test": Credential.bearer(Secret.variable("UNSET"))}}, "UNSET"),
    ],
)
def test_a_bad_setting_names_its_fault(settings: dict[str, Any], words: str) -> None:
    with pytest.raises(agent_locus.SettingError, match=words):
        Locus(**settings)


def test_settings_come_from_variables_and_a_file(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    config = tmp_path / "locus.toml"
    config.write_text(
        'agent_id = "ledger"\nagent_card = { name = "Ledger", endpoint = "https://127.0.0.1:1" }'
    )
    monkeypatch.setenv("LOCUS_CONFIG", str(config))
    monkeypatch.setenv("LOCUS_STORE", str(tmp_path / "store"))
    with Locus(store=False) as locus:
        assert locus.resolve("ledger", source="config").agent.name == "Ledger"
    assert not (tmp_path / "store").exists()

    monkeypatch.setenv("LOCUS_DNSSEC", "perhaps")
    with pytest.raises(agent_locus.SettingError, match="LOCUS_DNSSEC"):
        Locus()
    with Locus(env=False, config=config) as locus:
        assert len(locus.discover("ledger", source="config")) == 1


def test_an_agent_s_object_is_used_again_only_while_the_agent_is_unchanged() -> None:
    def discovered_twice(endpoint: str) -> agent_locus.Agent:
        ledger = ConfiguredAgent("ledger", {"name": "Ledger", "endpoint": endpoint})
        with Locus(env=False, agents=[ledger]) as locus:
            first, second = (locus.discover("ledger", source="config")[0] for _ in range(2))
        assert first is second
        return first

    before, after = map(discovered_twice, ["https://127.0.0.1:1/old", "https://127.0.0.1:1/new"])
    assert before.id == after.id
    assert after.endpoints[0].url == "https://127.0.0.1:1/new"

    with pytest.raises(TypeError, match="read-only"):
        after.capability_endpoints["pay"] = before.endpoints  # type: ignore[index]
    assert pickle.loads(pickle.dumps(after)) == after
    assert dataclasses.asdict(after)["capability_endpoints"] == {}


def test_no_repr_shows_a_secret() -> None:
    given = [
        Credential.bearer("hunter2"),
        Credential.basic("me", "hunter2"),
        Secret.literal("hunter2"),
    ]
    assert "hunter2" not in repr(given)


def test_configured_agents_are_found_and_searched_in_their_scope_alone(
    silent: socket.socket,
) -> None:
    with Locus(dns=address(silent), max_scopes=1) as locus:
        with locus.scoped("home", agents=[THERMOSTAT], allow="127.0.0.0/8") as home:
            assert home.resolve("thermostat", realm="home").url == "https://127.0.0.1:1/a2a"
            assert [hit.agent.name for hit in home.search("heat")] == ["Thermostat"]
            assert len(asyncio.run(home.aio.search("heat", limit=1))) == 1
            assert locus.hot("thermostat", realm="home") is None
            with pytest.raises(agent_locus.TooManyScopesError):
                locus.scoped("guest")
        assert not locus.search("heat")
        guest, events = locus.scoped("guest"), locus.events()
    assert list(events) == []
    for closed in (locus, home, guest):
        with pytest.raises(agent_locus.ClosedError):
            closed.hot("thermostat")


def test_other_threads_run_while_one_waits(silent: socket.socket) -> None:
    def refuse() -> None:
        while question := (asked := silent.recvfrom(4096))[0]:
            silent.sendto(question[:2] + b"\x81\x83" + question[4:], asked[1])

    server = threading.Thread(target=refuse)
    server.start()
    try:
        # Only a Python thread can give the answer that this is waiting for.
        assert Locus(dns=address(silent)).discover("a.test", source="dns-aid").conclusive
    finally:
        silent.sendto(b"", silent.getsockname())
        server.join()


def test_a_task_can_be_cancelled_and_others_go_on(silent: socket.socket) -> None:
    async def main() -> None:
        locus = AsyncLocus(dns=address(silent), agents=[THERMOSTAT], walk_budget=2)
        waiting = asyncio.create_task(locus.discover("a.test"))
        await asyncio.to_thread(silent.recv, 4096)
        waiting.cancel()
        with pytest.raises(asyncio.CancelledError):
            await waiting
        with pytest.raises(agent_locus.InconclusiveError) as raised:
            await locus.discover("a.test", deadline=0.05)
        assert "timeout" in {problem.kind for problem in raised.value.discovery.problems}
        assert pickle.loads(pickle.dumps(raised.value)).discovery == raised.value.discovery
        assert (await locus.resolve("thermostat")).agent.name == "Thermostat"

    asyncio.run(main())


@pytest.mark.parametrize(
    "wait",
    [
        "locus.discover('a.test')",
        "list(locus.fan_out(['a.test']))",
        "asyncio.run(locus.aio.resolve('a.test'))",
    ],
)
def test_ctrl_c_ends_a_wait_and_the_process(silent: socket.socket, wait: str) -> None:
    program = f"""if True:
        import asyncio, signal, sys, agent_locus
        signal.signal(signal.SIGINT, signal.default_int_handler)
        locus = agent_locus.Locus(dns=sys.argv[1], walk_budget=600)
        try:
            {wait}
        except KeyboardInterrupt:
            print(sum(locus.stats().walks.values()), "walks ended")
    """
    command = [sys.executable, "-c", program, address(silent)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        silent.recv(4096)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[0] == "0 walks ended\n"
    assert process.returncode == 0


def test_the_interpreter_exits_under_busy_daemon_threads(silent: socket.socket) -> None:
    program = """if True:
        import logging, sys, threading, time, agent_locus
        logging.basicConfig(level=logging.DEBUG)
        locus = agent_locus.Locus(dns=sys.argv[1], walk_budget=600)
        def ask():
            while True:
                list(locus.fan_out([f"{time.time_ns()}.test"], deadline=0.01))
        for work in (ask, ask, lambda: list(locus.events())):
            threading.Thread(target=work, daemon=True).start()
        while not any(locus.stats().answers.values()):
            time.sleep(0.01)
    """
    python("-c", program, address(silent))


def test_a_log_handler_may_use_the_library(caplog: pytest.LogCaptureFixture) -> None:
    heard: list[str] = []
    done = threading.Event()

    class Curious(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if "skill learned" in record.getMessage():
                heard.append(locus.search("heat")[0].agent.name)
                done.set()

    logger, handler = logging.getLogger("agent_locus"), Curious()
    logger.addHandler(handler)
    try:
        with caplog.at_level(logging.INFO, "agent_locus"), Locus(agents=[THERMOSTAT]) as locus:
            locus.resolve("thermostat")
            assert done.wait(30)
    finally:
        logger.removeHandler(handler)
    assert heard == ["Thermostat"]


def test_a_store_that_cannot_be_used_is_an_event_and_an_error(
    tmp_path: Path, silent: socket.socket
) -> None:
    (tmp_path / "file").touch()
    locus = Locus(store=tmp_path / "file/store", dns=address(silent), walk_budget=0.2)
    events = locus.events()
    with pytest.raises(agent_locus.InconclusiveError):
        locus.resolve("a.test")
    assert isinstance(events.get(30), agent_locus.StoreTrouble)
    assert locus.stats().store_errors > 0
    with pytest.raises(agent_locus.StoreError):
        locus.pins()
