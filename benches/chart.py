#!/usr/bin/env python3
"""Draws docs/ratios.svg from the table in docs/performance.md, so that the two cannot differ."""

import math
from html import escape
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
# Each bar's row in the table, and its label.
BARS = {
    "Hot read, spread keys, 1 thread": "Hot read",
    "Warm org20, filtered to 10 agents": "Warm discovery",
    "Python: `discover` of org20, repeated": "Warm discovery, from Python",
    "Cold org1, DNS-AID only": "Cold walk, 1 agent",
    "Cold org20, DNS-AID only": "Cold walk, 20 agents",
    "Cold org200, 20 ms round trips": "200 agents, 20 ms away",
    "Fan-out, 1,000 AID domains": "Fan-out, 1,000 domains",
    "`locus serve`: 32 callers, beside mcp-proxy": "Calls through locus serve",
}
WIDTH, LEFT, TOP, ROW, DECADE, DECADES = 800, 240, 40, 28, 80, 5


def table() -> dict[str, list[str]]:
    lines = (DOCS / "performance.md").read_text().splitlines()
    rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return {row[0]: row for row in rows if row}


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def main() -> None:
    rows, bottom = table(), TOP + ROW * len(BARS)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 28}" '
        'font-family="sans-serif" font-size="13" fill="#222">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        text(LEFT, 22, "Times as fast as the peer, on a logarithmic scale"),
    ]
    for power in range(DECADES + 1):
        x = LEFT + power * DECADE
        parts.append(f'<path d="M{x} {TOP - 6}V{bottom}" stroke="#e4e4e4"/>')
        parts.append(text(x, bottom + 18, f"{10**power:,}x", "middle"))
    for place, (name, label) in enumerate(BARS.items()):
        _, _, peer, ratio, *_ = rows[name]
        y, length = TOP + place * ROW, DECADE * math.log10(float(ratio[:-1].replace(",", "")))
        parts.append(text(LEFT - 10, y + 14, label, "end"))
        parts.append(f'<rect x="{LEFT}" y="{y}" width="{length:.0f}" height="18" fill="#2f6f9f"/>')
        parts.append(text(LEFT + length + 8, y + 14, f"{ratio} {peer.split(':')[0]}"))
    (DOCS / "ratios.svg").write_text("\n".join([*parts, "</svg>\n"]))


if __name__ == "__main__":
    main()
