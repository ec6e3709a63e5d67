"""The hint-aware DNS server, and watching the control of many domains."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from suite.harness import (
    CROWD_ZONE,
    ROOT,
    BrokenError,
    Command,
    Figures,
    Row,
    at_least,
    beside,
    duration,
    figures_of,
    programs,
    testbed,
    testbed_with_crowd,
    within,
)
from suite.serve import rates
from suite.walks import RTT_MS, SLOW

WATCHED_DOMAINS = 100_000


def run(place: Command, job: str, *arguments: str) -> Figures:
    return figures_of(
        [
            *place,
            sys.executable,
            ROOT / "benches/dns_server.py",
            job,
            programs()["locus"],
            *arguments,
        ]
    )


def dns_cached() -> Iterator[Row]:
    found = run(testbed(), "cached")
    for peer in ("dnsdist", "unbound"):
        name = f"DNS: cached answers to hinted queries, beside {peer}"
        row = rates(name, found["locus"]["per_s"], peer, found[peer]["per_s"])
        row.figure += f"; {found['locus']['cpu_us']:.1f} µs of CPU each"
        row.peer += f"; {found[peer]['cpu_us']:.1f} µs"
        yield at_least(1, row) if peer == "dnsdist" else within(1.5, row)


def dns_narrowed() -> Iterator[Row]:
    found = run(testbed(*SLOW), "narrowed")
    direct, warm = found["direct"], found["warm"]
    name = f"org200's 50 staging agents through a warm forwarder, {RTT_MS} ms round trips"
    row = beside(name, warm["median_ms"], "without it", direct["median_ms"])
    row.figure += f"; {duration(found['first_ms'])} while it is cold"
    yield at_least(1.5, row)
    ours = (
        f"{warm['dns_queries']:,.0f}, of which {warm['authority_queries']:,.0f} reach the authority"
    )
    theirs = f"without it: {direct['dns_queries']:,.0f}"
    yield at_least(
        3, Row("The same: DNS queries", ours, theirs, direct["dns_queries"] / warm["dns_queries"])
    )


def dcv_watch() -> Iterator[Row]:
    token = "a" * 32
    domains = [f"d{n}.{CROWD_ZONE}" for n in range(WATCHED_DOMAINS)]
    records = "".join(
        f'_agents-challenge.{it}. TXT "token={token} expiry=2100-01-01T00:00:00Z"\n'
        for it in domains
    )
    with tempfile.TemporaryDirectory() as folder, testbed_with_crowd(records) as place:
        Path(folder, "list").write_text("".join(f"{it} {token}\n" for it in domains))
        Path(folder, "questions").write_text(
            "".join(f"_agents-challenge.{it} TXT\n" for it in domains)
        )
        found = run(place, "watch", folder)
    if (found["first"]["events"], found["restart"]["events"]) != (WATCHED_DOMAINS, 0):
        raise BrokenError(f"the events are wrong: {found}")
    for key, case in (("first", "with a new store"), ("restart", "after a restart")):
        ours, floor = found[key]["seconds"], found["dnsperf_seconds"]
        name = f"`locus dcv watch`: {WATCHED_DOMAINS:,} domains, {case}"
        yield Row(
            name,
            f"{ours:.1f} s; {found[key]['mb']:.0f} MB",
            f"dnsperf: {floor:.1f} s",
            floor / ours,
        )
