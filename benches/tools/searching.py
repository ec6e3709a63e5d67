"""Searches among many tools, from Python and over MCP. Usage: searching ORIGIN LOCUS COUNT"""

import json
import random
import sys
import tempfile
from functools import partial
from pathlib import Path

from mcp_server import stdio_client

from agent_locus import ConfiguredAgent, Locus
from tools.fixtures import descriptions, mcp_server, millis, requests, spread

TOOLS_PER_SERVER, SEARCHES = 100, 1000


def servers(origin: str, count: int) -> list[ConfiguredAgent]:
    """No two tools are alike. Their words are as frequent as in the real descriptions."""
    choices = random.Random(1).choices
    words = " ".join(descriptions().values()).split()
    names = [word.lower() for word in words if word.isalpha() and len(word) > 3]
    schema = {"type": "object", "properties": {"query": {"type": "string"}}}
    agents = []
    for server in range(count // TOOLS_PER_SERVER):
        tools = {
            "{}_{}_{}".format(*choices(names, k=2), number): " ".join(choices(words, k=18))
            for number in range(TOOLS_PER_SERVER)
        }
        agents.append(mcp_server(origin, f"s{server}", tools, schema))
    return agents


def search(locus: Locus, text: str) -> None:
    found = locus.search_tools(text, limit=5, deadline=3600)
    assert found.conclusive, found.problems


def over_mcp(command: list[str], texts: list[str]) -> dict[str, float]:
    times = []
    with stdio_client(command) as call_tool:
        for text in [texts[0], *texts]:
            elapsed_ms, result = call_tool({"name": "search_tools", "arguments": {"query": text}})
            assert json.loads(result["content"][0]["text"])["conclusive"], result
            times.append(elapsed_ms)
    return spread(times[1:])


def main(origin: str, binary: str, count: int, folder: Path) -> dict[str, object]:
    agents = [
        {"agent_id": it.id, "protocol": "mcp", "endpoints": it.endpoints}
        for it in servers(origin, count)
    ]
    config = folder / "locus.json"
    config.write_text(json.dumps({"store": "store", "agents": agents}))
    texts = random.Random(2).sample([text for text, _ in requests("single")], SEARCHES)
    figures: dict[str, object] = {}
    for way, semantic in (("words", False), ("semantic", True)):
        with Locus(config=config, semantic=semantic) as locus:
            first_ms = millis(partial(search, locus, texts[0]))
            python = spread(millis(partial(search, locus, text)) for text in texts)
        with Locus(config=config, semantic=semantic) as locus:
            restart_ms = millis(partial(search, locus, texts[0]))
        command = [binary, "mcp", "--config", str(config), f"--semantic={semantic}".lower()]
        mcp = over_mcp(command, texts)
        figures[way] = {
            "first_ms": first_ms,
            "restart_ms": restart_ms,
            "python": python,
            "mcp": mcp,
        }
    return figures


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        print(json.dumps(main(sys.argv[1], sys.argv[2], int(sys.argv[3]), Path(temporary))))
