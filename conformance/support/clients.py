"""Each kind of client: a recipe from the manual, and the server that it is tried against."""

import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from support.binary import EXAMPLES
from support.deployment import Deployment
from support.recipes import RECIPES, Process, Recipe
from support.replica import Replica

TOPICS = itertools.count(1)


@dataclass(frozen=True)
class Kind:
    recipe: Recipe
    server: str
    # How the server sees a call: its path, and for MCP its revision and whether it has a session.
    request: str
    # The code for each call that is not the recipe's own with another tool's name.
    calls: dict[str, str] = field(default_factory=dict)
    # A pattern for the error of a call whose replica dies, if that does not name the replica.
    failure: str | None = None

    def edit(self, old: str, new: str) -> Self:
        return replace(self, recipe=self.recipe.edit(old, new))

    def code(self, tool: str, topic: str) -> str:
        code = self.calls.get(tool) or self.recipe.call.replace('"draft"', f'"{tool}"')
        return code.replace('"tides"', f'"{topic}"')


class RmcpClient(Recipe):
    """The program rmcp/client.rs. `setup` is its argument, and `body` is one of its orders."""

    @property
    def command(self) -> list[str | Path]:
        return [EXAMPLES / "rmcp_client", self.setup]


def following(call: str) -> dict[str, str]:
    """`follow` is a call that is safe to repeat, and whose reply is streamed."""
    return {"follow": f"result = await {call}"}


def with_handshake(recipe: Recipe) -> Recipe:
    """The SDK and FastMCP prefer revision 2026-07-28, which has no sessions."""
    return recipe.edit(") as client:", ', mode="legacy") as client:')


LOOK_UP = '"look_up", {"topic": "tides"}'
PROGRESS = '{"progressToken": 1}'
MCP_CALLS = following(f"client.call_tool({LOOK_UP}, meta={PROGRESS})")
FASTMCP_CALLS = following(f"client.call_tool({LOOK_UP})")
OPENAI_CALLS = following(f"server.call_tool({LOOK_UP}, meta={PROGRESS})")
PYDANTIC_CALLS = following(f"toolset.direct_call_tool({LOOK_UP})")
LANGCHAIN_CALLS = following('tools["look_up"].ainvoke({"topic": "tides"})')
A2A_CALLS = {
    "look_up": 'result = await agent.list_tasks(types.ListTasksRequest(context_id="tides"))',
    "follow": RECIPES["A2A SDK"].call,
}
OPENAPI_CALLS = {
    tool: f'result = await api.get("/{tool}", params={{"topic": "tides"}})'
    for tool in ("look_up", "follow")
}

MODERN, SESSION, STATELESS = "/mcp 2026-07-28", "/mcp 2025-11-25 session", "/mcp 2025-11-25"
A2A_REST = (
    RECIPES["A2A SDK"]
    .edit("ClientConfig(", 'ClientConfig(supported_protocol_bindings=["HTTP+JSON"], ')
    .edit("httpx2", "httpx")
)
RMCP = RmcpClient("discover", '["draft", "tides"]')
RMCP_WITH_HANDSHAKE = RMCP.edit("discover", "initialize")
RMCP_CALLS = {"follow": '["look_up", "tides"]'}

KINDS = {
    "mcp": Kind(RECIPES["MCP SDK"], "mcp", MODERN, MCP_CALLS),
    "mcp-session": Kind(with_handshake(RECIPES["MCP SDK"]), "mcp", SESSION, MCP_CALLS),
    "mcp-stateless": Kind(
        with_handshake(RECIPES["MCP SDK"]), "mcp-stateless", STATELESS, MCP_CALLS
    ),
    "fastmcp": Kind(RECIPES["FastMCP"], "fastmcp", MODERN, FASTMCP_CALLS),
    "openai-agents": Kind(RECIPES["OpenAI Agents"], "mcp", MODERN, OPENAI_CALLS),
    "pydantic-ai": Kind(RECIPES["Pydantic AI"], "fastmcp", MODERN, PYDANTIC_CALLS),
    "langchain": Kind(RECIPES["LangChain"], "mcp", SESSION, LANGCHAIN_CALLS),
    "langchain-session": Kind(RECIPES["LangChain 2"], "fastmcp", SESSION, LANGCHAIN_CALLS),
    "rmcp": Kind(RMCP, "rmcp", MODERN, RMCP_CALLS),
    "rmcp-session": Kind(RMCP_WITH_HANDSHAKE, "rmcp", SESSION, RMCP_CALLS),
    "rmcp-stateless": Kind(RMCP_WITH_HANDSHAKE, "rmcp-stateless", STATELESS, RMCP_CALLS),
    "rmcp-to-mcp": Kind(RMCP, "mcp", MODERN, RMCP_CALLS),
    "rmcp-to-mcp-session": Kind(RMCP_WITH_HANDSHAKE, "mcp", SESSION, RMCP_CALLS),
    "mcp-to-rmcp-session": Kind(with_handshake(RECIPES["MCP SDK"]), "rmcp", SESSION, MCP_CALLS),
    "a2a-jsonrpc": Kind(RECIPES["A2A SDK"], "a2a", "/rpc", A2A_CALLS),
    "a2a-rest": Kind(A2A_REST, "a2a", "/rest/message:stream", A2A_CALLS),
    "openapi": Kind(RECIPES["OpenAPI"], "fastapi", "/draft", OPENAPI_CALLS),
}


@dataclass
class Client:
    """An open client, which makes one call at a time."""

    kind: Kind
    process: Process
    # Below the recipes' own timeouts, so that a call which only they would end counts as hung.
    seconds: float = 45

    def begin(self, tool: str, prefix: str = "") -> str:
        """Gives the call's topic, which no other call has."""
        topic = f"{prefix or tool}-{next(TOPICS)}"
        self.process.send(self.kind.code(tool, topic), self.seconds)
        return topic

    def end(self, topic: str) -> str:
        """Gives the address of the replica that answered."""
        result = self.process.result()
        answer = re.search(rf"{topic} ran at ([\d.]+)", result)
        assert answer, result
        return answer[1]

    def call(self, tool: str) -> str:
        return self.end(self.begin(tool))

    def run(self, code: str) -> str:
        self.process.send(code, self.seconds)
        return self.process.result()


@contextmanager
def connected(kind: Kind, home: Path) -> Iterator[Client]:
    with Process(kind.recipe.taking_orders(), home) as process:
        assert process.result() == "ready"
        yield Client(kind, process)


def draft(client: Client, agent: Deployment) -> Replica:
    """Makes a call that acts, and gives the one replica that ran it."""
    topic = client.begin("draft")
    address = client.end(topic)
    assert agent.ledger.runs(topic) == [address]
    return agent.at(address)


def settle(client: Client, agent: Deployment, replicas: int) -> Replica:
    """Moves the agent to that many new replicas, and gives the one that the client then uses."""
    agent.move(replicas)
    return draft(client, agent)
