"""The catalog and the keyed index of vectors/dns-aid, with the results in its README."""

from support.binary import Json, Locus, problem_text
from support.servers import Servers


def discover(locus: Locus) -> Json:
    return locus.answer("discover", "orga.test", "--source", "catalog")


def outline(answer: Json) -> list[tuple[str, str, str, list[str]]]:
    return [
        (it["name"], it["protocol"], it["endpoints"][0]["url"], it["capabilities"])
        for it in answer["agents"]
    ]


def test_the_catalog_behind_the_pointer(locus: Locus, servers: Servers) -> None:
    with servers.watch() as traffic:
        answer = discover(locus)
    assert outline(answer) == [
        ("billing", "a2a", "https://a2a.orga.test:8443/rpc", ["invoice", "refund"]),
        ("doc-search", "mcp", "https://search.orga.test:7443/mcp", ["find", "fetch"]),
    ]
    assert "urn:air:orga.test:broken" in problem_text(answer)
    assert not [name for name, _ in traffic.questions if "urn" in name or "billing" in name]


def test_the_keyed_index_when_the_catalog_is_gone(locus: Locus, servers: Servers) -> None:
    catalog = servers.folder / "www/catalog.orga.test/.well-known/ai-catalog.json"
    aside = catalog.rename(catalog.with_suffix(".aside"))
    try:
        answer = discover(locus)
    finally:
        aside.rename(catalog)
    assert outline(answer) == [
        ("assistant", "mcp", "https://mcp.orga.test/mcp", ["summarize", "draft", "translate"]),
        ("kiosk", "a2a", "https://kiosk.orga.test:9443/a2a", ["check-in"]),
    ]
    assert "nameless" in problem_text(answer)
