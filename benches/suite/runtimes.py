"""Through Python, the MCP server and a fleet's store."""

import sys
from collections.abc import Iterator

from suite.harness import (
    PEERS_PYTHON,
    ROOT,
    Row,
    at_least,
    beside,
    driver,
    duration,
    figures_of,
    peer,
    programs,
    python_package,
    testbed,
)

PROCESSES = 16


def fleet() -> Iterator[Row]:
    run = driver("fleet", programs()["locus"], PROCESSES, within=testbed())
    for sources, walked in run["walks"].items():
        yield Row(
            f"{PROCESSES} processes on one Redis, the same 1,000 domains, {sources}",
            f"{walked['walks']:,} walks in {walked['ms'] / 1000:.1f} s",
            goal="At most 1,100",
            met=walked["walks"] <= 1100,
        )


def python() -> Iterator[Row]:
    with python_package() as within:
        run = figures_of([*testbed(), *within, PEERS_PYTHON, ROOT / "benches/python_package.py"])
    theirs = peer("org20")["median_ms"]
    for name, words in (
        ("discover_string", "`discover`"),
        ("async_discover_string", "`await discover`"),
    ):
        yield at_least(
            5000,
            beside(
                f"Python: {words} of org20, repeated", run[f"{name}_ns"] / 1e6, "dns-aid", theirs
            ),
        )
    millis = run["discover_and_read_agents_ns"] / 1e6
    row = beside("Python: the same, and reading all 20 agents", millis, "dns-aid", theirs)
    row.goal, row.met = "Under 20 µs", millis < 0.02
    yield row
    for name, words in (("query", "a `Query`"), ("string", "a domain")):
        nanos = run[f"hot_{name}_ns"]
        yield Row(
            f"Python: `hot` with {words}",
            duration(nanos / 1e6),
            goal="Under 500 ns",
            met=nanos < 500,
        )


def mcp() -> Iterator[Row]:
    script = ROOT / "benches/mcp_server.py"
    run = figures_of([*testbed(), sys.executable, script, programs()["locus"]])
    ours, theirs = run["locus"], run["mcp_www"]
    name, millis = "`locus mcp`: a cached `discover` over stdio", ours["median_ms"]
    row = (
        beside(name, millis, "mcp-www", theirs["median_ms"])
        if theirs
        else Row(name, duration(millis))
    )
    row.figure += f"; p99 {duration(ours['p99_ms'])}"
    row.goal, row.met = "Under 0.5 ms", millis < 0.5
    yield row

    call = run["remote_call"]
    name = "`locus mcp`: a repeated call to an agent that takes 20 ms a request"
    yield beside(name, call["agent_ms"], "a direct call", call["direct_ms"])
