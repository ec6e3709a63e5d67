"""One replica of an agent that counts its runs, built with `mcp`, `fastmcp`, `a2a-sdk` or FastAPI.

Each agent takes a topic, and answers "TOPIC ran at ADDRESS". It has these calls:

- `draft` acts, so it must never run twice. In A2A it is a message, and in OpenAPI a POST.
- `look_up` only reads. In MCP it has `readOnlyHint`, in A2A it is `ListTasks`, and else a GET.
- `file` has `idempotentHint`, and is only in MCP.

The first run of a topic that starts with STALL or STREAM never ends. With STREAM, it begins its
reply first. A topic that starts with HOLD runs until the ledger says that it is "released".
"""

import asyncio
import os
import re
import warnings
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from support.binary import EXAMPLES

HOLD, STALL, STREAM = "hold", "stall", "stream"
A2A_PATHS = {"JSONRPC": "/rpc", "HTTP+JSON": "/rest"}


@dataclass(frozen=True)
class Ledger:
    """What an agent's replicas have done, in a file that they share and that outlives them."""

    file: Path

    def add(self, event: str, subject: str, detail: str) -> None:
        with self.file.open("a") as ledger:
            ledger.write(f"{event}\t{subject}\t{detail}\n")

    def details(self, event: str, subject: str) -> list[str]:
        start = f"{event}\t{subject}\t"
        lines = self.file.read_text().split("\n")[:-1]
        return [line.removeprefix(start) for line in lines if line.startswith(start)]

    def runs(self, topic: str) -> list[str]:
        """The address of each run."""
        return self.details("ran", topic)

    def drafts(self) -> list[str]:
        """The topic of each run of `draft` that was meant to end."""
        return re.findall(r"(?m)^ran\t(draft-\d+)\t", self.file.read_text())


@dataclass(frozen=True)
class Replica:
    host: str
    address: str
    ledger: Ledger

    async def run(self, topic: str, begin: Callable[[], Awaitable[None]] | None = None) -> str:
        is_first = not self.ledger.runs(topic)
        self.ledger.add("ran", topic, self.address)
        if begin and topic.startswith(STREAM):
            await begin()
        if is_first and topic.startswith((STALL, STREAM)):
            await asyncio.Event().wait()
        while topic.startswith(HOLD) and not self.ledger.details("released", topic):
            await asyncio.sleep(0.01)
        return f"{topic} ran at {self.address}"

    def observe(self, app: ASGIApp) -> ASGIApp:
        """Notes how each request was sent, and when a reply has begun. It changes nothing."""

        async def observed(scope: Scope, receive: Receive, send: Send) -> None:
            async def send_and_note(message: Message) -> None:
                await send(message)
                topic = re.search(rf"{STREAM}-\d+", message.get("body", b"").decode())
                if topic:
                    self.ledger.add("began", topic[0], self.address)

            headers = Headers(raw=scope.get("headers", []))
            for credential in headers.getlist("authorization") + headers.getlist("locus-token"):
                self.ledger.add("authorized", self.address, credential)
            if scope.get("method") == "GET" and "mcp-session-id" in headers:
                self.ledger.add("listened", self.address, "")
            if scope.get("method") == "POST":
                session = "session" if "mcp-session-id" in headers else None
                words = (scope["path"], headers.get("mcp-protocol-version"), session)
                self.ledger.add("received", self.address, " ".join(filter(None, words)))
            await app(scope, receive, send_and_note)

        return observed


async def speak(context: Any, topic: str) -> None:  # noqa: ANN401 - either package's `Context`
    """Some clients ask for progress, and the others are sent the log."""
    await context.report_progress(0, message=topic)
    with warnings.catch_warnings(action="ignore"):
        await context.warning(topic)


def mcp_app(replica: Replica, *, stateless: bool = False) -> Starlette:
    """Speaks revision 2026-07-28, and the earlier ones with sessions unless it is `stateless`."""
    from mcp.server.mcpserver import Context, MCPServer
    from mcp.types import ToolAnnotations

    async def tool(topic: str, context: Context[Any, Any]) -> str:
        return await replica.run(topic, lambda: speak(context, topic))

    server = MCPServer("drafts", log_level="WARNING")
    server.add_tool(tool, "draft")
    server.add_tool(tool, "look_up", annotations=ToolAnnotations(read_only_hint=True))
    server.add_tool(tool, "file", annotations=ToolAnnotations(idempotent_hint=True))
    return server.streamable_http_app(stateless_http=stateless, host=replica.address)


def legacy_mcp_app(replica: Replica) -> Starlette:
    """Turns revision 2026-07-28 away as an older server would, so every client has a session."""

    def only_legacy(app: ASGIApp) -> ASGIApp:
        async def filtered(scope: Scope, receive: Receive, send: Send) -> None:
            is_modern = (b"mcp-protocol-version", b"2026-07-28") in scope.get("headers", [])
            await (Response(status_code=400) if is_modern else app)(scope, receive, send)

        return filtered

    app = mcp_app(replica)
    app.add_middleware(only_legacy)
    return app


def fastmcp_app(replica: Replica, *, resumable: bool = False) -> Starlette:
    """The events of a `resumable` server have ids, so a client tries to resume a cut stream."""
    from fastmcp import Context, FastMCP
    from fastmcp.server.event_store import EventStore

    async def tool(topic: str, context: Context) -> str:
        return await replica.run(topic, lambda: speak(context, topic))

    server = FastMCP("drafts")
    server.tool(tool, name="draft")
    server.tool(tool, name="look_up", annotations={"readOnlyHint": True})
    server.tool(tool, name="file", annotations={"idempotentHint": True})
    return server.http_app(event_store=EventStore() if resumable else None)


def a2a_card(hosts: list[str]) -> dict[str, Any]:
    return {
        "name": "drafts",
        "description": "Writes drafts",
        "version": "1.0.0",
        "supportedInterfaces": [
            {"url": f"https://{host}{path}", "protocolBinding": binding, "protocolVersion": "1.0"}
            for binding, path in A2A_PATHS.items()
            for host in hosts
        ],
        "capabilities": {"streaming": True},
        "defaultInputModes": ["text/plain"],
        "defaultOutputModes": ["text/plain"],
        "skills": [{"id": "draft", "name": "Draft", "description": "Writes one", "tags": ["text"]}],
    }


def a2a_app(replica: Replica) -> Starlette:
    """Each message starts a task, which only this replica knows."""
    from a2a.client.card_resolver import parse_agent_card
    from a2a.helpers import new_task_from_user_message, new_text_part
    from a2a.server.agent_execution import AgentExecutor, RequestContext
    from a2a.server.context import ServerCallContext
    from a2a.server.events import EventQueue
    from a2a.server.request_handlers import DefaultRequestHandler
    from a2a.server.routes import (
        create_agent_card_routes,
        create_jsonrpc_routes,
        create_rest_routes,
    )
    from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
    from a2a.types import ListTasksRequest, ListTasksResponse, Task

    class Drafter(AgentExecutor):
        async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
            assert context.message
            task = new_task_from_user_message(context.message)
            text = await replica.run(
                context.get_user_input(), lambda: event_queue.enqueue_event(task)
            )
            await event_queue.enqueue_event(task)
            updater = TaskUpdater(event_queue, task.id, task.context_id)
            await updater.add_artifact([new_text_part(text)])
            await updater.complete()

        async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
            raise NotImplementedError

    class Tasks(InMemoryTaskStore):
        async def list(
            self, params: ListTasksRequest, context: ServerCallContext
        ) -> ListTasksResponse:
            return ListTasksResponse(tasks=[Task(id=await replica.run(params.context_id))])

    card = parse_agent_card(a2a_card([replica.host]))
    handler = DefaultRequestHandler(Drafter(), Tasks(), card)
    return Starlette(
        routes=[
            *create_agent_card_routes(card),
            *create_jsonrpc_routes(handler, A2A_PATHS["JSONRPC"]),
            *create_rest_routes(handler, path_prefix=A2A_PATHS["HTTP+JSON"]),
        ]
    )


def fastapi_app(replica: Replica) -> Starlette:
    from fastapi import FastAPI
    from fastapi.responses import StreamingResponse

    app = FastAPI(title="drafts")

    @app.post("/draft", operation_id="draft")
    async def draft(order: dict[str, str]) -> str:
        return await replica.run(order["topic"])

    @app.get("/look_up", operation_id="look_up")
    async def look_up(topic: str) -> str:
        return await replica.run(topic)

    @app.get("/follow", operation_id="follow")
    async def follow(topic: str) -> StreamingResponse:
        async def lines() -> AsyncIterator[str]:
            running = asyncio.create_task(replica.run(topic))
            await asyncio.sleep(0)
            yield f"{topic}\n"
            yield await running

        return StreamingResponse(lines())

    return app


APPS: dict[str, Callable[[Replica], Starlette]] = {
    "mcp": mcp_app,
    "mcp-legacy": legacy_mcp_app,
    "mcp-stateless": lambda replica: mcp_app(replica, stateless=True),
    "fastmcp": fastmcp_app,
    "fastmcp-resumable": lambda replica: fastmcp_app(replica, resumable=True),
    "a2a": a2a_app,
    "fastapi": fastapi_app,
}


def serve(kind: str, replica: Replica, testbed: Path) -> None:
    if kind.startswith("rmcp"):
        server = EXAMPLES / "rmcp_server"
        os.execl(server, server, kind, replica.address, replica.ledger.file, testbed)
    uvicorn.run(
        replica.observe(APPS[kind](replica)),
        host=replica.address,
        port=443,
        ssl_certfile=testbed / "site.pem",
        ssl_keyfile=testbed / "site.key",
        # Only an outage closes a connection, so that a slow test meets no race with an idle timer.
        timeout_keep_alive=3600,
        log_level="warning",
    )
