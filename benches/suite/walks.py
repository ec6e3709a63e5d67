"""Answers from the network."""

import json
from collections.abc import Iterator

from suite.harness import (
    BrokenError,
    Command,
    Figures,
    Row,
    at_least,
    at_most_more,
    beside,
    driver,
    job,
    peer,
    programs,
    race,
    testbed,
    within,
)

RTT_MS = 20
SLOW = ("--rtt-ms", str(RTT_MS))
DNS_AID = "--no-store --source dns-aid"


def processes(place: Command, *commands: str) -> list[Figures]:
    """Each command of `locus` in new processes, taking turns."""
    runs: list[Figures] = driver(
        "processes", programs()["locus"], json.dumps(commands), within=place
    )["runs"]
    return runs


def cold() -> Iterator[Row]:
    for size, goal in ((1, 5), (10, 20), (20, 20), (200, 10)):
        command = f"discover org{size}.test"
        alone, every, kept = processes(
            testbed(),
            f"{command} {DNS_AID}",
            f"{command} --no-store",
            f"{command} --source dns-aid",
        )
        yield at_least(
            goal, race(f"Cold org{size}, DNS-AID only", size, alone, "dns-aid", peer(f"org{size}"))
        )
        row = race(f"Cold org{size}, all sources", size, every, "DNS-AID only", alone)
        yield at_most_more(3, every["median_ms"], alone["median_ms"], row)
        if size == 20:
            yield race(
                "Cold org20, DNS-AID only, creating a store", size, kept, "dns-aid", peer("org20")
            )
            theirs = peer("org20")
            name = "Cold org20, DNS-AID only, as a whole process"
            yield at_least(20, beside(name, alone["process_ms"], "dns-aid", theirs["median_ms"]))
            first = driver("first", programs()["jobs"], "org20.test", within=testbed())
            name = "Cold org20, all sources, in a Rust program"
            yield at_least(25, race(name, size, first, "dns-aid", theirs))


def latency() -> Iterator[Row]:
    floors = driver("floors", within=testbed(*SLOW))
    org20, org200, aid = processes(
        testbed(*SLOW),
        f"discover org20.test {DNS_AID}",
        f"discover org200.test {DNS_AID}",
        "resolve aid.test --no-store",
    )
    slow = f"{RTT_MS} ms round trips"
    yield within(
        1.25,
        beside(
            f"Cold org20, {slow}", org20["median_ms"], "its five round trips", floors["walk_ms"]
        ),
    )
    yield at_least(2, race(f"Cold org200, {slow}", 200, org200, "dns-aid", peer("org200", *SLOW)))
    yield within(
        1.1,
        beside(
            f"`resolve` of one AID record, {slow}",
            aid["median_ms"],
            "a UDP query",
            floors["query_ms"],
        ),
    )


def fan_out() -> Iterator[Row]:
    runs = job("fan-out", within=testbed())
    memory, store = runs["memory"], runs["store"]
    yield at_least(
        15, race("Fan-out, 1,000 AID domains", 1000, memory, "aid-discovery", peer("fleet"))
    )
    yield within(
        1.25,
        beside("The same with a new store", store["median_ms"], "without", memory["median_ms"]),
    )
    yield within(
        1.25,
        beside(
            "The same until the store has written it all",
            store["shutdown_ms"],
            "without",
            memory["shutdown_ms"],
        ),
    )
    millis = driver("listed", programs()["locus"], within=testbed())["process_ms"]
    name = "`locus discover` of those domains, as a whole process"
    yield at_least(20, beside(name, millis, "aid-discovery", peer("fleet")["median_ms"]))


def trust() -> Iterator[Row]:
    read = job("hot-with-trust")
    yield within(
        1.1,
        beside("Hot read, signed and validated", read["ms"], "with no evidence", read["plain_ms"]),
    )
    command = f"discover signed.test {DNS_AID}"
    plain, validated = processes(
        testbed(*SLOW), command, f"{command} --min-trust dnssec --trust-anchor $TESTBED/root.key"
    )
    row = race(
        f"Cold signed.test, validated, {RTT_MS} ms round trips",
        4,
        validated,
        "not validated",
        plain,
    )
    yield at_most_more(2 * RTT_MS, validated["median_ms"], plain["median_ms"], row)
    run = job("second-signed-domain")
    yield Row(
        "Queries for the keys of a signed domain's parents, second domain",
        str(run["second"]),
        f"first domain: {run['first']}",
        goal="0",
        met=run["second"] == 0 < run["first"],
    )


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
