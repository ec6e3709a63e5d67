"""The servers stop, so this needs a testbed to itself."""

from support.binary import FAILURE, Locus, problem_kinds
from support.servers import Servers

RESOLVE = ("resolve", "org200.test", "--capability", "draft", "--transport", "mcp")


def test_a_skill_is_hot_after_a_restart_with_no_servers(locus: Locus, servers: Servers) -> None:
    learned = locus.answer(*RESOLVE)
    (agent,) = learned["agents"]
    assert (learned["tier"], agent["protocol"], agent["capabilities"]) == ("cold", "mcp", ["draft"])

    servers.stop()
    recalled = locus.answer(*RESOLVE)
    assert (recalled["tier"], recalled["stale"], recalled["agents"]) == ("hot", False, [agent])

    # An outage is not absence.
    unknown = locus.answer("resolve", "aid.test", status=FAILURE)
    assert unknown["agents"] == []
    assert problem_kinds(unknown) & {"dns", "timeout"}
