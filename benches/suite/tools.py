"""Finding and calling tools."""

import os
import sys
from collections.abc import Iterator

from suite.harness import (
    ROOT,
    UPSTREAM,
    Figures,
    Row,
    beside,
    duration,
    figures_of,
    job,
    node_server,
    programs,
    python_package,
)

TOOLS = 50_000
WAYS = {"words": "by words", "semantic": "by meaning"}


def run(module: str, *arguments: str) -> Figures:
    with node_server(ROOT / "benches/tools/server.js") as origin, python_package() as within:
        python = [*within, "env", "--chdir", ROOT / "benches", sys.executable]
        return figures_of([*python, "-m", f"tools.{module}", origin, *arguments])


def tool_ranking() -> Iterator[Row]:
    figures = run("ranking")
    for way, requests, goal in (
        ("words", "single", 0.52),
        ("words", "multi", 0.6),
        ("semantic", "single", 0.7),
        ("semantic", "multi", 0.6),
    ):
        ours, theirs = figures[way][requests], figures["fastmcp"][requests]
        tools = "one tool" if requests == "single" else "two tools"
        name = f"Tools {WAYS[way]}: nDCG@5, requests for {tools}"
        peer = f"FastMCP's BM25: {theirs:.3f}"
        yield Row(name, f"{ours:.3f}", peer, goal=f"{goal:.2f}", met=ours >= goal)
    for way, words in WAYS.items():
        kept, refused = figures[way]["kept"], figures[way]["refused"]
        figure = f"Keeps {kept:.1%} of right first hits; refuses {refused:.1%} with no right one"
        row = Row(f"The floor of `resolve` {words}", figure)
        if way == "semantic":
            row.goal, row.met = "80% and 70%", kept >= 0.8 and refused >= 0.7
        yield row


def tool_search() -> Iterator[Row]:
    figures = run("searching", programs()["locus"], str(TOOLS))
    for way, goal in (("words", 2), ("semantic", 15)):
        for front_end, words in (("python", "Python"), ("mcp", "`locus mcp`")):
            times = figures[way][front_end]
            yield Row(
                f"{words}: a search of {TOOLS:,} tools {WAYS[way]}",
                f"{duration(times['median_ms'])}; p99 {duration(times['p99_ms'])}",
                goal=f"Under {goal} ms",
                met=times["p99_ms"] < goal,
            )
    rate = TOOLS / figures["semantic"]["first_ms"] * 1000
    yield Row("Embedding them", f"{rate:,.0f} a second", goal="300 a second", met=rate >= 300)
    restarts = (f"{figures[way]['restart_ms'] / 1000:.1f} s {WAYS[way]}" for way in WAYS)
    yield Row("The first search of them after a restart", "; ".join(restarts))


def tool_calls() -> Iterator[Row]:
    with node_server(UPSTREAM) as origin:
        for callers, load in ((1, "one caller"), (32, "32 callers")):
            times = job("tool-calls", callers, f"{origin}/mcp")
            name = f"Rust: `call` of an MCP tool, {load}"
            yield beside(name, times["routed_ms"], "reqwest", times["bare_ms"])
    figures = run("calling", programs()["locus"])
    for case, name, peer in (
        ("mcp", "Python: `call` of an MCP tool", "httpx2"),
        ("a2a", "Python: `call` of an A2A skill", "httpx2"),
        ("openapi", "Python: `call` of an OpenAPI operation", "httpx2"),
        ("stdio", "`locus mcp`: `call_tool`", "httpx2"),
        ("command", "`locus call`, whole process", "curl"),
    ):
        yield beside(name, figures[case]["ms"], peer, figures[case]["direct_ms"])


def large_api() -> Iterator[Row]:
    figures = run("large_api", programs()["locus"], os.path.realpath(os.environ["GITHUB_OPENAPI"]))
    name = f"GitHub's description, {figures['mb']:.0f} MB and {figures['tools']:,} operations"
    first_ms = figures["first_search_ms"]
    yield beside(f"{name}: the first search", first_ms, "Python's `json.loads`", figures["json_ms"])
    yield Row(
        "The same: a later search; the first call; a later call",
        "; ".join(duration(figures[it]) for it in ("search_ms", "first_call_ms", "call_ms")),
    )
    yield Row("The same: `locus call`, whole process", duration(figures["command_ms"]))
