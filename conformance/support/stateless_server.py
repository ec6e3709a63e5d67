"""An MCP server on the Python SDK, with what a proxy could break in revision 2026-07-28.

Usage: python -m support.stateless_server
It prints its URL. The official suite's scenarios ask for these tools by name.
"""

import socket
from typing import Annotated, Any

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from pydantic import Field

server = MCPServer("stateless", log_level="CRITICAL")


@server.tool()
def test_simple_text() -> str:
    """Answers at once."""
    return "Some text"


@server.tool()
async def test_tool_with_progress(context: Context[Any, Any]) -> str:
    """Streams its reply."""
    for percent in (0, 50, 100):
        await context.report_progress(percent, 100)
    return "Done"


@server.tool()
def locate(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    """Needs its argument in a header too."""
    return region


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
