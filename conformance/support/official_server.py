"""One server, built with an official SDK and serving HTTPS with the testbed's certificate.

Usage: python -m support.official_server KIND URL ADDRESS
Each reply says which address gave it.
"""

import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import uvicorn
from starlette.applications import Starlette


def mcp_app(url: str, address: str, *, streams: bool) -> Starlette:
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("greeter")

    @server.tool()
    def greet(name: str) -> str:
        return f"{address} greets {name}"

    path = urlsplit(url).path
    return server.streamable_http_app(
        streamable_http_path=path, json_response=not streams, host=address
    )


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
    "a2a-1.0": partial(a2a_app, version="1.0", tenant="acme"),
    "a2a-0.3": partial(a2a_app, version="0.3"),
}

if __name__ == "__main__":
    kind, url, address = sys.argv[1:]
    testbed = Path(os.environ["TESTBED"])
    uvicorn.run(
        APPS[kind](url, address),
        host=address,
        port=443,
        ssl_certfile=testbed / "site.pem",
        ssl_keyfile=testbed / "site.key",
        log_level="warning",
    )
