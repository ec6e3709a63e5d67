"""Finding and calling tools on servers that are built with the usual SDKs."""

import asyncio
import json
import socket
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from mcp.types import TextContent

import agent_locus
from support.binary import FAILURE, NO_MATCH, Json, Locus
from support.official_server import serving
from support.tool_servers import RENDER

REQUEST = "Who can convert an invoice to PDF?"
A2A = ["a2a-1.0", "a2a-0.3", "a2a-1.0-rest", "a2a-0.3-rest"]
KINDS = ["mcp", "fastmcp", "fastapi", *A2A]


@dataclass(frozen=True)
class Office:
    """A server of `support.tool_servers`, and the file that configures it as `office`."""

    kind: str
    origin: str
    config: Path

    @classmethod
    def at_free_port(cls, kind: str, folder: Path) -> "Office":
        with socket.create_server(("127.0.0.1", 0)) as free:
            origin = "http://{}:{}".format(*free.getsockname())
        agent: Json
        if kind in A2A:
            agent = {"agent_card": f"{origin}/.well-known/agent-card.json"}
        elif kind == "fastapi":
            agent = {"agent_card": f"{origin}/openapi.json", "protocol": "openapi"}
        else:
            agent = {"endpoints": [f"{origin}/office"], "protocol": "mcp"}
        config = folder / "locus.json"
        config.write_text(json.dumps({"agents": [{"agent_id": "office"} | agent]}))
        return cls(kind, origin, config)

    def running(self) -> AbstractContextManager[None]:
        return serving(f"office-{self.kind}", f"{self.origin}/office", "127.0.0.1")

    def arguments(self, invoice: object, copies: int = 1) -> Json:
        if self.kind in A2A:
            return {"message": invoice, "data": {"copies": copies}}
        return {"invoice": invoice, "copies": copies}

    def command(self, locus: Locus) -> Locus:
        return locus.with_settings(LOCUS_CONFIG=str(self.config))


@pytest.fixture(scope="module", params=KINDS)
def office(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Office]:
    office = Office.at_free_port(request.param, tmp_path_factory.mktemp("office"))
    with office.running():
        yield office


def test_the_command_finds_a_tool_and_calls_it(office: Office, offline: Locus) -> None:
    locus = office.command(offline)
    best = locus.answer("search", "--tools", REQUEST)["tools"][0]
    assert (best["name"], best["description"], best["relevant"]) == ("render", RENDER, True)
    assert set(office.arguments("")) <= set(best["input_schema"]["properties"])

    call = ["call", best["agent"], best["name"]]
    assert "2 of a b.pdf" in locus.run(*call, json.dumps(office.arguments("a b", 2))).stdout
    assert locus.answer(*call, json.dumps(office.arguments("lost")), status=NO_MATCH)["is_error"]
    refused = locus.run(*call, json.dumps(office.arguments(7)), status=FAILURE)
    assert next(iter(office.arguments(7))) in refused.stderr


def test_python_finds_a_tool_and_calls_it(office: Office) -> None:
    with agent_locus.Locus(config=office.config) as locus:
        best = locus.search_tools(REQUEST)[0]
        assert (best.name, best.tool.description) == ("render", RENDER)
        assert "3 of 42.pdf" in locus.call(best, office.arguments("42", 3)).text
        assert locus.call("render", office.arguments("lost")).is_error
        with pytest.raises(agent_locus.InvalidArgumentsError) as refused:
            locus.call(best, office.arguments(7))
        assert refused.value.field == next(iter(office.arguments(7)))
        with pytest.raises(agent_locus.UnknownToolError, match=r"it has .*render"):
            locus.call("shred", agent="office")


def test_the_official_mcp_client_finds_a_tool_and_calls_it(office: Office, offline: Locus) -> None:
    locus = office.command(offline)
    command = StdioServerParameters(command=str(locus.program), args=["mcp"], env=locus.environment)

    async def text_of(client: Client, tool: str, arguments: Json) -> str:
        block = (await client.call_tool(tool, arguments)).content[0]
        assert isinstance(block, TextContent)
        return block.text

    async def find_and_call() -> str:
        async with Client(command) as client:
            found = await text_of(client, "search_tools", {"query": REQUEST, "limit": 1})
            (best,) = json.loads(found)["tools"]
            call = {"agent": best["agent"], "tool": best["name"]}
            return await text_of(client, "call_tool", call | {"arguments": office.arguments("7")})

    assert "1 of 7.pdf" in asyncio.run(find_and_call())


@pytest.mark.parametrize("kind", ["mcp", "fastmcp", "fastapi", "a2a-1.0"])
def test_tools_outlast_their_server_and_a_call_outlasts_its_restart(
    kind: str, tmp_path: Path
) -> None:
    office = Office.at_free_port(kind, tmp_path)
    store = tmp_path / "store"
    with office.running(), agent_locus.Locus(config=office.config, store=store) as locus:
        assert locus.search_tools(REQUEST)[0].name == "render"

    with agent_locus.Locus(config=office.config, store=store, retries=0) as locus:
        best = locus.search_tools(REQUEST)[0]
        assert (best.name, best.tool.description) == ("render", RENDER)
        with pytest.raises(agent_locus.ToolCallError) as failed:
            locus.call(best, office.arguments("1"))
        assert failed.value.not_sent

    with agent_locus.Locus(config=office.config, store=store) as locus:
        for invoice in ("2", "3"):
            with office.running():
                assert f"{invoice}.pdf" in locus.call("render", office.arguments(invoice)).text


@pytest.mark.parametrize("kind", A2A)
def test_a_task_that_needs_input_is_taken_up_again(kind: str, tmp_path: Path) -> None:
    office = Office.at_free_port(kind, tmp_path)
    with office.running(), agent_locus.Locus(config=office.config) as locus:
        asked = locus.call("render", {"message": "unclear"})
        assert asked.is_error
        assert "which?" in asked.text
        task = asked.structured_content
        reply = {"message": "9", "task_id": task["id"], "context_id": task["contextId"]}
        done = locus.call("render", reply)
        assert (done.text, done.structured_content["id"]) == ("1 of 9.pdf", task["id"])


def test_each_argument_reaches_its_place_in_a_fastapi_request(tmp_path: Path) -> None:
    office = Office.at_free_port("fastapi", tmp_path)
    name, fonts = "a4 & more?#é", ["Gill Sans", "a,b&c=d"]
    with office.running(), agent_locus.Locus(config=office.config) as locus:
        arguments = {"name": name, "fonts": fonts, "x-request-id": "r1", "top": 5, "left": None}
        seen = locus.call("save_layout", arguments).structured_content
    assert seen == {"name": name, "fonts": fonts, "id": "r1", "margins": {"top": 5, "left": None}}
