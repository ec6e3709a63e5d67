"""Times the Python package inside the testbed, and prints one JSON object.

Each figure is the median, over batches, of one call's nanoseconds with the loop around it.
"""

import asyncio
import json
import statistics
import time
import timeit

from agent_locus import AsyncLocus, Locus, Query

TARGET = "org20.test"
BATCHES = 21
DISCOVERIES = 2_000
HOT_READS = 100_000


def nanoseconds(statement: str, calls: int, names: dict[str, object]) -> float:
    timer = timeit.Timer(statement, "import gc; gc.enable()", globals=names)
    return round(statistics.median(timer.repeat(BATCHES, calls)) / calls * 1e9, 1)


async def awaited_nanoseconds(locus: AsyncLocus, query: str | Query) -> float:
    batches = []
    for _ in range(BATCHES):
        begun = time.perf_counter_ns()
        for _ in range(DISCOVERIES):
            await locus.discover(query)
        batches.append((time.perf_counter_ns() - begun) / DISCOVERIES)
    return round(statistics.median(batches), 1)


def main() -> None:
    with Locus(env=False, allow="127.0.0.0/8") as locus:
        query = Query(TARGET)
        agents = len(locus.discover(query))
        locus.resolve(query)
        locus.resolve(query, transport="mcp")
        locus.maintain()
        names: dict[str, object] = {"locus": locus, "target": TARGET, "query": query}
        before = locus.stats()
        figures = {
            "agents": agents,
            "discover_string_ns": nanoseconds("locus.discover(target)", DISCOVERIES, names),
            "discover_query_ns": nanoseconds("locus.discover(query)", DISCOVERIES, names),
            "async_discover_string_ns": asyncio.run(awaited_nanoseconds(locus.aio, TARGET)),
            "async_discover_query_ns": asyncio.run(awaited_nanoseconds(locus.aio, query)),
            "discover_and_read_agents_ns": nanoseconds("locus.discover(query).agents", 200, names),
            "hot_string_ns": nanoseconds("locus.hot(target)", HOT_READS, names),
            "hot_query_ns": nanoseconds("locus.hot(query)", HOT_READS, names),
            "hot_filtered_ns": nanoseconds("locus.hot(target, transport='mcp')", HOT_READS, names),
        }
        after = locus.stats()
    if after.answers["cold"] != before.answers["cold"]:
        raise SystemExit("a discovery went to the network")
    if after.answers["hot"] - before.answers["hot"] != 3 * BATCHES * HOT_READS:
        raise SystemExit("a hot read missed")
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
