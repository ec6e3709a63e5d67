"""Runs pytest inside the testbed, once for each folder of in_testbed/."""

import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.shared import CHECKOUT, shared

FOLDERS = sorted({file.parent for file in Path(__file__).parent.glob("in_testbed/*/test_*.py")})
DNS_AID_DOCUMENTS = {
    "cap-assistant.json": "mcp.orga.test/cap/assistant.json",
    "card-billing.json": "a2a.orga.test/.well-known/agent-card.json",
    "jwks.json": "dns-aid.orga.test/.well-known/dns-aid-jwks.json",
    "ai-catalog.json": "catalog.orga.test/.well-known/ai-catalog.json",
    "agents-index.json": "orga.test/.well-known/agents-index.json",
}


def with_dns_aid_zone(extra: Path) -> list[str | Path]:
    """The testbed writes each zone's SOA and NS itself."""
    zone = shared("vectors/dns-aid/orga.test.zone").read_text()
    (extra / "zones").mkdir()
    (extra / "zones/orga.test.zone").write_text(re.sub(r"(?m)^@ IN (SOA|NS) .*\n", "", zone))
    for name, place in DNS_AID_DOCUMENTS.items():
        served = extra / "www" / place
        served.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(shared(f"vectors/dns-aid/{name}"), served)
    return ["--extra", extra]


OPTIONS: dict[str, Callable[[Path], list[str | Path]]] = {
    "clients": lambda _: ["--extra", CHECKOUT / "conformance/in_testbed/clients"],
    "dns_aid_zone": with_dns_aid_zone,
    "official_servers": lambda _: ["--extra", CHECKOUT / "conformance/in_testbed/official_servers"],
    "publishing": lambda _: ["--extra", CHECKOUT / "conformance/in_testbed/publishing"],
    "relay": lambda _: ["--rtt-ms", "0"],
    "resolvers": lambda _: ["--rtt-ms", "200"],
}
# These tests mostly wait out outages, so three testbeds run a part of them each.
PARTS = {"clients": ["serve", "mcp and not serve", "not mcp and not serve"]}


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_folder_passes_in_the_testbed(folder: Path, tmp_path: Path) -> None:
    options = OPTIONS[folder.name](tmp_path) if folder.name in OPTIONS else []

    def run(selection: str) -> subprocess.CompletedProcess[str]:
        inside: list[str | Path] = [sys.executable, "-m", "pytest", "-vk", selection, folder]
        command = [shared("testbed/run"), *options, "--", *inside]
        return subprocess.run(
            command, cwd=CHECKOUT, timeout=900, stdout=subprocess.PIPE, text=True, check=False
        )

    with ThreadPoolExecutor() as threads:
        parts = list(threads.map(run, PARTS.get(folder.name, [""])))
    print(*(part.stdout for part in parts))
    assert {part.returncode for part in parts} == {0}
