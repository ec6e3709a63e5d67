"""Real and sample agent cards, through `locus inspect`."""

import base64
import hashlib
import json
import re
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

import pytest

from support.binary import FAILURE, Json, Locus, problem_kinds, problem_text
from support.shared import shared, vectors

EXPECTED: dict[str, Json] = vectors("a2a/expected.json")
FOREIGN = [file for file, expected in EXPECTED.items() if expected.get("not_a_card")]
CARDS = [file for file in EXPECTED if file not in FOREIGN]
SIGNED = [file for file in CARDS if EXPECTED[file].get("signatures")]
SIGNATURES = [(file, n) for file in SIGNED for n in range(len(EXPECTED[file]["signatures"]))]
STATUSES = {"valid": "verified", "invalid": "invalid", "unknown-key": "no_key"}


def parsed(url: str) -> SplitResult:
    parts = urlsplit(url)
    return parts._replace(path=parts.path or "/")


def outline(agent: Json, skills: str, version: str) -> Json:
    """The vectors and the binary have different names for two fields."""
    endpoints = [
        (parsed(it["url"]), it["binding"], it.get(version), it.get("tenant"))
        for it in agent["endpoints"]
    ]
    return {"name": agent["name"], "skills": agent[skills], "endpoints": endpoints}


@pytest.mark.parametrize("file", CARDS)
def test_reads(offline: Locus, file: str) -> None:
    agents = offline.answer("inspect", shared(f"vectors/a2a/{file}"))["agents"]
    expected = EXPECTED[file].get("agents", [EXPECTED[file]])
    assert [outline(agent, "capabilities", "protocol_version") for agent in agents] == [
        outline(agent, "skills", "version") for agent in expected
    ]
    assert {(agent["protocol"], agent["trust"]["signed"]) for agent in agents} == {("a2a", False)}


@pytest.mark.parametrize("file", FOREIGN)
def test_knows_a_foreign_document(offline: Locus, file: str) -> None:
    answer = offline.answer("inspect", shared(f"vectors/a2a/{file}"), status=FAILURE)
    assert answer["agents"] == []
    assert problem_kinds(answer) == {"not-an-agent"}


def checked(offline: Locus, card: Path) -> Json:
    return offline.answer("inspect", card, "--card-keys", shared("vectors/a2a/jwks.json"))


@pytest.mark.parametrize(("file", "position"), SIGNATURES)
def test_each_signature_alone(offline: Locus, tmp_path: Path, file: str, position: int) -> None:
    card = vectors(f"a2a/{file}")
    card["signatures"] = [card["signatures"][position]]
    (tmp_path / file).write_text(json.dumps(card))
    answer = checked(offline, tmp_path / file)

    result, _, form = EXPECTED[file]["signatures"][position]["result"].partition(":")
    (trust,) = (agent["trust"] for agent in answer["agents"])
    assert (trust["signed"], trust["signature"]) == (result == "valid", STATUSES[result])
    covered = re.findall(r"card's (\w+) form \(SHA-256 ([\w-]+)\)", problem_text(answer))
    if form in ("", "raw"):
        assert covered == []
        assert bool(answer["problems"]) == (result != "valid")
    else:
        payload = shared(f"vectors/a2a/{file.removesuffix('.json')}.payload.txt").read_bytes()
        digest = base64.urlsafe_b64encode(hashlib.sha256(payload).digest()).decode().rstrip("=")
        assert covered == [(form, digest)]


@pytest.mark.parametrize("file", SIGNED)
def test_a_checked_card_reads_the_same(offline: Locus, file: str) -> None:
    (agent,) = checked(offline, shared(f"vectors/a2a/{file}"))["agents"]
    expected = EXPECTED[file]
    assert outline(agent, "capabilities", "protocol_version") == outline(
        expected, "skills", "version"
    )
    is_valid = any(it["result"].startswith("valid") for it in expected["signatures"])
    assert agent["signer"] == ("configured" if is_valid else None)
