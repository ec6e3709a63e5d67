"""The clients of docs/serve-clients.md, which know only a URL of `locus serve`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Self

from support.binary import Locus
from support.clients import KINDS, MODERN, SESSION, Kind
from support.deployment import ALLOW
from support.node import NODE, PROJECT
from support.recipes import Recipe
from support.serve import Server
from support.shared import CHECKOUT

ORIGIN = "http://127.0.0.1:7420"
ROUTE = f"{ORIGIN}/agents/example.com,capability=draft"


def examples(heading: str) -> list[str]:
    """The blocks of code between that heading and the next."""
    page = (CHECKOUT / "docs/serve-clients.md").read_text()
    section = re.split(r"\n#+ ", page.split(f"# {heading}\n")[1])[0]
    return re.findall(r"(?s)```\w+\n(.*?)```", section)


def serving(home: Path, *arguments: str | Path, **settings: str) -> Server:
    """At the default address, which is free in the testbed."""
    return Server(Locus(home, {"LOCUS_ALLOW": ALLOW} | settings), *arguments, listen=None)


class TypeScript(Recipe):
    """The paragraph that has the topic "tides" makes the call."""

    @property
    def command(self) -> list[str | Path]:
        node: list[str | Path] = [NODE, "--no-warnings", "--input-type=module-typescript"]
        return ["env", "--chdir", PROJECT, *node, "--eval", self.setup + self.body]

    @property
    def call(self) -> str:
        return next(part for part in self.body.split("\n\n") if '"tides"' in part)

    def redefine(self, name: str, lines: str) -> Self:
        (old,) = re.findall(rf"const {name} = .*\n", self.body)
        return self.edit(old, lines)

    def taking_orders(self) -> Self:
        orders = 'await (await import("./orders.ts")).takeOrders((code) => eval(code));'
        return self.edit(self.call, orders).edit("console.log(JSON.stringify(result));", "")


def without_the_package(kind: Kind) -> Kind:
    (setup,) = examples("Python")
    return replace(kind, recipe=replace(kind.recipe, setup=setup))


MCP_EXAMPLE, REMOTE_CALL = examples("MCP")
MCP_TOKEN, A2A_TOKEN, PYTHON_TOKEN, CURL_WITH_TOKEN, CURL_WITH_TWO_TOKENS = examples("With a token")

TS_MCP = TypeScript("", MCP_EXAMPLE)
TS_MCP_1 = TS_MCP.edit(
    'import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";',
    'import { Client } from "@modelcontextprotocol/sdk/client/index.js";'
    "import { StreamableHTTPClientTransport }"
    ' from "@modelcontextprotocol/sdk/client/streamableHttp.js";',
)
TS_MCP_MODERN = TS_MCP.edit('"1.0.0" }', '"1.0.0" }, { versionNegotiation: { mode: "auto" } }')
TS_MCP_CALLS = {
    "follow": "const result = await client.callTool("
    '{ name: "look_up", arguments: { topic: "tides" }, _meta: { progressToken: 1 } })'
}

TS_A2A = TypeScript("", *examples("A2A"))
TS_A2A_REST = TS_A2A.edit(
    "ClientFactory()", "ClientFactory({ transports: [new a2a.RestTransportFactory()] })"
)
TS_A2A_CALLS = {
    "draft": TS_A2A.call,
    "follow": TS_A2A.call,
    "look_up": 'const result = await agent.listTasks({ contextId: "tides", status: 0 })',
}

CURL = Recipe(
    f"""
import asyncio, json
from subprocess import PIPE, STDOUT

async def curl(path, *options):
    command = ["curl", "--no-progress-meter", "--fail-with-body", *options, "{ROUTE}" + path]
    process = await asyncio.create_subprocess_exec(*command, stdout=PIPE, stderr=STDOUT)
    output, _ = await process.communicate()
    assert process.returncode == 0, output
    return output.decode()
""",
    '\nresult = await curl("/draft", "--json", json.dumps({"topic": "tides"}))\n',
)
CURL_CALLS = {
    tool: f'result = await curl("/{tool}?topic=" + "tides")' for tool in ("look_up", "follow")
}

# Outside MCP, a client reports our status or the cut connection in words of its own.
TS_FAILURE = "502|terminated"
SERVED = {
    "serve-ts-mcp": Kind(TS_MCP, "mcp", SESSION, TS_MCP_CALLS),
    "serve-ts-mcp-modern": Kind(TS_MCP_MODERN, "mcp", MODERN, TS_MCP_CALLS),
    "serve-ts-mcp-1": Kind(TS_MCP_1, "mcp", SESSION, TS_MCP_CALLS),
    "serve-ts-a2a": Kind(TS_A2A, "a2a", "/rpc", TS_A2A_CALLS, TS_FAILURE),
    "serve-ts-a2a-rest": Kind(TS_A2A_REST, "a2a", "/rest/message:stream", TS_A2A_CALLS, TS_FAILURE),
    "serve-mcp": without_the_package(KINDS["mcp"]),
    "serve-mcp-session": without_the_package(KINDS["mcp-session"]),
    "serve-a2a": replace(without_the_package(KINDS["a2a-jsonrpc"]), failure="502|peer closed"),
    "serve-curl": Kind(CURL, "fastapi", "/draft", CURL_CALLS, r"502|curl: \(18\)"),
}


def at_own_tools(name: str) -> Kind:
    """That client at `/mcp`, where it calls the agent by `call_remote_tool`."""
    kind = SERVED[name].edit(f"{ROUTE},transport=mcp", f"{ORIGIN}/mcp")
    return replace(kind.edit(TS_MCP.call, REMOTE_CALL.strip()), calls={})


AT_OWN_TOOLS = {
    "tools-ts": at_own_tools("serve-ts-mcp"),
    "tools-ts-modern": at_own_tools("serve-ts-mcp-modern"),
    "tools-ts-1": at_own_tools("serve-ts-mcp-1"),
}
CLIENTS = SERVED | AT_OWN_TOOLS
