"""One job, `render`, as an MCP tool, an A2A skill and an OpenAPI operation, on the usual SDKs."""

import asyncio
from typing import Annotated
from urllib.parse import urlsplit

from starlette.applications import Starlette

RENDER = "Convert an invoice, quote or receipt to a PDF file"
EXCHANGE = "Convert an amount from one currency to another"


def render(invoice: str, copies: int = 1) -> str:
    if invoice == "lost":
        raise LookupError("there is no such invoice")
    return f"{copies} of {invoice}.pdf"


def exchange(amount: float) -> float:
    return 2 * amount


def mcp_app(url: str, address: str) -> Starlette:
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("office")
    server.tool(description=RENDER)(render)
    server.tool(description=EXCHANGE)(exchange)
    return server.streamable_http_app(streamable_http_path=urlsplit(url).path, host=address)


def fastmcp_app(url: str, _address: str) -> Starlette:
    from fastmcp import FastMCP

    server = FastMCP("office")
    server.tool(description=RENDER)(render)
    server.tool(description=EXCHANGE)(exchange)
    return server.http_app(path=urlsplit(url).path)


def fastapi_app(_url: str, _address: str) -> Starlette:
    from fastapi import Body, FastAPI, Header, HTTPException, Query
    from pydantic import BaseModel

    class Margins(BaseModel):
        top: int
        left: int | None = None

    app = FastAPI(title="office")

    @app.post("/invoices/{invoice}/pdf", operation_id="render", summary=RENDER)
    def render_invoice(invoice: str, copies: Annotated[int, Body(embed=True)] = 1) -> str:
        try:
            return render(invoice, copies)
        except LookupError as error:
            raise HTTPException(404, str(error)) from error

    app.get("/exchange", operation_id="exchange", summary=EXCHANGE)(exchange)

    @app.put("/layouts/{name}", operation_id="save_layout")
    def save_layout(
        name: str,
        fonts: Annotated[list[str], Query()],
        x_request_id: Annotated[str, Header()],
        margins: Margins,
    ) -> dict[str, object]:
        return {"name": name, "fonts": fonts, "id": x_request_id, "margins": margins}

    return app


def a2a_app(url: str, _address: str, *, version: str, binding: str) -> Starlette:
    """Each reply comes before its task has ended."""
    from a2a.helpers import get_data_parts, new_task_from_user_message, new_text_part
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
    from a2a.types import (
        AgentCapabilities,
        AgentCard,
        AgentInterface,
        AgentSkill,
        Message,
        SendMessageRequest,
        Task,
    )

    class Renderer(AgentExecutor):
        async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
            assert context.message
            task = context.current_task or new_task_from_user_message(context.message)
            if not context.current_task:
                await event_queue.enqueue_event(task)
            updater = TaskUpdater(event_queue, task.id, task.context_id)
            await updater.start_work()
            await asyncio.sleep(0.1)
            invoice = context.get_user_input()
            copies = sum(int(data["copies"]) for data in get_data_parts(context.message.parts))
            if invoice == "unclear":
                await updater.requires_input(updater.new_agent_message([new_text_part("which?")]))
                return
            try:
                await updater.add_artifact([new_text_part(render(invoice, copies or 1))])
            except LookupError as error:
                await updater.failed(updater.new_agent_message([new_text_part(str(error))]))
            else:
                await updater.complete()

        async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
            raise NotImplementedError

    class Handler(DefaultRequestHandler):
        async def on_message_send(
            self, params: SendMessageRequest, context: ServerCallContext
        ) -> Message | Task:
            params.configuration.return_immediately = not params.message.task_id
            reply: Message | Task = await super().on_message_send(params, context)
            return reply

    card = AgentCard(
        name="office",
        description="Does the paperwork",
        version="1.0.0",
        supported_interfaces=[
            AgentInterface(url=url, protocol_binding=binding, protocol_version=version)
        ],
        capabilities=AgentCapabilities(),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[
            AgentSkill(id="render", name="Render", description=RENDER, tags=["files"]),
            AgentSkill(id="exchange", name="Exchange", description=EXCHANGE, tags=["money"]),
        ],
    )
    handler = Handler(Renderer(), InMemoryTaskStore(), card)
    path, is_old = urlsplit(url).path, version == "0.3"
    calls = (
        create_jsonrpc_routes(handler, path, enable_v0_3_compat=is_old)
        if binding == "JSONRPC"
        else create_rest_routes(handler, enable_v0_3_compat=is_old, path_prefix=path)
    )
    return Starlette(routes=[*create_agent_card_routes(card), *calls])
