"""nDCG@5 beside FastMCP's BM25, and the floor on relevance. Usage: ranking ORIGIN"""

import asyncio
import json
import math
import sys
import tempfile
from collections.abc import Callable
from statistics import mean

from fastmcp import Client, FastMCP
from fastmcp.server.transforms.search import BM25SearchTransform

from agent_locus import Locus, NoMatchError, Query
from tools.fixtures import descriptions, mcp_server, requests

SETS = ("single", "multi")


def ndcg(found: list[str], right: list[str]) -> float:
    gain = sum(1 / math.log2(rank + 2) for rank, name in enumerate(found[:5]) if name in right)
    return gain / sum(1 / math.log2(rank + 2) for rank in range(len(right)))


def scores(search: Callable[[str], list[str]]) -> dict[str, float]:
    return {it: mean(ndcg(search(text), right) for text, right in requests(it)) for it in SETS}


def ours(origin: str, *, semantic: bool) -> dict[str, float]:
    with Locus(agents=[mcp_server(origin, "all", descriptions())], semantic=semantic) as locus:

        def search(text: str) -> list[str]:
            found = locus.search_tools(text, limit=5, deadline=600)
            assert found.conclusive, found.problems
            return [hit.name for hit in found]

        return scores(search)


async def fastmcp() -> dict[str, float]:
    server = FastMCP("all", transforms=[BM25SearchTransform(max_results=5)])
    for name, description in descriptions().items():
        server.tool(name=name, description=description)(lambda: None)
    found = {}
    async with Client(server) as client:
        for text in {text for name in SETS for text, _ in requests(name)}:
            result = await client.call_tool("search_tools", {"query": text})
            found[text] = [tool["name"] for tool in result.data or []]
    return scores(found.__getitem__)


def resolved(locus: Locus, text: str) -> str | None:
    try:
        return locus.resolve(Query.anywhere(text=text, deadline=600)).url
    except NoMatchError:
        return None


def floor(origin: str, store: str, *, semantic: bool) -> dict[str, float]:
    """Each tool has a server of its own, which is left out for its own requests."""
    agents = {
        name: mcp_server(origin, f"s{number}", {name: description})
        for number, (name, description) in enumerate(descriptions().items())
    }
    single = requests("single")
    kept, refused = [], []
    with Locus(agents=[*agents.values()], store=store, semantic=semantic) as locus:
        for text, right in single:
            if [hit.name for hit in locus.search_tools(text, limit=1, deadline=600)] == right:
                kept.append([resolved(locus, text)] == agents[right[0]].endpoints)
    for tool in {right[0] for _, right in single}:
        others = [agent for name, agent in agents.items() if name != tool]
        with Locus(agents=others, store=store, semantic=semantic) as locus:
            refused += [resolved(locus, text) is None for text, right in single if right == [tool]]
    return {"kept": mean(kept), "refused": mean(refused)}


if __name__ == "__main__":
    figures = {"fastmcp": asyncio.run(fastmcp())}
    for way, semantic in (("words", False), ("semantic", True)):
        with tempfile.TemporaryDirectory() as store:
            figures[way] = ours(sys.argv[1], semantic=semantic)
            figures[way] |= floor(sys.argv[1], store, semantic=semantic)
    print(json.dumps(figures))
