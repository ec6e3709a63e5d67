"""Hosts whose own DNS and TLS settings are odd."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from support.binary import Locus
from support.servers import Servers


@pytest.fixture
def resolv_conf(servers: Servers) -> Iterator[Path]:
    """The testbed's own file, which stands at /etc/resolv.conf inside it."""
    file = Path(os.environ["TESTBED"], "resolv.conf")
    usual = file.read_bytes()
    yield file
    file.write_bytes(usual)


def test_bad_lines_and_search_domains_change_nothing(
    locus: Locus, servers: Servers, resolv_conf: Path
) -> None:
    resolv_conf.write_text(
        "nameserver not-an-address\nnonsense\nsearch aid.test ..\noptions ndots:9 odd\n"
        "nameserver 127.0.0.1\n"
    )
    with servers.watch() as traffic:
        answer = locus.answer("discover", "org1.test", "--source", "dns-aid,aid")
    assert len(answer["agents"]) == 1
    assert traffic.questions
    assert "aid.test" not in str(traffic.questions)


def test_no_name_server_is_an_error_and_no_other_is_asked(locus: Locus, resolv_conf: Path) -> None:
    resolv_conf.write_text("# none\n")
    done = locus.run("discover", "aid.test", "--source", "aid", "--json", status=2)
    assert "they name no server" in json.loads(done.stdout)["problems"][0]["message"]


def test_dns_needs_no_root_certificates(locus: Locus, tmp_path: Path) -> None:
    bare = locus.with_settings(SSL_CERT_FILE=str(tmp_path / "none"), SSL_CERT_DIR=str(tmp_path))
    assert len(bare.answer("resolve", "aid.test")["agents"]) == 1
    done = bare.run("resolve", "a2a.test", status=2)
    assert "no root certificates" in done.stderr
