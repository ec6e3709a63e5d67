#!/usr/bin/env python3
"""Builds and runs the benchmarks beside their peers, and prints one Markdown table.

Exits with 1 if a goal is missed, and 2 if something is missing or a benchmark breaks.
Each job's own figures go to standard error. The method is in docs/performance.md.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from documents import KINDS

ROOT = Path(__file__).resolve().parent.parent
TESTBED = Path(os.environ.get("AGENT_LOCUS_SHARED", ROOT.parent / "shared")) / "testbed"
PEERS_PYTHON = os.environ.get("AGENT_LOCUS_PEERS_PYTHON", sys.executable)
RTT_MS = 20
CROWD_ZONE, CROWD_SIZE, DESCRIPTOR_LIMIT = "crowd.test", 10_000, 1024

Command = Sequence[str | Path]
Figures = dict[str, Any]


class BrokenError(Exception):
    """A benchmark gave no figure that can be trusted."""


@dataclass
class Row:
    name: str
    figure: str
    peer: str = ""
    ratio: float | None = None
    goal: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        ratio = "" if self.ratio is None else f"{self.ratio:,.1f}x"
        met = {None: "", True: "yes", False: "**no**"}[self.met]
        return f"| {self.name} | {self.figure} | {self.peer} | {ratio} | {self.goal} | {met} |"


def output_of(command: Command) -> str:
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        raise BrokenError(f"exit {done.returncode} from {' '.join(map(str, command))}")
    return done.stdout


def figures_of(command: Command) -> Figures:
    figures: Figures = json.loads(output_of(command))
    print(json.dumps(figures)[:500], file=sys.stderr)
    return figures


@cache
def programs() -> dict[str, str]:
    build = "cargo bench --package agent-locus --bench locus --bench allocations --no-run"
    lines = output_of([*build.split(), "--message-format=json-render-diagnostics"]).splitlines()
    built = (message for message in map(json.loads, lines) if message.get("executable"))
    return {message["target"]["name"]: message["executable"] for message in built}


def job(*arguments: object, within: Command = ()) -> Figures:
    return figures_of([*within, programs()["locus"], "--job", *map(str, arguments)])


def testbed(*options: str) -> Command:
    return [TESTBED / "run", *options, "--"]


@cache
def peer(workload: str, *options: str) -> Figures:
    command = [*testbed(*options), PEERS_PYTHON, TESTBED / "peers.py", workload]
    figures: Figures = figures_of(command)[workload]
    return figures


def race(name: str, agents: int, ours: Figures, sdk: str, theirs: Figures) -> Row:
    """A peer that finds fewer agents has done a smaller job, so there is no ratio."""
    if ours["agents"] != agents:
        raise BrokenError(f"{name}: found {ours['agents']} of {agents} agents")

    def describe(run: Figures) -> str:
        millis = run["median_ms"]
        time = f"{millis:,.1f} ms" if millis >= 1 else f"{millis * 1000:.1f} µs"
        return f"{time} ({run['dns_queries']:,.0f} DNS, {run['http_requests']:,.0f} HTTP)"

    row = Row(name, describe(ours), f"{sdk}: {describe(theirs)}")
    if theirs["agents"] < agents:
        row.peer += f", finds only {theirs['agents']}"
    else:
        row.ratio = theirs["median_ms"] / ours["median_ms"]
    return row


def at_least(times: int, row: Row) -> Row:
    row.goal, row.met = f"{times}x", row.ratio is not None and row.ratio >= times
    return row


def hot() -> Iterator[Row]:
    for case, read in job("hot").items():
        ours, theirs = read["ns"], read["hickory_ns"]
        hickory = f"hickory-resolver: {theirs:,.0f} ns"
        yield at_least(5, Row(f"Hot read, {case}", f"{ours:,.0f} ns", hickory, theirs / ours))
    counted = figures_of([programs()["allocations"]])
    name, allocations = f"Allocations in {counted['reads']:,} hot reads", counted["allocations"]
    yield Row(name, f"{allocations:,}", goal="0", met=allocations == 0)


def cold() -> Iterator[Row]:
    def dns_aid_only(size: int) -> Row:
        org = f"org{size}"
        ours = job("cold", f"{org}.test", "dns-aid", within=testbed())
        return race(f"Cold {org}, DNS-AID only", size, ours, "dns-aid", peer(org))

    yield dns_aid_only(1)
    yield at_least(10, dns_aid_only(20))
    yield dns_aid_only(200)
    ours = job("cold", "org20.test", within=testbed())
    yield race("Cold org20, all sources", 20, ours, "dns-aid", peer("org20"))


def latency() -> Iterator[Row]:
    options = ("--rtt-ms", str(RTT_MS))
    for words, sources in (("DNS-AID only", ["dns-aid"]), ("all sources", [])):
        ours = job("cold", "org20.test", *sources, within=testbed(*options))
        name = f"Cold org20, {words}, {RTT_MS} ms round trips"
        row = race(name, 20, ours, "dns-aid", peer("org20", *options))
        round_trips = ours["median_ms"] / RTT_MS
        row.figure += f", {round_trips:.1f} round trips"
        row.goal, row.met = "8 round trips", round_trips <= 8
        yield row


def warm() -> Iterator[Row]:
    ours = job("warm", "org20.test", within=testbed())
    yield race("Warm org20, filtered to 10 agents", 10, ours, "dns-aid", peer("org20"))


def fleet() -> Iterator[Row]:
    for backing, words in (("memory", "in memory"), ("store", "with the store")):
        ours = job("fleet", backing, within=testbed())
        name = f"Fan-out, 1,000 AID domains, {words}"
        yield race(name, 1000, ours, "aid-discovery", peer("fleet"))


def move() -> Iterator[Row]:
    run = job("move")
    if run["met_the_move"] < run["callers"]:
        raise BrokenError(f"only {run['met_the_move']} calls went to the old endpoint")
    yield Row(
        f"{run['callers']:,} invokes across a move",
        f"{run['ms']:,.0f} ms; rediscoveries: {run['rediscoveries']}, "
        f"other queries: {run['unrelated_queries']}, failed: {run['failed']}",
        goal="1, 0, 0",
        met=(run["rediscoveries"], run["unrelated_queries"], run["failed"], run["arrived"])
        == (1, 0, 0, run["callers"]),
    )


def restart() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as store:
        filled = job("fill", store)
        pairs = [
            (job("restart", store, sample["skill"]), job("sled", store, sample["key"]))
            for sample in filled["samples"]
        ]
    ours, bare = (statistics.median(run["ms"] for run in side) for side in zip(*pairs, strict=True))
    hot_starts = sum(first_answer["hot"] for first_answer, _ in pairs)
    yield Row(
        f"First answer after a restart, {filled['skills']:,} skills",
        f"{ours:.1f} ms; {hot_starts} of {len(pairs)} hot",
        f"sled open and get: {bare:.1f} ms",
        bare / ours,
        "Within 5 ms",
        ours - bare <= 5 and hot_starts == len(pairs),
    )


def memory() -> Iterator[Row]:
    run = job("memory", "skills-only")
    yield Row(
        f"Resident memory, {run['skills']:,} skills",
        f"{run['rss_mb']:.0f} MB; {run['hot']:,} hot",
        goal="Under 200 MB",
        met=run["rss_mb"] < 200 and run["hot"] == run["skills"],
    )
    run = job("memory")
    yield Row("The same with a full warm tier", f"{run['rss_mb']:.0f} MB; {run['hot']:,} hot")


def descriptors() -> Iterator[Row]:
    def row(server: str, run: Figures, is_whole: bool) -> Row:
        return Row(
            f"Descriptors, fan-out over {CROWD_SIZE:,} domains, {server}",
            f"{run['peak']} at most; {run['found']:,} found in {run['ms'] / 1000:.1f} s",
            goal=f"No failure within {DESCRIPTOR_LIMIT:,}",
            met=is_whole and run["results"] == CROWD_SIZE and run["exhausted"] == 0,
        )

    limited = ["prlimit", f"--nofile={DESCRIPTOR_LIMIT}"]
    with tempfile.TemporaryDirectory() as extra:
        zone = Path(extra, "zones", f"{CROWD_ZONE}.zone")
        zone.parent.mkdir()
        records = 'd{0} A 127.0.0.1\n_agent.d{0} TXT "v=aid1;uri=https://d{0}.{1}/mcp;p=mcp"\n'
        zone.write_text("".join(records.format(n, CROWD_ZONE) for n in range(CROWD_SIZE)))
        within = [*testbed("--extra", extra), *limited]
        run = job("descriptors", CROWD_ZONE, CROWD_SIZE, within=within)
    yield row("BIND and nginx", run, run["found"] == CROWD_SIZE and run["problems"] == 0)
    yield row("silent DNS", job("silence", CROWD_ZONE, CROWD_SIZE, within=limited), is_whole=True)


def search() -> Iterator[Row]:
    run = job("search")
    yield Row(
        f"Search of {run['listings']:,} synced listings",
        f"{run['median_ms']:.2f} ms; p99 {run['p99_ms']:.2f} ms; "
        f"first sync {run['sync_ms'] / 1000:.1f} s",
        goal="Under 5 ms",
        met=run["p99_ms"] < 5,
    )


def documents() -> Iterator[Row]:
    def read(size: int, write: Callable[[int], str]) -> Figures:
        with tempfile.NamedTemporaryFile("w") as file:
            file.write(write(size))
            file.flush()
            run = job("document", file.name)
        if run["capabilities"] != size:
            raise BrokenError(f"read {run['capabilities']} of {size} capabilities")
        return run

    for kind, (size, write) in KINDS.items():
        usual, large = read(size, write), read(10 * size, write)
        time, space = large["ms"] / usual["ms"], large["peak_mb"] / usual["peak_mb"]
        yield Row(
            f"{kind}, {usual['bytes'] / 1e6:.2f} MB and ten times that",
            f"{usual['ms']:,.1f} and {large['ms']:,.1f} ms ({time:.1f}x); "
            f"{usual['peak_mb']:.1f} and {large['peak_mb']:.1f} MB ({space:.1f}x)",
            goal="Linear: under 15x",
            met=max(time, space) < 15,
        )


Benchmark = Callable[[], Iterator[Row]]
ALL: list[Benchmark] = [
    hot,
    cold,
    latency,
    warm,
    fleet,
    move,
    restart,
    memory,
    descriptors,
    search,
    documents,
]
NEED_PEERS: set[Benchmark] = {cold, latency, warm, fleet}
NEED_TESTBED: set[Benchmark] = {*NEED_PEERS, descriptors}


def missing_for(chosen: list[Benchmark]) -> Iterator[str]:
    def works(command: Command) -> bool:
        return bool(shutil.which(command[0])) and not subprocess.call(command)

    if not shutil.which("cargo"):
        yield "cargo"
    if NEED_TESTBED.intersection(chosen) and not works([*testbed(), "true"]):
        yield f"a testbed that starts: {TESTBED}, as root (or set AGENT_LOCUS_SHARED)"
    if NEED_PEERS.intersection(chosen) and not works(
        [PEERS_PYTHON, "-c", "import aid_py, dns_aid"]
    ):
        yield "the peers: pip install dns-aid aid-discovery (or set AGENT_LOCUS_PEERS_PYTHON)"


def main() -> int:
    by_name = {benchmark.__name__: benchmark for benchmark in ALL}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(by_name)}; by default, all")
    names = parser.parse_args().names or list(by_name)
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
