"""`locus serve` under mixed calls while replicas come and go. Nothing may keep growing."""

import os
from collections.abc import Iterator
from statistics import median

from suite.harness import CROWD_ZONE, ROOT, Row, figures_of, programs, testbed_with_crowd

MINUTES = float(os.environ.get("AGENT_LOCUS_SOAK_MINUTES", "10"))
# The share of the full load. A debug build cannot keep up with all of it.
LOAD = float(os.environ.get("AGENT_LOCUS_SOAK_LOAD", "1"))
# With how much each may grow in the last quarter. Descriptors vary with the streams that are open.
GAUGES = {"rss_mb": ("resident MB", 1.03), "descriptors": ("descriptors", 1.1)}


def serve_soak() -> Iterator[Row]:
    locus = os.environ.get("AGENT_LOCUS_BINARY") or programs()["locus"]
    script = ROOT / "benches/serve_soak/main.mjs"
    with testbed_with_crowd("* 30 A 127.0.0.1\n") as crowded:
        run = figures_of([*crowded, "node", script, locus, CROWD_ZONE, str(MINUTES), str(LOAD)])

    safe, unsafe = run["safe"], run["unsafe"]
    yield Row(
        f"`locus serve`: soak of {MINUTES:g} minutes, with {run['replicas']} replicas in turn",
        f"{safe['failed']:,} of {safe['calls']:,} safe calls failed, "
        f"and {unsafe['failed']:,} of {unsafe['calls']:,} others",
        goal="No safe call fails",
        met=safe["failed"] == 0,
    )
    samples = run["samples"]
    quarters = [samples[len(samples) * n // 4 : len(samples) * (n + 1) // 4] for n in range(4)]
    for gauge, (words, growth) in GAUGES.items():
        # A leak raises the median. Peaks come from the calls that pile up when a replica dies.
        medians = [median(sample[gauge] for sample in quarter) for quarter in quarters]
        peak = max(sample[gauge] for sample in samples)
        yield Row(
            f"`locus serve`: soak, median {words} in each quarter",
            ", ".join(f"{it:,.0f}" for it in medians) + f"; peak {peak:,.0f}",
            goal=f"The last within {growth}x of the others",
            met=medians[-1] <= growth * max(medians[:-1]),
        )
