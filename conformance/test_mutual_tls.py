"""A configured agent behind an nginx that demands client certificates made by OpenSSL."""

import json
import subprocess
from pathlib import Path

import pytest

from support.binary import BINARY, FAILURE, MATCH, Json, problem_text, urls
from support.shared import shared

ENDPOINT = "https://a2a.test/private/rpc"
NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "2"]


def certify(folder: Path, name: str, issuer: str | None = None) -> None:
    """Writes `name`.pem and `name`.key: a client of `issuer`, or else an authority."""
    command = ["openssl", "req", "-x509", *NEW_KEY, "-subj", f"/CN={name}"]
    command += ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
    if issuer:
        command += ["-CA", f"{issuer}.pem", "-CAkey", f"{issuer}.key"]
        command += ["-addext", "basicConstraints=CA:FALSE"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=30)


@pytest.fixture
def site(tmp_path: Path) -> Path:
    """What the testbed is to add: a card, and a rule that lets in the clients of `corp`."""
    for issuer, client in (("corp", "employee"), ("elsewhere", "stranger")):
        certify(tmp_path, issuer)
        certify(tmp_path, client, issuer)
    card = tmp_path / "www/a2a.test/private/card.json"
    card.parent.mkdir(parents=True)
    card.write_text(json.dumps({"name": "Ledger", "url": ENDPOINT}))
    rules = f"ssl_verify_client on; ssl_client_certificate {tmp_path}/corp.pem;"
    (tmp_path / "nginx.conf").write_text(rules)
    return tmp_path


def discover(site: Path, client: str | None, status: int) -> Json:
    agent: Json = {"agent_id": "ledger", "agent_card": "https://a2a.test/private/card.json"}
    if client:
        agent["credentials"] = {"certificate_file": f"{client}.pem", "key_file": f"{client}.key"}
    (site / "agents.json").write_text(json.dumps(agent))
    settings = [f"LOCUS_CONFIG={site}/agents.json", f"LOCUS_STORE={site}/store"]
    inside: list[str | Path] = ["env", *settings, BINARY, "discover", "ledger", "--json"]
    command = [shared("testbed/run"), "--extra", site, "--", *inside]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == status, f"{done.stdout}\n{done.stderr}"
    answer: Json = json.loads(done.stdout)
    return answer


def test_a_client_certificate_opens_the_card_and_nothing_is_stored(site: Path) -> None:
    assert urls(discover(site, "employee", MATCH)) == [ENDPOINT]
    stored = (file.read_bytes() for file in (site / "store").rglob("*") if file.is_file())
    assert not any(ENDPOINT.encode() in content for content in stored)


@pytest.mark.parametrize("client", [None, "stranger"])
def test_anyone_else_is_turned_away(site: Path, client: str | None) -> None:
    assert "400 Bad Request" in problem_text(discover(site, client, FAILURE))
