"""An empty result has the right exit code, and says why."""

from support.binary import FAILURE, NO_MATCH, Locus, problem_kinds, problem_text
from support.servers import Servers


def test_a_domain_with_nothing_says_what_was_tried(locus: Locus) -> None:
    answer = locus.answer("discover", "nothing.test", status=NO_MATCH)
    assert (answer["agents"], answer["problems"]) == ([], [])
    done = locus.run("resolve", "nothing.test", status=NO_MATCH)
    for place in ("_index._agents.nothing.test", "_agent.nothing.test", "_mcp.nothing.test"):
        assert place in done.stdout + done.stderr


def test_one_empty_target_decides_the_exit_code_and_spoils_no_other(locus: Locus) -> None:
    answers = locus.answers("discover", "aid.test", "nothing.test", status=NO_MATCH)
    assert {it["target"]: len(it["agents"]) for it in answers} == {"aid.test": 1, "nothing.test": 0}


def test_an_invalid_domain_is_bad_usage(locus: Locus, servers: Servers) -> None:
    with servers.watch() as traffic:
        done = locus.run("discover", "no..such.test", status=FAILURE)
    assert "no..such.test" in done.stderr
    assert traffic.questions == []


def test_loopback_is_refused_until_it_is_allowed(guarded: Locus, servers: Servers) -> None:
    with servers.watch() as traffic:
        refused = guarded.answer("discover", "a2a.test", status=FAILURE)
    assert (refused["agents"], traffic.requests) == ([], [])
    assert problem_kinds(refused) == {"forbidden"}
    assert "allow 127.0.0.1" in problem_text(refused)

    assert len(guarded.answer("discover", "a2a.test", "--allow", "127.0.0.1")["agents"]) == 1


def test_min_trust_signed_matches_no_unsigned_agent(locus: Locus) -> None:
    answer = locus.answer("discover", "signed.test", "--min-trust", "signed", status=NO_MATCH)
    assert (answer["agents"], problem_kinds(answer)) == ([], {"unverified"})
