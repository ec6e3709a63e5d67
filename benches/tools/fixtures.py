"""The public tool-search data, and agents on `server.js`."""

import json
import os
import statistics
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from urllib.request import Request, urlopen

from agent_locus import ConfiguredAgent

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("AGENT_LOCUS_SHARED", ROOT.parent / "shared"), "vectors/tool-search")


def descriptions() -> dict[str, str]:
    by_name: dict[str, str] = json.loads((DATA / "tools.json").read_bytes())
    return by_name


def requests(name: str) -> list[tuple[str, list[str]]]:
    """Each request's text, and the tools that serve it."""
    rows = map(json.loads, (DATA / f"{name}.jsonl").read_bytes().splitlines())
    return [(row["text"], row["tools"]) for row in rows]


def publish(origin: str, name: str, document: bytes) -> str:
    url = f"{origin}/files/{name}"
    urlopen(Request(url, document, method="PUT")).close()
    return url


def mcp_server(
    origin: str, name: str, tools: Mapping[str, str], schema: object = None
) -> ConfiguredAgent:
    listed = [
        {"name": tool, "description": description, "inputSchema": schema or {"type": "object"}}
        for tool, description in tools.items()
    ]
    publish(origin, name, json.dumps(listed).encode())
    return ConfiguredAgent(name, protocol="mcp", endpoints=[f"{origin}/mcp/{name}"])


def millis(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000


def spread(times: Iterable[float]) -> dict[str, float]:
    kept = list(times)
    return {"median_ms": statistics.median(kept), "p99_ms": statistics.quantiles(kept, n=100)[-1]}
