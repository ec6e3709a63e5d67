#!/usr/bin/env python3
"""Builds and runs the benchmarks beside their peers, and prints one Markdown table.

Exits with 1 if a goal is missed, and 2 if something is missing or a benchmark breaks.
Each job's own figures go to standard error. The method is in docs/performance.md.
"""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from suite import (
    dns,
    reads,
    routed_python,
    routed_rust,
    runtimes,
    scale,
    serve,
    serve_soak,
    soak,
    store,
    tools,
    walks,
)
from suite.harness import PEERS_PYTHON, TESTBED, UPSTREAM, BrokenError, Command, Row, testbed

Benchmark = Callable[[], Iterator[Row]]
USUAL: list[Benchmark] = [
    reads.hot,
    reads.million,
    reads.warm,
    walks.cold,
    walks.latency,
    walks.fan_out,
    reads.stored,
    walks.trust,
    walks.move,
    routed_rust.rust_calls,
    routed_rust.rust_streams,
    serve.serve_proxies,
    serve.serve,
    dns.dns_cached,
    dns.dns_narrowed,
    dns.dcv_watch,
    runtimes.python,
    routed_python.python_calls,
    routed_python.python_streams,
    routed_python.python_outages,
    runtimes.mcp,
    runtimes.fleet,
    scale.memory,
    scale.descriptors,
    scale.search,
    scale.documents,
    tools.tool_ranking,
    tools.tool_search,
    tools.tool_calls,
    tools.large_api,
    store.reports,
    store.writes,
]
SOAKS: list[Benchmark] = [soak.soak, serve_soak.serve_soak]
NEED_PEERS: set[Benchmark] = {runtimes.python, reads.warm, walks.cold, walks.latency, walks.fan_out}
NEED_HTTPX2: set[Benchmark] = {
    routed_python.python_calls,
    routed_python.python_streams,
    routed_python.python_outages,
    tools.tool_calls,
}
NEED_WRK: set[Benchmark] = {serve.serve_proxies, serve.serve}
NEED_NODE: set[Benchmark] = {
    *NEED_WRK,
    routed_python.python_calls,
    routed_rust.rust_calls,
    routed_rust.rust_streams,
    serve_soak.serve_soak,
    tools.tool_ranking,
    tools.tool_search,
    tools.tool_calls,
    tools.large_api,
}
NEED_TESTBED: set[Benchmark] = {
    *NEED_PEERS,
    *NEED_WRK,
    dns.dns_cached,
    dns.dns_narrowed,
    dns.dcv_watch,
    reads.stored,
    runtimes.mcp,
    walks.trust,
    runtimes.fleet,
    scale.descriptors,
    soak.soak,
    serve_soak.serve_soak,
}


def missing_for(chosen: list[Benchmark]) -> Iterator[str]:
    def works(command: Command) -> bool:
        return bool(shutil.which(command[0])) and not subprocess.call(command)

    if not shutil.which("cargo"):
        yield "cargo"
    if {runtimes.fleet, store.reports}.intersection(chosen) and not shutil.which("redis-server"):
        yield "redis-server"
    if {dns.dns_cached, dns.dcv_watch}.intersection(chosen) and not shutil.which("dnsperf"):
        yield "dnsperf"
    if dns.dns_cached in chosen:
        yield from (peer for peer in ("dnsdist", "unbound") if not shutil.which(peer))
    if NEED_WRK.intersection(chosen) and not shutil.which("wrk"):
        yield "wrk"
    if serve.serve_proxies in chosen and not shutil.which(os.environ.get("MCP_PROXY", "")):
        yield "cargo install mcp-proxy, and its path in MCP_PROXY"
    if serve.serve_proxies in chosen and not works([PEERS_PYTHON, "-c", "import fastmcp"]):
        yield "pip install fastmcp (or set AGENT_LOCUS_PEERS_PYTHON)"
    if tools.tool_ranking in chosen and not works([sys.executable, "-c", "import fastmcp"]):
        yield "pip install fastmcp"
    if tools.large_api in chosen and not Path(os.environ.get("GITHUB_OPENAPI", "")).is_file():
        yield "GitHub's api.github.com.json, and its path in GITHUB_OPENAPI"
    if NEED_HTTPX2.intersection(chosen) and not works([sys.executable, "-c", "import httpx2"]):
        yield "pip install httpx2"
    if NEED_NODE.intersection(chosen) and not works(["node", "--check", UPSTREAM]):
        yield f"node, and {UPSTREAM} (or set AGENT_LOCUS_SHARED)"
    if NEED_TESTBED.intersection(chosen) and not works([*testbed(), "true"]):
        yield f"a testbed that starts: {TESTBED}, as root (or set AGENT_LOCUS_SHARED)"
    if NEED_PEERS.intersection(chosen) and not works(
        [PEERS_PYTHON, "-c", "import aid_py, dns_aid"]
    ):
        yield "pip install dns-aid aid-discovery (or set AGENT_LOCUS_PEERS_PYTHON)"


def main() -> int:
    by_name = {benchmark.__name__: benchmark for benchmark in [*USUAL, *SOAKS]}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", help=f"any of {', '.join(by_name)}; by default, all but the soaks"
    )
    names = parser.parse_args().names or [benchmark.__name__ for benchmark in USUAL]
    if unknown := [name for name in names if name not in by_name]:
        parser.error(f"there is no benchmark called {unknown[0]}")
    chosen = [by_name[name] for name in names]
    if missing := list(missing_for(chosen)):
        parser.exit(2, "".join(f"Missing {what}\n" for what in missing))

    rows: list[Row] = []
    status = 0
    for benchmark in chosen:
        try:
            rows.extend(benchmark())
        except BrokenError as error:
            print(f"{benchmark.__name__} broke: {error}", file=sys.stderr)
            rows.append(Row(benchmark.__name__, "Broken", met=False))
            status = 2
    print("| Benchmark | Figure | Peer | Ratio | Goal | Met |", "|---" * 6 + "|", *rows, sep="\n")
    return status or int(any(row.met is False for row in rows))


if __name__ == "__main__":
    sys.exit(main())
