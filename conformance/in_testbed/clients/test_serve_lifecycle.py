"""What open clients see when `locus serve` itself stops, starts again or reloads."""

from pathlib import Path
from urllib.parse import urlsplit

import pytest

from support.clients import SESSION, Client, connected, draft
from support.deployment import Deployment, wait_for
from support.official_server import is_listening
from support.recipes import CallFailedError
from support.replica import HOLD, Replica
from support.serve import Server
from support.served import CLIENTS, SERVED, serving
from support.servers import Servers

WITH_SESSIONS = [name for name, kind in SERVED.items() if kind.request == SESSION]
ONE_OF_EACH = ["serve-ts-mcp", "serve-mcp", "serve-ts-a2a", "serve-a2a", "serve-curl", "tools-ts"]
LISTEN = """
async with client.listen(tools_list_changed=True) as changes:
    open({file!r}, "w").close()
    result = [change async for change in changes]
"""


def begin_held_call(client: Client, agent: Deployment) -> str:
    topic = client.begin("draft", HOLD)
    wait_for(lambda: agent.ledger.runs(topic), "the call to arrive")
    return topic


def end_held_call(client: Client, agent: Deployment, topic: str) -> None:
    agent.ledger.add("released", topic, "")
    assert [client.end(topic)] == agent.ledger.runs(topic)


def listening_streams(replica: Replica) -> int:
    """How many have been opened."""
    return len(replica.ledger.details("listened", replica.address))


def reload(server: Server, config: Path) -> None:
    before = server.messages().count("was reloaded")
    config.write_text(f"strikes = {4 + before}\n")
    wait_for(lambda: server.messages().count("was reloaded") > before, "the reload")


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_a_client_outlives_a_reload_and_a_restart(
    servers: Servers, tmp_path: Path, name: str
) -> None:
    """A call is in flight at each."""
    config = tmp_path / "locus.toml"
    config.touch()
    with Deployment(servers, CLIENTS[name].server, "example.com") as agent:
        agent.move()
        server = serving(tmp_path, "--config", config)
        with server, connected(CLIENTS[name], tmp_path) as client:
            topic = begin_held_call(client, agent)
            reload(server, config)
            end_held_call(client, agent, topic)

            topic = begin_held_call(client, agent)
            server.process.terminate()
            port = urlsplit(server.url).port or 0
            wait_for(lambda: not is_listening("127.0.0.1", port), "the listener to close")
            end_held_call(client, agent, topic)
            assert server.process.wait(timeout=60) == 0
            assert "still busy" not in server.messages()

            server.start_again()
            draft(client, agent)


@pytest.mark.parametrize("name", WITH_SESSIONS)
def test_an_idle_client_does_not_delay_a_restart_and_keeps_its_session(
    servers: Servers, tmp_path: Path, name: str
) -> None:
    with Deployment(servers, "mcp", "example.com") as agent:
        agent.move(3)
        # `stop` would give up long before this time is over.
        server = serving(tmp_path, "--drain-time", "1h")
        with server, connected(SERVED[name], tmp_path) as client:
            chosen = draft(client, agent)
            wait_for(lambda: listening_streams(chosen), "the client to listen")
            server.stop()
            server.start_again()
            assert draft(client, agent) == chosen
            wait_for(lambda: listening_streams(chosen) > 1, "the client to listen again")


@pytest.mark.parametrize("name", ["serve-ts-mcp", "serve-mcp-session"])
def test_a_restored_session_ends_at_a_restart(servers: Servers, tmp_path: Path, name: str) -> None:
    """With a hard-coded URL, it would have ended with its first replica."""
    with Deployment(servers, "mcp", "example.com") as agent, serving(tmp_path) as server:
        agent.move(2)
        with connected(SERVED[name], tmp_path) as client:
            agent.kill(draft(client, agent))
            draft(client, agent)
            server.stop()
            server.start_again()
            with pytest.raises(CallFailedError, match=r"Session (not found|terminated)"):
                draft(client, agent)
        with connected(SERVED[name], tmp_path) as client:
            draft(client, agent)


@pytest.mark.parametrize("name", WITH_SESSIONS)
def test_a_restored_session_and_its_call_outlive_a_reload(
    servers: Servers, tmp_path: Path, name: str
) -> None:
    config = tmp_path / "locus.toml"
    config.touch()
    with Deployment(servers, "mcp", "example.com") as agent:
        agent.move(3)
        server = serving(tmp_path, "--config", config)
        with server, connected(SERVED[name], tmp_path) as client:
            first = draft(client, agent)
            wait_for(lambda: listening_streams(first), "the client to listen")
            agent.kill(first)
            second = draft(client, agent)
            wait_for(lambda: listening_streams(second), "the client to listen at the new replica")

            topic = begin_held_call(client, agent)
            reload(server, config)
            end_held_call(client, agent, topic)
            assert draft(client, agent) == second

            # The client's handshake has outlived the reload too.
            agent.kill(second)
            third = draft(client, agent)
            # The Python SDK stops listening for good once two of its streams have broken.
            if name != "serve-mcp-session":
                wait_for(lambda: listening_streams(third), "the client to listen after the reload")


def test_a_client_without_a_session_is_told_that_sigterm_ended_its_subscription(
    servers: Servers, tmp_path: Path
) -> None:
    listening = tmp_path / "listening"
    with Deployment(servers, "mcp", "example.com") as agent:
        agent.move()
        server = serving(tmp_path, "--drain-time", "1h")
        with server, connected(SERVED["serve-mcp"], tmp_path) as client:
            client.process.send(LISTEN.format(file=str(listening)), client.seconds)
            wait_for(listening.exists, "the client to listen")
            server.stop()
            with pytest.raises(CallFailedError, match="SubscriptionLost"):
                client.process.result()
            server.start_again()
            draft(client, agent)
