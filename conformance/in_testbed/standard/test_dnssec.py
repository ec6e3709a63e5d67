"""DNSSEC against the zones that BIND has signed."""

import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support.binary import FAILURE, NO_MATCH, Locus, problem_kinds, problem_text
from support.servers import Servers, Traffic


def strict(anchor: Path) -> tuple[str | Path, ...]:
    return ("--min-trust", "dnssec", "--trust-anchor", anchor)


@pytest.fixture
def flags(servers: Servers) -> tuple[str | Path, ...]:
    return strict(servers.folder / "root.key")


def key_questions(traffic: Traffic) -> Counter[tuple[str, str]]:
    return Counter(it for it in traffic.questions if it[1] in ("DS", "DNSKEY", "NS"))


def test_a_signed_domain_gives_its_agents(locus: Locus, flags: tuple[str, ...]) -> None:
    answer = locus.answer("discover", "signed.test", *flags)
    proven = [agent["name"] for agent in answer["agents"] if agent["trust"]["dnssec"]]
    assert (proven, answer["problems"]) == (["a0", "a1", "a2", "a3"], [])


def test_a_broken_chain_is_refused_as_bogus(locus: Locus, flags: tuple[str, ...]) -> None:
    assert len(locus.answer("discover", "bogus.test")["agents"]) == 4
    answer = locus.answer("discover", "bogus.test", *flags, status=FAILURE)
    assert (answer["agents"], problem_kinds(answer)) == ([], {"tampered"})
    assert "bogus: no key of bogus.test matches its DS record" in problem_text(answer)


@pytest.mark.parametrize("domain", ["org10.test", "aid.test", "mcp.test"])
def test_an_unsigned_domain_gives_nothing_and_says_why(
    locus: Locus, flags: tuple[str, ...], domain: str
) -> None:
    answer = locus.answer("discover", domain, *flags, status=NO_MATCH)
    assert (answer["agents"], problem_kinds(answer)) == ([], {"unverified"})
    assert "not signed" in problem_text(answer)


@pytest.mark.parametrize("domain", ["nothing.test", "never.signed.test"])
def test_absence_is_no_problem(locus: Locus, flags: tuple[str, ...], domain: str) -> None:
    answer = locus.answer("discover", domain, "--source", "aid", *flags, status=NO_MATCH)
    assert (answer["agents"], answer["problems"]) == ([], [])


def test_each_key_is_fetched_once_for_all_domains(
    locus: Locus, servers: Servers, flags: tuple[str, ...]
) -> None:
    with servers.watch() as traffic:
        locus.answers("discover", "signed.test", "org10.test", *flags, status=NO_MATCH)
    zones = ("test", "signed.test", "org10.test")
    expected = [(".", "DNSKEY"), *((zone, kind) for zone in zones for kind in ("DS", "DNSKEY"))]
    assert key_questions(traffic) == Counter(expected)


def test_no_key_is_fetched_unless_asked_for(locus: Locus, servers: Servers) -> None:
    with servers.watch() as traffic:
        locus.answer("discover", "signed.test", "--trust-anchor", servers.folder / "root.key")
    assert traffic.questions
    assert not key_questions(traffic)


@pytest.mark.parametrize(
    "question", [". DNSKEY", ". DNSKEY +dnssec +multiline", "test DS", "signed.test DS +multiline"]
)
def test_what_dig_prints_is_an_anchor(locus: Locus, tmp_path: Path, question: str) -> None:
    anchor = tmp_path / "anchor"
    anchor.write_bytes(subprocess.check_output(["dig", *question.split()], timeout=30))
    assert len(locus.answer("discover", "signed.test", *strict(anchor))["agents"]) == 4
