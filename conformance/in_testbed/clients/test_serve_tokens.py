"""The SDKs with a token, which they also have to send with the requests that they make unasked."""

import re
import secrets
from dataclasses import replace
from pathlib import Path

import pytest

from support.clients import SESSION, Kind, connected, draft
from support.deployment import Deployment, wait_for
from support.served import A2A_TOKEN, CLIENTS, MCP_TOKEN, PYTHON_TOKEN, SERVED, TypeScript, serving
from support.servers import Servers

TOKEN = secrets.token_hex(16)


def with_token(kind: Kind, header: str) -> Kind:
    def written_out(example: str) -> str:
        value = f"Bearer {TOKEN}" if header == "Authorization" else TOKEN
        example = re.sub(r"Bearer \$?\{.*?\}", value, example)
        return re.sub('"?Authorization"?', f'"{header}"', example)

    recipe = kind.recipe
    if not isinstance(recipe, TypeScript):
        recipe = replace(recipe, setup=recipe.setup + written_out(PYTHON_TOKEN))
    elif kind.server == "a2a":
        recipe = recipe.redefine("factory", written_out(A2A_TOKEN))
    else:
        recipe = recipe.redefine("transport", written_out(MCP_TOKEN))
    return replace(kind, recipe=recipe)


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("serve-ts-mcp", "Authorization"),
        ("serve-ts-mcp-1", "Locus-Token"),
        ("serve-ts-a2a", "Locus-Token"),
        ("serve-mcp-session", "Authorization"),
        ("serve-mcp", "Locus-Token"),
        ("serve-a2a", "Authorization"),
        ("tools-ts-modern", "Authorization"),
        ("tools-ts-1", "Locus-Token"),
    ],
)
def test_a_client_fails_over_and_no_replica_sees_its_token(
    servers: Servers, tmp_path: Path, name: str, header: str
) -> None:
    kind = with_token(CLIENTS[name], header)
    with Deployment(servers, kind.server, "example.com") as agent:
        replicas = agent.move(2)
        with serving(tmp_path, LOCUS_TOKEN=TOKEN), connected(kind, tmp_path) as client:
            first = draft(client, agent)
            if name in SERVED and kind.request == SESSION:
                wait_for(lambda: agent.ledger.details("listened", first.address), "its stream")
            agent.kill(first)
            draft(client, agent)
            assert client.process.finish() == 0
        for replica in replicas:
            assert agent.ledger.details("authorized", replica.address) == []
