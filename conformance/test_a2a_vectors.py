"""Real and sample agent cards, through `locus inspect`. Signatures are not checked."""

from urllib.parse import SplitResult, urlsplit

import pytest

from support.binary import FAILURE, Json, Locus, problem_kinds
from support.shared import shared, vectors

EXPECTED: dict[str, Json] = vectors("a2a/expected.json")
FOREIGN = [file for file, expected in EXPECTED.items() if expected.get("not_a_card")]
CARDS = [file for file in EXPECTED if file not in FOREIGN]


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
