"""The AID reference's golden records, through `locus inspect`."""

import pytest

from support.binary import FAILURE, MATCH, Json, Locus, problem_kinds, problem_text, urls
from support.shared import vectors

GOLDEN = vectors("aid/golden.json")
# One DNS answer each, with the record to select or the error to give.
ANSWERS = [
    (case["name"], case.get("records") or [case["raw"]], case)
    for group in ("records", "invalid", "recordSets")
    for case in GOLDEN[group]
]
SELECTED = [
    pytest.param(records, expected, id=name)
    for name, records, case in ANSWERS
    if (expected := case.get("expected") or case.get("expectedSelected"))
]
REJECTED = [
    pytest.param(records, case.get("errorCode") or case["expectedErrorCode"], id=name)
    for name, records, case in ANSWERS
    if not case.keys() & {"expected", "expectedSelected"}
]
AUTH_NAMES = {"oauth2_code": "oauth2"}


def inspect(offline: Locus, records: list[str], status: int) -> Json:
    file = offline.home / "records.txt"
    file.write_text("\n".join(records))
    return offline.answer("inspect", file, status=status)


@pytest.mark.parametrize(("records", "expected"), SELECTED)
def test_selects(offline: Locus, records: list[str], expected: Json) -> None:
    answer = inspect(offline, records, MATCH)
    (agent,) = answer["agents"]
    assert urls(answer) == [expected["uri"]]
    assert (agent["dialect"], agent["protocol"]) == (expected["v"], expected["proto"])
    assert agent.get("description") == expected.get("desc")
    assert agent["auth"] == ([AUTH_NAMES[expected["auth"]]] if "auth" in expected else [])
    notes = {"pka": "unverified", "dep": "deprecated"}
    assert problem_kinds(answer) == {kind for key, kind in notes.items() if key in expected}


@pytest.mark.parametrize(("records", "code"), REJECTED)
def test_rejects(offline: Locus, records: list[str], code: str) -> None:
    answer = inspect(offline, records, FAILURE)
    assert answer["agents"] == []
    assert code in problem_text(answer)
