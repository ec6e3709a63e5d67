"""Memory, descriptors and time on large inputs."""

import tempfile
from collections.abc import Callable, Iterator

from suite.harness import CROWD_ZONE, BrokenError, Figures, Row, job, testbed_with_crowd
from suite.samples import KINDS

CROWD_SIZE, DESCRIPTOR_LIMIT = 10_000, 1024


def memory() -> Iterator[Row]:
    run = job("memory", "skills-only")
    yield Row(
        f"Resident memory, {run['skills']:,} skills",
        f"{run['rss_mb']:.0f} MB; {run['hot']:,} hot",
        goal="Under 200 MB",
        met=run["rss_mb"] < 200 and run["hot"] == run["skills"],
    )
    yield Row(
        "The same, with their agents read",
        f"{run['rss_with_agents_mb']:.0f} MB",
        goal="Under 150 MB",
        met=run["rss_with_agents_mb"] < 150 and run["hot"] == run["skills"],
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
    records = 'd{0} A 127.0.0.1\n_agent.d{0} TXT "v=aid1;uri=https://d{0}.{1}/mcp;p=mcp"\n'
    with testbed_with_crowd(
        "".join(records.format(n, CROWD_ZONE) for n in range(CROWD_SIZE))
    ) as crowded:
        run = job("descriptors", CROWD_ZONE, CROWD_SIZE, within=[*crowded, *limited])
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
    run = job("search", "reverifying")
    yield Row(
        f"Search of {run['skills']:,} skills that are being re-verified",
        f"{run['median_ms']:.2f} ms; p99 {run['p99_ms']:.2f} ms; {run['checks']:,} checks; "
        f"first search {run['first_ms']:.0f} ms",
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
