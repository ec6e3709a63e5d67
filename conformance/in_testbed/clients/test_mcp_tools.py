"""The call tools of `locus mcp` and of `/mcp`, between the official client and real servers."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

import pytest
from mcp import Client, StdioServerParameters
from mcp.types import TextContent

from support.binary import BINARY, Locus
from support.deployment import ALLOW, Deployment
from support.replica import Replica
from support.serve import Server
from support.servers import Servers

AGENT = {"agent": "example.com,capability=draft"}


@contextmanager
def tools(locus: Locus, way_in: str) -> Iterator[Client]:
    locus = locus.with_settings(LOCUS_ALLOW=ALLOW)
    if way_in == "stdio":
        command = StdioServerParameters(command=str(BINARY), args=["mcp"], env=locus.environment)
        yield Client(command, read_timeout_seconds=60)
        return
    with Server(locus) as server:
        yield Client(f"{server.url}/mcp", mode=way_in, read_timeout_seconds=60)


async def draft(client: Client, server: dict[str, str], agent: Deployment, topic: str) -> Replica:
    """Gives the one replica at which it ran."""
    call = server | {"tool": "draft", "arguments": {"topic": topic}}
    result = await client.call_tool("call_remote_tool", call)
    assert not result.is_error, result
    (address,) = agent.ledger.runs(topic)
    assert result.content == [TextContent(text=f"{topic} ran at {address}")]
    return agent.at(address)


@pytest.mark.parametrize(
    ("way_in", "kind"),
    [("stdio", "mcp"), ("stdio", "mcp-legacy"), ("auto", "mcp-legacy"), ("legacy", "mcp")],
)
def test_calls_reuse_a_session_and_outlive_their_server(
    guarded: Locus, servers: Servers, way_in: str, kind: str
) -> None:
    async def check(client: Client, agent: Deployment) -> None:
        async with client:
            first = await draft(client, AGENT, agent, "first")
            before = agent.ledger.details("received", first.address)
            assert await draft(client, AGENT, agent, "second") == first
            (only,) = agent.ledger.details("received", first.address)[len(before) :]
            assert only.endswith("session") == (kind == "mcp-legacy")

            agent.kill(first)
            second = await draft(client, AGENT, agent, "after a death")
            assert second != first

            (moved,) = agent.move()
            assert await draft(client, AGENT, agent, "after a move") == moved

            # A URL follows its agent only if it was found as the only endpoint.
            await client.call_tool("find_agents", {"target": "example.com"})
            (last,) = agent.move()
            assert await draft(client, {"url": agent.url(moved)}, agent, "by its old URL") == last

    with Deployment(servers, kind, "example.com") as agent, tools(guarded, way_in) as client:
        agent.move(2)
        asyncio.run(check(client, agent))


def test_a_call_to_a_bare_url_outlives_a_restart(guarded: Locus, servers: Servers) -> None:
    async def check(client: Client, agent: Deployment, replica: Replica) -> None:
        at = {"url": agent.url(replica)}
        async with client:
            await draft(client, at, agent, "before")
            agent.kill(replica)
            agent.start(replica)
            await draft(client, at, agent, "after")

    with (
        Deployment(servers, "mcp-legacy", "example.com") as agent,
        tools(guarded, "stdio") as client,
    ):
        asyncio.run(check(client, agent, *agent.move()))
