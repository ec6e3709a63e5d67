"""The JSON API beside the command."""

import pytest

from support.api import get
from support.binary import Json, Locus, problem_kinds
from support.serve import Server
from support.servers import Servers

CARD = "https://a2a.test/.well-known/agent-card.json"


def without_times(answer: Json) -> Json:
    return answer | {"elapsed_ms": None, "age_s": None}


@pytest.mark.parametrize("verb", ["discover", "resolve"])
@pytest.mark.parametrize(("realm", "status"), [("staging", 0), ("moon", 1)])
def test_the_json_is_the_commands(locus: Locus, verb: str, realm: str, status: int) -> None:
    locus = locus.with_settings(LOCUS_NO_STORE="1")
    printed = locus.answer(verb, "org10.test", "--realm", realm, status=status)
    with Server(locus) as server:
        served = get(server, f"/v1/{verb}", target="org10.test", realm=realm).json()
    assert without_times(served) == without_times(printed)


def test_a_url_as_a_target_allows_nothing(guarded: Locus, servers: Servers) -> None:
    # The command allows the origin that it is given, and shares its store with the server.
    guarded.run("resolve", CARD)
    with Server(guarded) as server, servers.watch() as traffic:
        for path in ["/v1/discover", "/v1/resolve"]:
            response = get(server, path, target=CARD)
            assert (response.status_code, problem_kinds(response.json())) == (502, {"forbidden"})
    assert not traffic.requests
