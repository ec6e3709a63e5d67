"""`locus mcp` between the official Python client and the official Python server."""

import asyncio
import json
import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import pytest
import uvicorn
from mcp import Client, StdioServerParameters
from mcp.server import MCPServer
from mcp.types import CallToolResult, TextContent

from support.binary import BINARY, Json, Locus
from support.servers import Servers

ARGUMENTS = {
    "discover": (["domain", "domains"], []),
    "discover_browse": (["domain"], ["domain"]),
    "browse": (["agent", "domain", "url"], []),
    "call_remote_tool": (["agent", "arguments", "tool", "url"], ["tool"]),
    "read_remote_resource": (["agent", "uri", "url"], ["uri"]),
    "get_remote_prompt": (["agent", "arguments", "prompt", "url"], ["prompt"]),
    "install": (["domain", "name", "url"], []),
}


def client_of(locus: Locus, mode: str = "auto") -> Client:
    env = {"HOME": str(locus.home), "SSL_CERT_FILE": os.environ["SSL_CERT_FILE"]} | locus.settings
    command = StdioServerParameters(command=str(BINARY), args=["mcp"], env=env)
    return Client(command, mode=mode, read_timeout_seconds=60)


def texts(result: CallToolResult) -> list[str]:
    return [block.text for block in result.content if isinstance(block, TextContent)]


def body(result: CallToolResult) -> Json:
    (only,) = (text for text in texts(result) if text.startswith("{"))
    parsed: Json = json.loads(only)
    return parsed


@asynccontextmanager
async def serving(server: MCPServer) -> AsyncIterator[str]:
    """Gives the server's origin."""
    config = uvicorn.Config(server.streamable_http_app(), timeout_graceful_shutdown=1)
    web = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        running = asyncio.create_task(web.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            web.should_exit = True
            await running


@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_a_client_of_either_era_discovers(
    locus: Locus, servers: Servers, mode: str, version: str
) -> None:
    async def check() -> None:
        async with client_of(locus, mode) as client:
            assert client.protocol_version == version
            schemas = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
            ours = ["find_agents", "search_agents", "search_tools", "call_tool"]
            assert list(schemas) == [*ARGUMENTS, *ours]
            for name, expected in ARGUMENTS.items():
                schema = schemas[name]
                assert (sorted(schema["properties"]), schema.get("required", [])) == expected
            for schema in schemas.values():
                assert all(isinstance(it["type"], str) for it in schema["properties"].values())

            with servers.watch() as traffic:
                for _ in range(3):
                    found = body(await client.call_tool("discover", {"domain": "mcp.test"}))
            assert sorted(found["records"], key=lambda record: record["auth"]) == [
                {"v": "mcp1", "src": "https://mcp.test/public", "auth": "none"},
                {"v": "mcp1", "src": "https://mcp.test/private", "auth": "oauth2"},
            ]
            assert (traffic.questions, traffic.requests) == ([("_mcp.mcp.test", "TXT")], [])

    asyncio.run(check())


def test_min_trust_is_verified(locus: Locus, servers: Servers) -> None:
    async def check() -> None:
        anchored = locus.with_settings(LOCUS_TRUST_ANCHOR=str(servers.folder / "root.key"))
        async with client_of(anchored) as client:
            for target, agents in (("signed.test", 4), ("org1.test", 0), ("bogus.test", 0)):
                arguments = {"target": target, "min_trust": "dnssec"}
                assert (
                    len(body(await client.call_tool("find_agents", arguments))["agents"]) == agents
                )

    asyncio.run(check())


def test_calls_reach_an_official_server_and_can_be_cancelled(guarded: Locus) -> None:
    server = MCPServer("sums", instructions="Adds numbers.")
    began, ended = asyncio.Event(), asyncio.Event()

    @server.tool()
    def add(a: int, b: int) -> int:
        return a + b

    @server.tool()
    async def wait() -> None:
        began.set()
        try:
            await asyncio.Event().wait()
        finally:
            ended.set()

    @server.resource("notes://today")
    def today() -> str:
        return "Nothing to add."

    @server.prompt()
    def greet(who: str) -> str:
        return f"Greet {who}."

    async def check(origin: str) -> None:
        at = {"url": f"{origin}/mcp"}
        async with client_of(guarded) as client:
            assert "to permit" in body(await client.call_tool("browse", at))["error"]

        async with client_of(guarded.with_settings(LOCUS_ALLOW=origin)) as client:
            slow = asyncio.create_task(client.call_tool("call_remote_tool", at | {"tool": "wait"}))
            await began.wait()

            found = body(await client.call_tool("browse", at))
            assert [tool["name"] for tool in found["tools"]] == ["add", "wait"]
            assert found["instructions"] == "Adds numbers."
            call = at | {"tool": "add", "arguments": {"a": 2, "b": 3}}
            added = await client.call_tool("call_remote_tool", call)
            assert (texts(added), added.structured_content) == (["5"], {"result": 5})
            assert (await client.call_tool("call_remote_tool", at | {"tool": "add"})).is_error
            read = await client.call_tool("read_remote_resource", at | {"uri": "notes://today"})
            assert texts(read) == ["Nothing to add."]
            get = at | {"prompt": "greet", "arguments": {"who": "them"}}
            (message,) = body(await client.call_tool("get_remote_prompt", get))["messages"]
            assert message["content"]["text"] == "Greet them."

            assert not ended.is_set()
            slow.cancel()
            await ended.wait()

    async def run() -> None:
        async with serving(server) as origin, asyncio.timeout(60):
            await check(origin)

    asyncio.run(run())
