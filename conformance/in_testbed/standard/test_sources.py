"""Each convention, as BIND and nginx serve it."""

from pathlib import Path

from support.binary import Locus, urls

CAPABILITIES = ["research", "draft", "review", "format", "translate"]


def test_dns_aid_gives_all_200_agents(locus: Locus) -> None:
    answer = locus.answer("discover", "org200.test")
    assert (answer["tier"], answer["problems"], len(answer["agents"])) == ("cold", [], 200)
    assert {
        agent["name"]: (agent["protocol"], agent["capabilities"], agent["realm"])
        for agent in answer["agents"]
    } == {
        f"a{n}": (
            "a2a" if n % 2 else "mcp",
            [CAPABILITIES[n % 5]],
            "staging" if n % 4 == 3 else "prod",
        )
        for n in range(200)
    }
    assert all(agent["trust"]["pinned"] for agent in answer["agents"])


def test_aid(locus: Locus) -> None:
    answer = locus.answer("discover", "aid.test")
    assert urls(answer) == ["https://aid.test/mcp"]
    assert [(it["protocol"], it["sources"]) for it in answer["agents"]] == [("mcp", ["aid"])]


def test_mcp_records(locus: Locus) -> None:
    answer = locus.answer("discover", "mcp.test")
    assert urls(answer) == ["https://mcp.test/private", "https://mcp.test/public"]
    assert [agent["auth"] for agent in answer["agents"]] == [["oauth2"], ["none"]]


def test_agent_card(locus: Locus) -> None:
    answer = locus.answer("discover", "a2a.test")
    (agent,) = answer["agents"]
    assert (agent["name"], agent["capabilities"]) == ("Thermostat", ["temperature.read"])
    assert (urls(answer), agent["sources"]) == (["https://a2a.test/a2a"], ["a2a"])


def test_a_list_of_1000_domains(locus: Locus, tmp_path: Path) -> None:
    domains = [f"d{n}.fleet.test" for n in range(1000)]
    untidy = ["\ufeff# The fleet", *domains, "", "D0.Fleet.Test.", "https://d1.fleet.test/"]
    (tmp_path / "fleet.txt").write_text("\r\n".join(untidy), encoding="utf-8")
    answers = locus.answers("discover", "--from", tmp_path / "fleet.txt")
    assert sorted((it["target"], urls(it), it["problems"]) for it in answers) == sorted(
        (domain, [f"https://{domain}/mcp"], []) for domain in domains
    )
