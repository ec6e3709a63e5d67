"""A long run with churn and outages, in which nothing may keep growing."""

import os
from collections.abc import Iterator

from suite.harness import CROWD_ZONE, Row, driver, programs, testbed_with_crowd

MINUTES = float(os.environ.get("AGENT_LOCUS_SOAK_MINUTES", "20"))
CROWD = f'* 60 TXT "v=aid2;uri=https://agents.{CROWD_ZONE}/mcp;p=mcp"\n* 60 A 127.0.0.1\n'
GAUGES = {
    "rss_mb": "resident MB",
    "descriptors": "descriptors",
    "tasks": "tasks",
    "disk_mb": "MB on disk",
}


def soak() -> Iterator[Row]:
    with testbed_with_crowd(CROWD) as crowded:
        run = driver("soak", programs()["jobs"], MINUTES, within=crowded)
    samples = run["samples"]
    quarters = [samples[len(samples) * n // 4 : len(samples) * (n + 1) // 4] for n in range(4)]
    yield Row(
        f"Soak of {MINUTES:g} minutes, {run['domains']:,} domains",
        f"{run['answered']:,} answers, {run['unanswered']:,} failures in {run['outages']} outages; "
        f"{run['capacity']:,} skills fit in memory",
    )
    for gauge, words in GAUGES.items():
        peaks = [max(sample[gauge] for sample in quarter) for quarter in quarters]
        yield Row(
            f"Soak, peak {words} in each quarter",
            ", ".join(f"{peak:,.0f}" for peak in peaks),
            goal="The last within 1.1x of the others",
            met=peaks[-1] <= 1.1 * max(peaks[:-1]),
        )
