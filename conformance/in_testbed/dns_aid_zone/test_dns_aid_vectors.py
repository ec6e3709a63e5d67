"""The two domains of vectors/dns-aid, with the results in its README."""

from urllib.parse import urlsplit

from support.binary import Json, Locus, problem_text


def discover(locus: Locus, domain: str) -> Json:
    return locus.answer("discover", domain, "--source", "dns-aid")


def places(agent: Json) -> list[str]:
    endpoints = (urlsplit(endpoint["url"]) for endpoint in agent["endpoints"])
    return [f"{url.hostname}:{url.port or 443}".replace(".orga.test", "") for url in endpoints]


def test_the_publishers_own_output(locus: Locus) -> None:
    answer = discover(locus, "orga.test")
    assert sorted(
        (it["name"], it["protocol"], places(it), it["capabilities"], it["realm"])
        for it in answer["agents"]
    ) == [
        ("archive", "mcp", ["web:443"], ["store"], "prod"),
        ("assistant", "mcp", ["mcp:443"], ["summarize", "draft", "translate"], "prod"),
        ("billing", "a2a", ["a2a:8443"], ["invoice", "refund"], "staging"),
        ("demoted", "mcp", ["web:443"], ["review"], "prod"),
        ("lapsed", "mcp", ["web:443"], [], "prod"),
        ("notes", "https", ["web:443"], ["notes", "search"], None),
        ("offline", "mcp", ["web:443"], ["archive"], None),
        ("oldsig", "mcp", ["web:443"], [], "prod"),
    ]
    agents = {agent["name"]: agent for agent in answer["agents"]}
    assert agents["assistant"]["endpoints"][0]["url"] == "https://mcp.orga.test/mcp"
    assert (agents["assistant"]["auth"], agents["billing"]["auth"]) == (["bearer"], ["oauth2"])
    assert agents["demoted"]["policy"] == "https://orga.test/policy.json"
    assert {name for name, it in agents.items() if it["trust"]["pinned"]} == {
        "assistant",
        "billing",
    }
    statuses = {name: it["trust"]["signature"] for name, it in agents.items()}
    assert {name: status for name, status in statuses.items() if status} == {
        "assistant": "verified",
        "lapsed": "expired",
        "oldsig": "verified_endpoint_only",
    }
    assert [name for name, it in agents.items() if it["trust"]["signed"]] == ["assistant"]

    assert "gone" in problem_text(answer)
    badhash, edited = sorted(it["message"] for it in answer["problems"] if it["kind"] == "tampered")
    assert badhash.startswith("badhash:")
    assert edited == "edited: the record's signature was made for other data"


def test_only_the_verified_record_counts_as_signed(locus: Locus) -> None:
    answer = locus.answer("discover", "orga.test", "--min-trust", "signed")
    assert [(it["name"], it["signer"]) for it in answer["agents"]] == [
        ("assistant", "https://dns-aid.orga.test")
    ]


def test_the_cases_that_the_reference_gets_wrong(locus: Locus) -> None:
    answer = discover(locus, "edge.orga.test")
    assert sorted(
        (it["name"], it["protocol"], places(it), it["realm"]) for it in answer["agents"]
    ) == [
        ("dual", "a2a", ["a2a:443"], None),
        ("dual", "mcp", ["mcp:443"], None),
        ("hop", "mcp", ["web:3333"], None),
        ("oldbap", "mcp", ["web:443"], None),
        ("ranked", "mcp", ["web:1010", "web:2020"], None),
        ("self", "mcp", ["self.edge:443"], None),
        ("strict", "mcp", ["web:2222"], "prod"),
        ("utf", "mcp", ["web:443"], "zürich"),
    ]
    (oldbap,) = (agent for agent in answer["agents"] if agent["name"] == "oldbap")
    assert oldbap["endpoints"][0]["protocol_version"] == "1"
    assert "loop" in problem_text(answer)
