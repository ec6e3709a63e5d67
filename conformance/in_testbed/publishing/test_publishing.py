"""What `locus publish` writes, served by BIND and nginx, and read by the other SDKs."""

import asyncio
import json
import os
import shutil
import ssl
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import aid_py
import dns_aid
import httpx
import pytest
from a2a.client import A2ACardResolver
from a2a.client.card_resolver import parse_agent_card
from a2a.types import AgentCard
from a2a.utils.signing import InvalidSignaturesError, create_signature_verifier
from dns_aid.core import jwks
from jwt import PyJWK

from support.binary import NO_MATCH, Locus, problem_text
from support.official_server import serving
from support.servers import Servers

MCP, A2A, API = (
    "https://mcp.shop.test/office",
    "https://a2a.shop.test/office",
    "https://api.shop.test/",
)
MANIFEST = f"""
domain = "shop.test"
key = "key.pem"

[[agents]]
name = "billing"
protocol = "mcp"
endpoints = ["{MCP}"]
description = 'Issues "invoices" in Zürich'
realm = "prod"
policy = "https://shop.test/policy?v=1"
auth = "none"

[[agents]]
name = "desk"
protocol = "a2a"
endpoints = ["{A2A}"]
description = "Répond"
capabilities = ["render", "exchange"]
auth = "bearer"

[[agents]]
name = "files"
protocol = "openapi"
endpoints = ["{API}"]
"""
FLOW = {"tokenUrl": "https://shop.test/token", "scopes": {"read": "Reads"}}
OLD_SECURITY_SCHEMES = [
    {"type": "apiKey", "in": "header", "name": "X-Key"},
    {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"},
    {"type": "oauth2", "flows": {"password": FLOW, "clientCredentials": FLOW}},
    {"type": "openIdConnect", "openIdConnectUrl": "https://shop.test/openid"},
    {"type": "mutualTLS"},
]


@dataclass(frozen=True)
class Publisher:
    locus: Locus
    servers: Servers

    def deploy(self, manifest: str) -> str:
        """Publishes, serves the files, applies the changes, and returns them."""
        home = self.locus.home
        (home / "agents.toml").write_text(manifest)
        arguments: list[str | Path] = ["--out", home / "out", "--probe", "--nsupdate"]
        script = self.locus.run("publish", home / "agents.toml", *arguments).stdout
        shutil.copytree(home / "out/www", self.servers.folder / "www", dirs_exist_ok=True)
        subprocess.run(
            ["nsupdate"], input=f"server 127.0.0.1\n{script}", text=True, check=True, timeout=30
        )
        return script


@pytest.fixture(scope="module")
def publisher(servers: Servers, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Publisher]:
    locus = Locus(tmp_path_factory.mktemp("publisher"), {"LOCUS_ALLOW": "127.0.0.0/8"})
    locus.run("keygen", locus.home / "key.pem")
    hosts = ["shop.test", *(f"{it}.shop.test" for it in ("dns-aid", "mcp", "a2a", "api"))]
    with ExitStack() as running, pytest.MonkeyPatch.context() as patch:
        patch.setenv("DNS_AID_FETCH_ALLOWLIST", ",".join(hosts))
        running.enter_context(serving("office-mcp", MCP, "127.0.0.11"))
        running.enter_context(serving("office-a2a-1.0", A2A, "127.0.0.12"))
        running.enter_context(serving("office-fastapi", API, "127.0.0.13"))
        publisher = Publisher(locus, servers)
        publisher.deploy(MANIFEST)
        yield publisher


def verified_by_dns_aid() -> dict[str, dns_aid.AgentRecord]:
    found = asyncio.run(dns_aid.discover("shop.test", verify_signatures=True))
    assert all(it.signature_status == "verified" and it.cap_sha256_verified for it in found.agents)
    return {agent.name: agent for agent in found.agents}


def card_from_a2a_sdk() -> AgentCard:
    trust = ssl.create_default_context(cafile=os.environ["SSL_CERT_FILE"])

    def key_of(kid: str | None, jku: str | None) -> PyJWK:
        keys = httpx.get(str(jku), verify=trust).json()["keys"]
        return PyJWK(next(key for key in keys if key["kid"] == kid))

    async def fetch() -> AgentCard:
        async with httpx.AsyncClient(verify=trust) as client:
            resolver = A2ACardResolver(client, "https://shop.test")
            return await resolver.get_agent_card(
                signature_verifier=create_signature_verifier(key_of, ["ES256"])
            )

    return asyncio.run(fetch())


def test_bind_loads_the_zone_file(publisher: Publisher, tmp_path: Path) -> None:
    records = (publisher.locus.home / "out/records.zone").read_text()
    zone = tmp_path / "zone"
    zone.write_text(
        "@ 300 SOA ns.test. admin.test. 1 3600 600 86400 60\n@ 300 NS ns.test.\n" + records
    )
    loaded = subprocess.check_output(
        ["named-checkzone", "-q", "-o", "-", "shop.test", zone], text=True
    )
    assert len(loaded.splitlines()) == 2 + len(records.splitlines()) == 8


def test_it_passes_check_and_a_second_run_changes_nothing(publisher: Publisher) -> None:
    publisher.locus.run("check", "shop.test")
    assert publisher.deploy(MANIFEST) == ""
    assert "MCPv1" in subprocess.check_output(["dig", "+short", "TXT", "_mcp.shop.test"], text=True)


@pytest.mark.parametrize(
    ("agent", "arguments"),
    [
        ("billing", '{"invoice": "7"}'),
        ("files", '{"invoice": "7", "copies": 1}'),
        ("desk", '{"message": "7"}'),
    ],
)
def test_each_agent_can_be_called(publisher: Publisher, agent: str, arguments: str) -> None:
    assert (
        "7.pdf"
        in publisher.locus.run("call", f"shop.test,name={agent}", "render", arguments).stdout
    )


@pytest.mark.usefixtures("publisher")
def test_dns_aid_reads_and_verifies_it() -> None:
    agents = verified_by_dns_aid()
    assert {
        name: (it.protocol.value, it.endpoint_url.replace(":443", ""))
        for name, it in agents.items()
    } == {
        "billing": ("mcp", MCP),
        "desk": ("a2a", A2A),
        "files": ("https", API),
    }
    assert all({"render", "exchange"} <= set(it.capabilities) for it in agents.values())
    assert (agents["billing"].realm, agents["desk"].auth_type) == ("prod", "bearer")


@pytest.mark.usefixtures("publisher")
def test_aid_discovery_reads_it() -> None:
    record, ttl = aid_py.discover("shop.test", well_known_fallback=False)
    assert (record["uri"], record["proto"], record["desc"], ttl) == (
        MCP,
        "mcp",
        'Issues "invoices" in Zürich',
        300,
    )


def test_a2a_sdk_verifies_the_card_and_not_a_changed_one(publisher: Publisher) -> None:
    card = card_from_a2a_sdk()
    assert (card.supported_interfaces[0].url, list(card.security_schemes)) == (A2A, ["bearer"])

    served = publisher.servers.folder / "www/shop.test/.well-known/agent-card.json"
    genuine = served.read_text()
    served.write_text(genuine.replace("a2a.shop.test", "mcp.shop.test"))
    with pytest.raises(InvalidSignaturesError):
        card_from_a2a_sdk()
    served.write_text(genuine)


@pytest.mark.parametrize("scheme", OLD_SECURITY_SCHEMES)
def test_a2a_sdk_verifies_a_card_in_the_form_of_0_3(
    scheme: dict[str, object], tmp_path: Path
) -> None:
    skill = {"id": "a", "name": "A", "description": "A", "tags": [], "security": [{"it": ["read"]}]}
    card = {
        "protocolVersion": "0.3.0",
        "name": "Desk",
        "url": A2A,
        "supportsAuthenticatedExtendedCard": True,
        "securitySchemes": {"it": scheme},
        "security": [{"it": []}, {"it": ["write"]}],
        "skills": [skill],
    }
    (tmp_path / "card.json").write_text(json.dumps(card))
    agent = '[[agents]]\nname = "desk"\nprotocol = "a2a"\ncard = "card.json"'
    (tmp_path / "agents.toml").write_text(f'domain = "shop.test"\nkey = "key.pem"\n{agent}')
    locus = Locus(tmp_path, {})
    locus.run("keygen", tmp_path / "key.pem")
    locus.run("publish", tmp_path / "agents.toml", "--out", tmp_path / "out")

    files = tmp_path / "out/www/shop.test/.well-known"
    key = PyJWK(json.loads((files / "dns-aid-jwks.json").read_text())["keys"][0])
    published = parse_agent_card(json.loads((files / "agent-card.json").read_text()))
    create_signature_verifier(lambda _kid, _jku: key, ["ES256"])(published)
    assert published.capabilities.extended_agent_card


def test_a_rotation_and_a_change_are_no_downgrade_to_any_client(publisher: Publisher) -> None:
    strict = ["discover", "shop.test", "--min-trust", "signed", "--max-age", "0"]
    before = publisher.locus.answer(*strict)
    publisher.locus.run("keygen", publisher.locus.home / "new.pem")
    assert publisher.deploy(f'next_key = "new.pem"{MANIFEST}') == ""
    # In place of the hour for which the SDK keeps a domain's keys.
    jwks._jwks_cache.clear()
    assert len(verified_by_dns_aid()) == 3

    publisher.deploy(MANIFEST.replace("key.pem", "new.pem").replace("Répond", "Answers"))
    after = publisher.locus.answer(*strict)
    assert (len(before["agents"]), len(after["agents"]), after["problems"]) == (3, 3, [])
    assert len(verified_by_dns_aid()) == 3
    assert card_from_a2a_sdk().description == "Answers"


def test_check_names_a_dead_endpoint_and_a_certificate_near_its_end(publisher: Publisher) -> None:
    # The testbed's certificate lasts 30 days.
    soon = publisher.locus.answer("check", "shop.test", "--expiry-margin", "31d", status=NO_MATCH)
    for host in ("a2a", "dns-aid"):
        assert f"the certificate of https://{host}.shop.test expires at" in problem_text(soon)

    publisher.servers.update(
        "update delete a2a.shop.test A", "update add a2a.shop.test 300 A 127.0.0.14"
    )
    dead = publisher.locus.answer("check", "shop.test", status=NO_MATCH)
    publisher.servers.update(
        "update delete a2a.shop.test A", "update add a2a.shop.test 300 A 127.0.0.12"
    )
    assert f"endpoint of desk: {A2A}: there is no answer" in problem_text(dead)


def test_an_update_too_large_for_one_message_is_sent_in_parts(publisher: Publisher) -> None:
    agent = """
[[agents]]
name = "n{0}"
protocol = "mcp"
endpoints = ["{1}/{0}"]
capabilities = ["render"]
"""
    many = MANIFEST + "".join(agent.format(n, MCP) for n in range(300))
    assert publisher.deploy(many).count("send\n") > 1
    listing = ["discover", "shop.test", "--source", "dns-aid", "--max-age", "0"]
    assert len(publisher.locus.answer(*listing)["agents"]) == 303
    publisher.deploy(MANIFEST)
    assert len(publisher.locus.answer(*listing)["agents"]) == 3
