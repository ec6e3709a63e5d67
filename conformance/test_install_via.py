"""The official client connects with the entries that `locus install --via` prints."""

import asyncio
import json
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import httpx2
import uvicorn
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.server import MCPServer
from starlette.applications import Starlette

from support.binary import Json, Locus
from support.serve import Server

TOKEN = "c2f1e7a09b3d48659f0a"


def adder() -> MCPServer:
    server = MCPServer("sums", log_level="WARNING")

    @server.tool()
    def add(a: int, b: int) -> int:
        return a + b

    return server


@contextmanager
def serving(app: Starlette) -> Iterator[str]:
    """Gives the server's origin."""
    web = uvicorn.Server(uvicorn.Config(app, timeout_graceful_shutdown=1, log_level="warning"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=web.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            web.should_exit = True
            thread.join()


async def add_through(entry: Json) -> object:
    """Reads an entry as VS Code does."""
    headers = {name: it.replace("${env:MY_TOKEN}", TOKEN) for name, it in entry["headers"].items()}
    async with httpx2.AsyncClient(headers=headers) as http, asyncio.timeout(60):
        if entry["type"] == "sse":
            client = Client(sse_client(entry["url"], headers=headers), mode="legacy")
        else:
            client = Client(streamable_http_client(entry["url"], http_client=http))
        async with client:
            return (await client.call_tool("add", {"a": 2, "b": 3})).structured_content


def test_each_printed_entry_works(offline: Locus) -> None:
    with (
        serving(adder().streamable_http_app()) as new,
        serving(adder().sse_app(sse_path="/events")) as old,
        serving(adder().streamable_http_app()) as unconfigured,
    ):
        file = offline.home / "mcp.json"
        servers = {
            "My Sums": {"url": f"{new}/mcp?key=Zk81hT0pQw77xYb2"},
            "old": {"type": "sse", "url": f"{old}/events"},
        }
        file.write_text(json.dumps({"mcpServers": servers}))
        locus = offline.with_settings(LOCUS_TOKEN=TOKEN, LOCUS_ALLOW=unconfigured)

        with Server(locus, "--config", file) as server:
            entries: Json = {}
            for target in (str(file), f"{unconfigured}/mcp"):
                found = locus.answer(
                    "install", "--via", server.url, "--token-env", "MY_TOKEN", target
                )
                assert TOKEN not in json.dumps(found)
                entries |= found["configs"]["vscode"]["entry"]
            assert list(entries) == ["My Sums", "old", "127-0-0-1"]
            for entry in entries.values():
                assert asyncio.run(add_through(entry)) == {"result": 5}
