"""Real OpenAPI descriptions, through `locus inspect`."""

from urllib.parse import urlsplit

import pytest

from support.binary import Json, Locus, urls
from support.shared import shared, vectors

EXPECTED: dict[str, Json] = vectors("openapi/expected.json")


def parsed(url: str) -> tuple[str, str | None, int, str]:
    parts = urlsplit(url)
    default_port = 443 if parts.scheme == "https" else 80
    return parts.scheme, parts.hostname, parts.port or default_port, parts.path


@pytest.mark.parametrize("file", EXPECTED)
def test_reads(offline: Locus, file: str) -> None:
    expected = EXPECTED[file]
    path = shared(f"vectors/openapi/{file}")
    answer = offline.answer("inspect", path, "--base", expected["fetched_from"])
    (agent,) = answer["agents"]
    assert (agent["name"], agent["capabilities"]) == (expected["name"], expected["skills"])
    assert list(map(parsed, urls(answer))) == list(map(parsed, expected["endpoints"]))
    assert {endpoint["binding"] for endpoint in agent["endpoints"]} == {expected["binding"]}
    assert {
        operation: [endpoint["url"] for endpoint in endpoints]
        for operation, endpoints in agent.get("capability_endpoints", [])
    } == expected.get("operation_servers", {})
    assert (agent["protocol"], answer["problems"]) == ("openapi", [])
