"""An agent moves. No other test in this folder may use its domain."""

from support.binary import Locus, urls
from support.servers import Servers

RESOLVE = ("resolve", "org10.test", "--capability", "research", "--transport", "mcp")


def test_a_report_leads_to_one_rediscovery(locus: Locus, servers: Servers) -> None:
    (old,) = urls(locus.answer(*RESOLVE))
    servers.update(
        "update add moved.org10.test 300 A 127.0.0.1",
        "update delete a0.org10.test SVCB",
        'update add a0.org10.test 300 SVCB 1 moved.org10.test. alpn="mcp" port=443'
        ' key65400="https://agents.org10.test/cap/a0.json" key65404="prod"',
    )
    assert urls(locus.answer(*RESOLVE)) == [old]

    with servers.watch() as traffic:
        locus.run("report", old, "unreachable")
        moved = locus.answer(*RESOLVE)
    assert urls(moved) == [old.replace("//agents.", "//moved.")] != [old]
    assert [name for name, kind in traffic.questions if kind == "SVCB"] == ["a0.org10.test"]

    remembered = locus.answer(*RESOLVE)
    assert (remembered["tier"], urls(remembered)) == ("hot", urls(moved))
