"""One server, built with an official SDK and serving HTTPS with the testbed's certificate.

Usage: python -m support.official_server KIND URL ADDRESS
Each reply says which address gave it. With a URL that starts with http:, it serves plain HTTP on
the port of that URL, for nginx to stand in front of.
"""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import uvicorn
from starlette.applications import Starlette

from support import tool_servers
from support.shared import CHECKOUT

if TYPE_CHECKING:
    from mcp.server.mcpserver import MCPServer


def greeter(address: str) -> "MCPServer":
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("greeter")

    @server.tool()
    def greet(name: str) -> str:
        return f"{address} greets {name}"

    return server


def mcp_app(url: str, address: str, *, streams: bool) -> Starlette:
    path = urlsplit(url).path
    return greeter(address).streamable_http_app(
        streamable_http_path=path, json_response=not streams, host=address
    )


def mcp_sse_app(url: str, address: str) -> Starlette:
    return greeter(address).sse_app(sse_path=urlsplit(url).path, host=address)


def mcp_crashing_app(url: str, address: str) -> Starlette:
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("crasher")

    @server.tool()
    def crash(receipt: str) -> str:
        Path(receipt).touch()
        os._exit(1)

    return server.streamable_http_app(streamable_http_path=urlsplit(url).path, host=address)


def a2a_app(url: str, address: str, *, version: str, tenant: str = "") -> Starlette:
    from a2a.helpers import new_text_message
    from a2a.server.agent_execution import AgentExecutor, RequestContext
    from a2a.server.events import EventQueue
    from a2a.server.request_handlers import DefaultRequestHandler
    from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
    from a2a.server.tasks import InMemoryTaskStore
    from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill

    class Greeter(AgentExecutor):
        async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
            text = f"{address} greets {context.get_user_input()} for [{context.tenant}]"
            await event_queue.enqueue_event(new_text_message(text))

        async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
            raise NotImplementedError

    interface = AgentInterface(
        url=url, protocol_binding="JSONRPC", protocol_version=version, tenant=tenant
    )
    card = AgentCard(
        name="greeter",
        description="Greets people",
        version="1.0.0",
        supported_interfaces=[interface],
        capabilities=AgentCapabilities(),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[AgentSkill(id="greet", name="Greet", description="Says hello", tags=["people"])],
    )
    handler = DefaultRequestHandler(Greeter(), InMemoryTaskStore(), card)
    calls = create_jsonrpc_routes(handler, urlsplit(url).path, enable_v0_3_compat=version == "0.3")
    return Starlette(routes=[*create_agent_card_routes(card), *calls])


APPS: dict[str, Callable[[str, str], Starlette]] = {
    "mcp-json": partial(mcp_app, streams=False),
    "mcp-streaming": partial(mcp_app, streams=True),
    "mcp-sse": mcp_sse_app,
    "mcp-crashing": mcp_crashing_app,
    "a2a-1.0": partial(a2a_app, version="1.0", tenant="acme"),
    "a2a-0.3": partial(a2a_app, version="0.3"),
    "office-mcp": tool_servers.mcp_app,
    "office-fastmcp": tool_servers.fastmcp_app,
    "office-fastapi": tool_servers.fastapi_app,
    "office-a2a-1.0": partial(tool_servers.a2a_app, version="1.0", binding="JSONRPC"),
    "office-a2a-0.3": partial(tool_servers.a2a_app, version="0.3", binding="JSONRPC"),
    "office-a2a-1.0-rest": partial(tool_servers.a2a_app, version="1.0", binding="HTTP+JSON"),
    "office-a2a-0.3-rest": partial(tool_servers.a2a_app, version="0.3", binding="HTTP+JSON"),
}


def port_of(url: str) -> int:
    return urlsplit(url).port or 443


@contextmanager
def serving(kind: str, url: str, address: str) -> Iterator[None]:
    """Runs the server in a process of its own, which is killed when the block ends."""
    command = [sys.executable, "-m", "support.official_server", kind, url, address]
    with subprocess.Popen(command, cwd=CHECKOUT / "conformance") as server:
        try:
            give_up = time.monotonic() + 120
            while not is_listening(address, port_of(url)):
                assert server.poll() is None, "the server ended"
                assert time.monotonic() < give_up, "the server did not start"
                time.sleep(0.05)
            yield
        finally:
            server.kill()


def is_listening(address: str, port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((address, port)) == 0


if __name__ == "__main__":
    kind, url, address = sys.argv[1:]
    has_tls = urlsplit(url).scheme == "https"
    testbed = Path(os.environ["TESTBED"]) if has_tls else Path()
    uvicorn.run(
        APPS[kind](url, address),
        host=address,
        port=port_of(url),
        ssl_certfile=testbed / "site.pem" if has_tls else None,
        ssl_keyfile=testbed / "site.key" if has_tls else None,
        log_level="warning",
    )
