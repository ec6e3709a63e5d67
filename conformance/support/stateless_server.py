"""An MCP server on the Python SDK, for revision 2026-07-28.

Usage: python -m support.stateless_server
It prints its URL. The official suite's scenarios ask for all of these by name.
"""

import socket
from collections.abc import Callable
from typing import Annotated, Any

import uvicorn
from mcp import MCPError, types
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.prompts.base import UserMessage
from pydantic import Field

Call = Context[Any, Any]

server = MCPServer("stateless", version="1.0.0", log_level="CRITICAL")

# No scenario decodes its media.
TEXT = types.TextContent(text="Some text")
IMAGE = types.ImageContent(data="AA==", mime_type="image/png")
AUDIO = types.AudioContent(data="AA==", mime_type="audio/wav")
EMBEDDED = types.EmbeddedResource(
    resource=types.TextResourceContents(uri="test://embedded", mime_type="text/plain", text="Text")
)

FORM = types.ElicitRequest(
    params=types.ElicitRequestFormParams(
        message="Who is asking?",
        requested_schema={"type": "object", "properties": {"name": {"type": "string"}}},
    )
)
SAMPLING = types.CreateMessageRequest(
    params=types.CreateMessageRequestParams(
        messages=[types.SamplingMessage(role="user", content=TEXT)], max_tokens=10
    )
)
ROOTS = types.ListRootsRequest()


def returning(*content: types.ContentBlock) -> Callable[[], types.CallToolResult]:
    return lambda: types.CallToolResult(content=list(content))


def asking(*rounds: types.InputRequests) -> Callable[[Call], str | types.InputRequiredResult]:
    """Goes on to the next round once the client has answered all of this one."""

    def ask(call: Call) -> str | types.InputRequiredResult:
        number = int(call.request_state or 0)
        number += rounds[number].keys() <= (call.input_responses or {}).keys()
        if number == len(rounds):
            return f"state-ok: {call.input_responses}"
        return types.InputRequiredResult(input_requests=rounds[number], request_state=str(number))

    return ask


CONTENTS: dict[str, list[types.ContentBlock]] = {
    "simple_text": [TEXT],
    "image_content": [IMAGE],
    "audio_content": [AUDIO],
    "embedded_resource": [EMBEDDED],
    "multiple_content_types": [TEXT, IMAGE, EMBEDDED],
}
QUESTIONS: dict[str, list[types.InputRequests]] = {
    "elicitation": [{"user_name": FORM}],
    "sampling": [{"capital_question": SAMPLING}],
    "list_roots": [{"client_roots": ROOTS}],
    "request_state": [{"confirm": FORM}],
    "tampered_state": [{"confirm": FORM}],
    "multiple_inputs": [{"user_name": FORM, "greeting": SAMPLING, "client_roots": ROOTS}],
    "multi_round": [{"step1": FORM}, {"step2": FORM}],
    "capabilities": [{"greeting": SAMPLING}],
}
for name, content in CONTENTS.items():
    server.add_tool(returning(*content), f"test_{name}", description=name)
for name, rounds in QUESTIONS.items():
    server.add_tool(asking(*rounds), f"test_input_required_result_{name}", description=name)
server.prompt("test_input_required_result_prompt", description="Asks first")(
    asking({"user_context": FORM})
)


@server.tool()
async def test_tool_with_progress(call: Call) -> str:
    """Streams its reply."""
    for percent in (0, 50, 100):
        await call.report_progress(percent, 100)
    return "Done"


@server.tool()
def locate(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    """Needs its argument in a header too."""
    return region


@server.tool()
def test_missing_capability() -> str:
    """Is refused with a 400, whose body a proxy has to pass on."""
    needs: dict[str, object] = {"requiredCapabilities": {"sampling": {}}}
    raise MCPError(types.MISSING_REQUIRED_CLIENT_CAPABILITY, "It needs sampling", needs)


@server.tool()
async def test_trigger_tool_change(call: Call) -> None:
    """Tells the subscribers."""
    await call.notify_tools_changed()


@server.tool()
async def test_trigger_prompt_change(call: Call) -> None:
    """Tells the subscribers."""
    await call.notify_prompts_changed()


@server.prompt()
def test_simple_prompt() -> str:
    """Has only text."""
    return TEXT.text


@server.prompt()
def test_prompt_with_arguments(arg1: str, arg2: str) -> str:
    """Quotes its arguments."""
    return f"{arg1} and {arg2}"


@server.prompt()
def test_prompt_with_image() -> list[UserMessage]:
    """Has an image."""
    return [UserMessage(IMAGE)]


@server.prompt()
def test_prompt_with_embedded_resource(resourceUri: str) -> list[UserMessage]:  # noqa: N803
    """Has a resource."""
    return [UserMessage(EMBEDDED), UserMessage(resourceUri)]


@server.resource("test://static-text", mime_type="text/plain")
def text() -> str:
    """Text."""
    return TEXT.text


@server.resource("test://static-binary", mime_type="image/png")
def binary() -> bytes:
    """Bytes."""
    return b"media"


@server.resource("test://template/{number}/data", mime_type="text/plain")
def item(number: str) -> str:
    """Quotes its parameter."""
    return f"Item {number}"


async def complete(*_: object) -> types.Completion:
    return types.Completion(values=["tides"])


if __name__ == "__main__":
    server.completion()(complete)  # type: ignore[no-untyped-call]
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
