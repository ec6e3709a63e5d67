"""The agent-hint option and its echo, through `locus hint`."""

import pytest

from support.binary import FAILURE, Locus
from support.hints import CASES, options_for

MALFORMED = [name for name, case in CASES.items() if case["expect"] == "error"]
WELL_FORMED = [name for name in CASES if name not in MALFORMED]
CANONICAL = [name for name, it in CASES.items() if it["canonical"] and it["kind"] == "request"]


def decoding(name: str) -> list[str]:
    return ["hint", "decode", "--kind", CASES[name]["kind"], CASES[name]["hex"]]


@pytest.mark.parametrize("name", WELL_FORMED)
def test_decodes(offline: Locus, name: str) -> None:
    assert offline.answer(*decoding(name)) == CASES[name]["expect"]


@pytest.mark.parametrize("name", MALFORMED)
def test_refuses(offline: Locus, name: str) -> None:
    assert offline.run(*decoding(name), "--json", status=FAILURE).stdout.strip() == '"error"'


@pytest.mark.parametrize("name", CANONICAL)
def test_encodes(offline: Locus, name: str) -> None:
    encoded = offline.run("hint", "encode", *options_for(CASES[name]["expect"]))
    assert encoded.stdout.strip() == CASES[name]["hex"]
