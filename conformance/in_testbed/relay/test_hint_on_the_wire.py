"""The agent-hint option in the packets that reach the relay."""

import struct

from support.binary import Locus
from support.hints import CASES, options_for
from support.servers import Servers

AGENT_HINT = 65430
TXT, OPT, SVCB, HTTPS = 16, 41, 64, 65
HEADER_BYTES = 12


def hints_in(query: bytes) -> tuple[int, list[str]]:
    """The type that a query asks for, and each agent-hint option that it carries, in hex."""
    after_name = query[query.index(0, HEADER_BYTES) + 1 :]
    (record_type,) = struct.unpack_from("!H", after_name)
    additional, hints = after_name[4:], []
    assert additional == b"" or struct.unpack_from("!BH", additional) == (0, OPT)
    options = additional[11:]
    while options:
        code, length = struct.unpack_from("!HH", options)
        if code == AGENT_HINT:
            hints.append(options[4 : 4 + length].hex())
        options = options[4 + length :]
    return record_type, hints


def queries_of(locus: Locus, servers: Servers, *options: str) -> list[tuple[int, list[str]]]:
    with servers.watch() as traffic:
        locus.run("discover", "org10.test", *options)
    queries = [hints_in(packet) for packet in traffic.packets]
    assert {TXT, SVCB} <= {record_type for record_type, _ in queries}
    return queries


def test_each_query_carries_its_own_hint_byte_for_byte(locus: Locus, servers: Servers) -> None:
    for case in (CASES["realm_only"], CASES["transport_a2a"]):
        # A catalog's pointer is no agent's record, so no hop should filter it by a hint.
        options = [*options_for(case["expect"]), "--source", "dns-aid,aid,mcp-dns"]
        for record_type, hints in queries_of(locus, servers, "--send-hints", *options):
            assert hints == ([case["hex"]] if record_type in (TXT, SVCB, HTTPS) else [])


def test_no_hint_is_sent_unasked(locus: Locus, servers: Servers) -> None:
    queries = queries_of(locus, servers, "--realm", "prod", "--deadline-ms", "30000")
    assert [hint for _, hints in queries for hint in hints] == []
