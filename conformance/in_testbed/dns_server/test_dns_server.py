"""`locus serve --dns-listen` in front of BIND, asked by dig, delv, dnspython and our own client."""

import os
import re
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

import dns.edns
import dns.message
import dns.query
import dns.rcode
import pytest

from support.binary import NO_MATCH, Locus
from support.resolvers import dnsmasq, unbound
from support.serve import Server
from support.servers import Servers

FORWARDER = "127.0.0.40"
OUTSIDER = "192.0.2.7"
STAGING = b"\x00\x01\x01\x07staging"
DIG_HINT = f"+ednsopt=65430:{STAGING.hex()}"


@pytest.fixture
def forwarder(locus: Locus) -> Iterator[Server]:
    with Server(locus, "--dns-listen", f"{FORWARDER}:53", "--dns", "127.0.0.1") as server:
        yield server


def dig(*arguments: str, server: str = FORWARDER) -> str:
    return subprocess.check_output(
        ["dig", f"@{server}", "+tries=1", "+time=10", *arguments], text=True
    )


def listed(text: str) -> list[str]:
    return re.findall(r"(a\d+):", text.replace('" "', ""))


def ask(name: str, kind: str, hint: bytes | None = None) -> dns.message.Message:
    options: list[dns.edns.Option] = []
    if hint is not None:
        options.append(dns.edns.GenericOption(dns.edns.OptionType(65430), hint))
    query = dns.message.make_query(name, kind, use_edns=0, options=options)
    return dns.query.udp_with_fallback(query, FORWARDER, timeout=10)[0]


@pytest.mark.usefixtures("forwarder")
@pytest.mark.parametrize("transport", ["+notcp", "+tcp"])
def test_dig_gets_a_narrowed_index_and_an_echo(transport: str) -> None:
    narrowed = dig("TXT", "_index._agents.org200.test", DIG_HINT, transport)
    assert listed(narrowed) == [f"a{n}" for n in range(3, 200, 4)]
    assert "OPT=65430: 80 01 01" in narrowed
    whole = dig("TXT", "_index._agents.org200.test", transport)
    assert (len(listed(whole)), "65430" in whole) == (200, False)


@pytest.mark.usefixtures("forwarder")
@pytest.mark.parametrize(
    "flags", [[], ["+dnssec"], ["+noedns"], ["+cdflag", "+norecurse"]], ids=str
)
def test_without_a_hint_dig_sees_what_bind_says(flags: list[str]) -> None:
    for question in [
        "SVCB a1.signed.test",
        "TXT _index._agents.org20.test",
        "A missing.signed.test",
        "MX org1.test",
        "DNSKEY test",
    ]:
        arguments = [*question.split(), *flags, "+nocookie", "+nocmd", "+nostats", "+qid=7"]
        assert dig(*arguments) == dig(*arguments, server="127.0.0.1")


@pytest.mark.usefixtures("forwarder")
def test_delv_validates_through_it(servers: Servers, tmp_path: Path) -> None:
    flags, protocol, algorithm, *key = (servers.folder / "root.key").read_text().split()[4:]
    anchors = tmp_path / "anchors"
    anchors.write_text(
        f'trust-anchors {{ . static-key {flags} {protocol} {algorithm} "{"".join(key)}"; }};'
    )

    def delv(name: str) -> str:
        command = ["delv", f"@{FORWARDER}", "-a", str(anchors), "TXT", name]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        return done.stdout + done.stderr

    assert listed(dig("TXT", "_index._agents.signed.test", DIG_HINT)) == ["a3"]
    assert len(listed(dig("TXT", "_index._agents.signed.test", DIG_HINT, "+dnssec"))) == 4
    assert "; fully validated" in delv("_index._agents.signed.test")
    assert "negative response, fully validated" in delv("missing.signed.test")
    assert "validated" not in delv("_index._agents.bogus.test").replace("not validated", "")


@pytest.mark.usefixtures("forwarder")
def test_dnspython_shares_one_entry_across_deadlines(servers: Servers) -> None:
    with servers.watch() as traffic:
        for deadline in range(1, 10):
            hint = b"\x00\x02\x01\x07staging\x13\x01" + str(deadline).encode()
            reply = ask("_index._agents.org10.test", "TXT", hint)
            assert listed(reply.to_text()) == ["a3", "a7"]
            assert [option.to_wire() for option in reply.options] == [b"\x80\x01\x01"]
    assert traffic.questions.count(("_index._agents.org10.test", "TXT")) == 1
    assert len(listed(ask("_index._agents.org10.test", "TXT", STAGING[:-1]).to_text())) == 10


@pytest.mark.usefixtures("forwarder")
def test_our_client_finds_the_same_agents_through_it(locus: Locus) -> None:
    for target, options in [("org200.test", []), ("signed.test", ["--min-trust", "dnssec"])]:
        anchored = locus.with_settings(LOCUS_TRUST_ANCHOR=os.environ["TESTBED"] + "/root.key")
        command = ["discover", target, "--realm", "staging", "--no-store", "--send-hints", *options]
        direct, through = anchored.answer(*command), anchored.answer(*command, "--dns", FORWARDER)
        assert (through["agents"], through["problems"]) == (direct["agents"], [])
        assert ("echo" in through, bool(through["removed"])) == (not options, bool(options))


@pytest.mark.usefixtures("forwarder")
def test_an_agent_that_was_narrowed_away_is_not_taken_for_absent(
    locus: Locus, servers: Servers
) -> None:
    # The record at the flat name shadows the one that was left at the legacy name.
    servers.update(
        'update add moved.nothing.test 300 SVCB 1 new.nothing.test alpn=mcp key65404="prod"',
        "update add _moved._mcp._agents.nothing.test 300 SVCB 1 old.nothing.test key65404=staging",
    )
    wanted = ["discover", "nothing.test", "--name", "moved", "--realm", "staging"]
    answer = locus.answer(*wanted, "--send-hints", "--dns", FORWARDER, status=NO_MATCH)
    assert (answer["agents"], answer["problems"]) == ([], [])


def test_it_is_an_authority_for_all_and_a_forwarder_for_loopback_alone(
    locus: Locus, servers: Servers
) -> None:
    subprocess.run(["ip", "address", "replace", OUTSIDER, "dev", "lo"], check=True)
    zone = f"org10.test={servers.folder / 'db.org10.test'}"
    with Server(locus, "--dns-listen", "0.0.0.0:5353", "--zone", zone):
        for transport in ("+notcp", "+tcp"):
            outside = ["-p", "5353", "-b", OUTSIDER, transport]
            assert "status: REFUSED" in dig("A", "org1.test", *outside)
            answer = dig("TXT", "_index._agents.org10.test", DIG_HINT, *outside)
            assert (len(listed(answer)), "flags: qr aa rd;" in answer) == (10, True)
        assert "status: NOERROR" in dig("A", "org1.test", "-p", "5353")
        with servers.watch() as traffic:
            assert listed(dig("TXT", "_index._agents.org10.test", DIG_HINT, "-p", "5353")) == [
                "a3",
                "a7",
            ]
        assert traffic.questions == []
        for question in ("SVCB a1.org10.test", "SOA org10.test", "TXT _index._agents.org10.test"):
            arguments = [*question.split(), "+noall", "+answer"]
            assert dig(*arguments, "-p", "5353") == dig(*arguments, server="127.0.0.1") != ""


@pytest.mark.usefixtures("forwarder")
def test_probe_tells_the_servers_apart(locus: Locus, servers: Servers, tmp_path: Path) -> None:
    found = locus.answer("hint", "probe", "org10.test", "--dns", FORWARDER)
    assert [
        (hop["server"], hop["reaction"]) for hop in found["resolvers"] + found["authorities"]
    ] == [
        (f"{FORWARDER}:53", "echoes"),
        ("ns.test (127.0.0.1)", "ignores"),
    ]
    with unbound(tmp_path, servers) as resolver:
        stock = locus.answer(
            "hint", "probe", "org10.test", "--dns", resolver.address, status=NO_MATCH
        )
        assert stock["resolvers"][0]["reaction"] == "ignores"
    # dnsmasq passes on options that it does not know, which is why no cache may be narrowed for.
    with dnsmasq(tmp_path, upstream=FORWARDER) as resolver:
        assert locus.answer("hint", "probe", "org10.test", "--dns", resolver.address)["carried"]


@pytest.mark.usefixtures("forwarder")
def test_while_bind_is_silent_it_answers_from_its_cache_and_fails_the_rest(
    servers: Servers,
) -> None:
    ask("a0.org1.test", "SVCB")
    bind = int((servers.folder / "named.pid").read_text())
    os.kill(bind, signal.SIGSTOP)
    try:
        assert ask("a0.org1.test", "SVCB").answer
        assert ask("org1.test", "A").rcode() == dns.rcode.SERVFAIL
    finally:
        os.kill(bind, signal.SIGCONT)
    assert ask("org1.test", "A").answer
