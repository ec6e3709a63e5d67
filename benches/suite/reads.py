"""Answers from memory and from the store."""

from collections.abc import Iterator

from suite.harness import (
    CROWD_ZONE,
    Row,
    at_least,
    at_most_more,
    beside,
    driver,
    figures_of,
    job,
    peer,
    programs,
    race,
    testbed,
    testbed_with_crowd,
    within,
)

STORED_SKILLS = 100_000
CROWD = f'* 86400 TXT "v=aid1;uri=https://agents.{CROWD_ZONE}/mcp;p=mcp"\n'


def hot() -> Iterator[Row]:
    reads = job("hot")
    for case, read in reads.items():
        yield at_least(
            10, beside(f"Hot read, {case}", read["ms"], "hickory-resolver", read["hickory_ms"])
        )
    one, two = (reads[f"spread keys, {crowd}"]["ms"] for crowd in ("1 thread", "2 threads"))
    yield at_least(
        1.7,
        Row(
            "Hot reads on spread keys, 2 threads",
            f"{2e-3 / two:.1f} million a second",
            f"1 thread: {1e-3 / one:.1f} million",
            2 * one / two,
        ),
    )
    counted = figures_of([programs()["allocations"]])
    name, allocations = f"Allocations in {counted['reads']:,} hot reads", counted["allocations"]
    yield Row(name, f"{allocations:,}", goal="0", met=allocations == 0)


def million() -> Iterator[Row]:
    read = job("million")
    yield within(
        1.5,
        beside(f"Hot read, {read['skills']:,} skills", read["ms"], "papaya map", read["map_ms"]),
    )


def warm() -> Iterator[Row]:
    ours = job("warm", "org20.test", within=testbed())
    yield at_least(
        10_000, race("Warm org20, filtered to 10 agents", 10, ours, "dns-aid", peer("org20"))
    )


def stored() -> Iterator[Row]:
    with testbed_with_crowd(CROWD) as crowded:
        built = programs()
        run = driver("stored", built["locus"], built["bare_sled"], STORED_SKILLS, within=crowded)
    name = f"`locus resolve` among {STORED_SKILLS:,} stored skills, whole process"
    yield at_most_more(
        5, run["ms"], run["sled_ms"], beside(name, run["ms"], "sled open and get", run["sled_ms"])
    )
