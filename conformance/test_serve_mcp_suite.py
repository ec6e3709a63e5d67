"""The official MCP conformance suite's server scenarios, run directly and through a route."""

import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from support.binary import Locus
from support.node import MCP_SUITE, NEXT_MCP_SUITE, NODE, PROJECT
from support.serve import Server


class Check(NamedTuple):
    scenario: str
    id: str
    status: str


def run_suite(suite: Path, url: str, *options: str) -> Counter[Check]:
    """A scenario may make one check several times."""
    checks: Counter[Check] = Counter()
    with tempfile.TemporaryDirectory() as reports:
        arguments = ["--url", url, "--suite", "all", "--output-dir", reports, *options]
        command: list[str | Path] = [NODE, suite, "server", *arguments]
        subprocess.run(command, stdout=subprocess.DEVNULL, timeout=300, check=False)
        for report in Path(reports).rglob("checks.json"):
            scenario = re.sub(r"^server-|-\d{4}-\d\d-\d\dT.*", "", report.parent.name)
            made = (
                Check(scenario, it["id"], it["status"]) for it in json.loads(report.read_text())
            )
            checks.update(check for check in made if check.status != "INFO")
    return checks


def passed_scenarios(checks: Counter[Check]) -> set[str]:
    others = {check.scenario for check in checks if check.status != "SUCCESS"}
    return {check.scenario for check in checks} - others


@contextmanager
def direct_and_routed(locus: Locus, *command: str | Path) -> Iterator[tuple[str, str]]:
    """The two URLs of a server that prints its own."""
    with subprocess.Popen(command, cwd=PROJECT.parent, stdout=subprocess.PIPE, text=True) as agent:
        try:
            assert agent.stdout
            url = agent.stdout.readline().strip()
            config = locus.home / "mcp.json"
            config.write_text(json.dumps({"mcpServers": {"reference": {"url": url}}}))
            with Server(locus, "--config", config) as server:
                yield url, server.route("reference")
        finally:
            agent.kill()


def test_every_scenario_with_sessions_passes_through_a_route(offline: Locus) -> None:
    with direct_and_routed(offline, NODE, PROJECT / "reference_server.ts") as urls:
        direct, routed = (run_suite(MCP_SUITE, url) for url in urls)
    assert {check.status for check in direct} == {"SUCCESS"}
    assert len(passed_scenarios(direct)) == 32
    # The suite leaves this check out unless the server closes a stream before it answers.
    assert Check("server-sse-polling", "server-sse-disconnect-resume", "SUCCESS") in direct
    assert routed == direct


def test_a_route_changes_no_outcome_in_the_revision_without_sessions(offline: Locus) -> None:
    with direct_and_routed(offline, sys.executable, "-m", "support.stateless_server") as urls:
        options = ("--spec-version", "2026-07-28")
        direct, routed = (run_suite(NEXT_MCP_SUITE, url, *options) for url in urls)
    # The server lacks that scenario's tool, whose schema has to be written by hand.
    assert {it.scenario for it in direct if it.status != "SUCCESS"} == {"json-schema-2020-12"}
    assert len(passed_scenarios(direct)) == 39
    assert routed == direct
