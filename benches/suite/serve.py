"""`locus serve`, beside other proxies and by itself."""

import sys
from collections.abc import Iterator
from statistics import median

from suite.harness import (
    PEERS_PYTHON,
    ROOT,
    TESTBED,
    UPSTREAM,
    Row,
    at_least,
    beside,
    duration,
    figures_of,
    programs,
    testbed,
    within,
)

ROUNDS = 5
PROXIES = ("nginx", "mcp-proxy", "fastmcp", "locus")


def serve_proxies() -> Iterator[Row]:
    binary = f"LOCUS_BINARY={programs()['locus']}"
    command = [*testbed(), "env", binary, PEERS_PYTHON, TESTBED / "proxies.py", *PROXIES]
    runs = [figures_of(command) for _ in range(ROUNDS)]

    def figure(proxy: str, name: str) -> float:
        return float(median(run[proxy][name] for run in runs))

    ours, theirs = (figure(proxy, "median_us") / 1000 for proxy in ("locus", "nginx"))
    yield within(1.25, beside("`locus serve`: a routed call, one caller", ours, "nginx", theirs))
    for proxy, goal in (("nginx", None), ("mcp-proxy", 2.5), ("fastmcp", 2.5)):
        ours, theirs = figure("locus", "calls_per_s"), figure(proxy, "calls_per_s")
        row = rates(f"`locus serve`: 32 callers, beside {proxy}", ours, proxy, theirs)
        row.figure += f"; {figure('locus', 'cpu_us'):,.0f} µs of CPU each"
        row.peer += f"; {figure(proxy, 'cpu_us'):,.0f} µs"
        yield at_least(goal, row) if goal else row


def serve() -> Iterator[Row]:
    script, streams = ROOT / "benches/serve.py", ROOT / "benches/streams.js"
    run = figures_of([*testbed(), sys.executable, script, programs()["locus"], UPSTREAM, streams])

    for key, bodies in (("large_requests", "256 KiB requests"), ("large_replies", "1 MiB replies")):
        name = f"`locus serve`: {bodies}, 32 callers"
        yield rates(name, run[key]["locus"], "nginx", run[key]["nginx"])
    resolves, ready, idle = run["resolves"], run["ready_ms"], run["idle_mb"]
    yield Row(
        "`locus serve`: a hot `/v1/resolve`, 32 callers",
        f"{resolves:,.0f} a second",
        goal="50,000 a second",
        met=resolves >= 50_000,
    )
    yield Row("`locus serve`: until ready", duration(ready), goal="Under 50 ms", met=ready < 50)
    memory = f"{idle:.1f} MB resident, of which all but {run['own_mb']:.1f} MB is code"
    yield Row("`locus serve`: idle", memory, goal="Under 30 MB", met=idle < 30)


def rates(name: str, ours: float, peer: str, theirs: float) -> Row:
    return Row(name, f"{ours:,.0f} a second", f"{peer}: {theirs:,.0f} a second", ours / theirs)
