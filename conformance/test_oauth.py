"""OAuth against Authlib and the official MCP server, and in the official MCP conformance suite."""

import asyncio
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from joserfc.jwk import ECKey, OKPKey, RSAKey
from mcp import Client, MCPError

from agent_locus import Credential, Locus, OAuthDetails, Secret, SettingError
from support import binary
from support.node import MCP_SUITE, NODE
from support.oauth import CLIENT_ID, SCOPE, SECRET, Issuer, Registration, protected_server
from support.oauth_client import routed_client
from support.shared import CHECKOUT


class Setup:
    def __init__(self, issuer: Issuer, url: str, runs: list[str], key: bytes | None) -> None:
        self.issuer = issuer
        self.url = url
        self.runs = runs
        self.greeted: list[str] = []
        self.credential = Credential.oauth(
            issuer.url,
            CLIENT_ID,
            client_secret=None if key else Secret.callback(CLIENT_ID, lambda: SECRET),
            private_key_pem=key,
            scopes=SCOPE,
        )

    async def greet(self, client: Client) -> None:
        name = f"guest {len(self.greeted)}"
        assert not (await client.call_tool("greet", {"name": name})).is_error
        self.greeted.append(name)
        assert self.runs == self.greeted


@contextmanager
def set_up(kind: str, lifetime: int) -> Iterator[Setup]:
    """`kind` is a method that uses the secret, or an algorithm and perhaps `/traditional`."""
    registration, pem = Registration(kind), None
    if not kind.startswith("client_secret"):
        algorithm, _, form = kind.partition("/")
        keys: dict[str, ECKey | RSAKey | OKPKey] = {
            "ES256": ECKey.generate_key("P-256"),
            "RS256": RSAKey.generate_key(2048),
            "EdDSA": OKPKey.generate_key("Ed25519"),
        }
        key = keys[algorithm]
        assert key.private_key
        layout = PrivateFormat.TraditionalOpenSSL if form else PrivateFormat.PKCS8
        pem = key.private_key.private_bytes(Encoding.PEM, layout, NoEncryption())
        registration = Registration("private_key_jwt", key.import_key(key.as_pem(private=False)))
    issuer = Issuer(registration, lifetime)
    runs: list[str] = []
    with issuer.serving(), protected_server(issuer, runs) as url:
        yield Setup(issuer, url, runs, pem)


@pytest.fixture(autouse=True)
def _allow_an_issuer_on_plain_http(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")


@pytest.mark.parametrize(
    "kind",
    [
        "client_secret_basic",
        "client_secret_post",
        "ES256",
        "ES256/traditional",
        "RS256",
        "RS256/traditional",
        "EdDSA",
    ],
)
def test_one_client_outlives_its_tokens(kind: str) -> None:
    async def run(setup: Setup) -> None:
        async with routed_client(setup.credential, setup.url) as client:
            while len(setup.issuer.grants) < 3:
                await setup.greet(client)
                await asyncio.sleep(0.1)

    with set_up(kind, lifetime=2) as setup:
        asyncio.run(asyncio.wait_for(run(setup), 120))
    assert setup.greeted
    assert {grant.resource for grant in setup.issuer.grants.values()} == {setup.url}
    # A client that is registered for the second method is refused once.
    assert setup.issuer.token_requests - len(setup.issuer.grants) == (kind == "client_secret_post")


@pytest.mark.parametrize("kind", ["client_secret_basic", "ES256"])
def test_a_revoked_token_costs_no_call(kind: str) -> None:
    async def run(setup: Setup) -> None:
        async with routed_client(setup.credential, setup.url) as client:
            await setup.greet(client)
            setup.issuer.revoke_all()
            await setup.greet(client)

    with set_up(kind, lifetime=3600) as setup:
        asyncio.run(asyncio.wait_for(run(setup), 120))
    assert setup.issuer.token_requests == 2


@pytest.mark.parametrize("kind", ["client_secret_basic", "ES256"])
def test_a_failing_issuer_costs_only_the_calls_that_have_no_token(kind: str) -> None:
    async def first_failure(setup: Setup, client: Client) -> MCPError:
        while True:
            try:
                await setup.greet(client)
            except MCPError as error:
                return error
            await asyncio.sleep(0.05)

    async def run(setup: Setup) -> None:
        issuer = setup.issuer
        async with routed_client(setup.credential, setup.url) as client:
            await setup.greet(client)
            issuer.is_failing = True
            error = await first_failure(setup, client)
            # The token was due to be replaced two seconds before its end.
            assert time.time() > max(grant.expires_at for grant in issuer.grants.values()) - 1
            assert f"no OAuth token from {issuer.url}: it answered 503" in str(error)
            assert SECRET not in str(error)

            issuer.is_failing = False
            calls = len(setup.greeted)
            while len(setup.greeted) == calls:
                try:
                    await setup.greet(client)
                except MCPError:
                    await asyncio.sleep(0.2)

    with set_up(kind, lifetime=6) as setup:
        asyncio.run(asyncio.wait_for(run(setup), 120))
    assert setup.issuer.token_requests < 15


def test_discovery_shows_the_issuer_and_with_a_credential_the_tools(offline: binary.Locus) -> None:
    with set_up("client_secret_basic", lifetime=3600) as setup:
        origin = setup.url.removesuffix("/mcp")
        with Locus(allow=origin) as locus:
            (agent,) = locus.discover(setup.url)
        assert agent.oauth == OAuthDetails(setup.issuer.url, None, (SCOPE,))
        assert agent.capabilities == ()
        printed = offline.run("discover", setup.url).stdout
        assert f"issuer {setup.issuer.url}, scopes {SCOPE}" in printed

        oauth = {"issuer": setup.issuer.url, "client_id": CLIENT_ID, "client_secret": SECRET}
        entry = {"prefix": setup.url, "oauth": oauth | {"scopes": [SCOPE]}, "store": True}
        config = offline.home / "locus.json"
        config.write_text(json.dumps({"credentials": [entry]}))
        done = offline.run("discover", setup.url, "--config", config, "--json", "--explain")
        assert json.loads(done.stdout)["agents"][0]["capabilities"] == ["greet"]

    config.unlink()
    assert "a token from" in done.stderr
    files = [file.read_bytes() for file in offline.home.rglob("*") if file.is_file()]
    written = b"".join([done.stdout.encode(), done.stderr.encode(), *files])
    for secret in [SECRET, *setup.issuer.grants]:
        assert secret.encode() not in written


def test_a_credential_needs_a_secret_or_a_key_and_shows_neither() -> None:
    both = Credential.oauth("https://a.test", "me", client_secret=SECRET, private_key_pem=b"KEY")
    assert SECRET not in repr(both)
    assert "KEY" not in repr(both)
    for credential in [both, Credential.oauth("https://a.test", "me")]:
        with pytest.raises(SettingError, match="either `client_secret` or `private_key_pem`"):
            Locus(credentials={"https://b.test": credential})


@pytest.mark.parametrize("scenario", ["client-credentials-basic", "client-credentials-jwt"])
def test_the_official_suites_scenario_passes(scenario: str, tmp_path: Path) -> None:
    client = f"{sys.executable} -m support.oauth_client"
    arguments = ["--command", client, "--scenario", f"auth/{scenario}", "--timeout", "120000"]
    done = subprocess.run(
        [NODE, MCP_SUITE, "client", *arguments, "--output-dir", tmp_path],
        cwd=CHECKOUT / "conformance",
        capture_output=True,
        text=True,
        timeout=180,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    (report,) = tmp_path.rglob("checks.json")
    checks = [check for check in json.loads(report.read_text()) if check["status"] != "INFO"]
    assert {check["status"] for check in checks} == {"SUCCESS"}
    assert "valid-bearer-token" in {check["id"] for check in checks}
