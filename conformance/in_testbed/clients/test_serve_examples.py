"""The clients of docs/serve-clients.md, as they stand there."""

import secrets
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from support.binary import Locus
from support.deployment import Deployment
from support.node import NODE, PROJECT, TSC
from support.served import (
    A2A_TOKEN,
    AT_OWN_TOOLS,
    CURL_WITH_TOKEN,
    CURL_WITH_TWO_TOKENS,
    MCP_TOKEN,
    TS_A2A,
    TS_MCP,
    examples,
    serving,
)
from support.servers import Servers
from support.shared import CHECKOUT

GO = CHECKOUT / "target/go/bin/go"
TOKEN = secrets.token_hex(16)
CURL, CURL_ON_A_SOCKET = examples("curl")
MCP_WITH_TOKEN = TS_MCP.redefine("transport", MCP_TOKEN).body
A2A_WITH_TOKEN = TS_A2A.redefine("factory", A2A_TOKEN).body
MCP_AT_OWN_TOOLS = AT_OWN_TOOLS["tools-ts"].recipe.body


@pytest.fixture
def project() -> Iterator[Path]:
    """A folder from which Node finds the packages."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "node_modules").symlink_to(PROJECT / "node_modules")
        yield Path(folder)


def run(folder: Path, *command: str | Path, **variables: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        cwd=folder,
        env=Locus(folder, variables).environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
        check=False,
    )


def run_example(folder: Path, code: str, token: str = "") -> subprocess.CompletedProcess[str]:
    if code.startswith("curl"):
        return run(folder, "sh", "-c", code, LOCUS_TOKEN=token, AGENT_TOKEN="for-the-agent")
    if code.startswith("package main"):
        (folder / "main.go").write_text(code)
        return run(folder, GO, "run", "main.go", GOCACHE=str(CHECKOUT / "target/go-cache"))
    (folder / "main.mts").write_text(code)
    return run(folder, NODE, "main.mts", LOCUS_TOKEN=token)


def assert_ran_once(done: subprocess.CompletedProcess[str], agent: Deployment) -> None:
    assert done.returncode == 0, done.stdout
    (address,) = agent.ledger.runs("tides")
    assert f"tides ran at {address}" in done.stdout


@pytest.mark.parametrize(
    ("kind", "code", "arguments"),
    [
        pytest.param("mcp", TS_MCP.body, [], id="ts-mcp"),
        pytest.param("mcp", MCP_AT_OWN_TOOLS, [], id="ts-tools"),
        pytest.param("a2a", TS_A2A.body, [], id="ts-a2a"),
        pytest.param("fastapi", *examples("Go"), [], id="go"),
        pytest.param("fastapi", CURL, [], id="curl"),
        pytest.param("fastapi", CURL_ON_A_SOCKET, ["--listen", "unix:locus.sock"], id="socket"),
    ],
)
def test_an_example_works(
    servers: Servers,
    project: Path,
    monkeypatch: pytest.MonkeyPatch,
    kind: str,
    code: str,
    arguments: list[str],
) -> None:
    monkeypatch.chdir(project)
    with Deployment(servers, kind, "example.com") as agent, serving(project, *arguments):
        agent.move()
        assert_ran_once(run_example(project, code), agent)


@pytest.mark.parametrize(
    ("kind", "code"),
    [("mcp", MCP_WITH_TOKEN), ("a2a", A2A_WITH_TOKEN), ("fastapi", CURL_WITH_TOKEN)],
    ids=["ts-mcp", "ts-a2a", "curl"],
)
def test_an_example_works_only_with_the_token(
    servers: Servers, project: Path, kind: str, code: str
) -> None:
    with Deployment(servers, kind, "example.com") as agent, serving(project, LOCUS_TOKEN=TOKEN):
        (replica,) = agent.move()
        refused = run_example(project, code, token="not-the-right-token")
        assert refused.returncode != 0
        assert "401" in refused.stdout

        assert_ran_once(run_example(project, code, token=TOKEN), agent)
        assert agent.ledger.details("authorized", replica.address) == []


def test_the_agent_gets_only_its_own_token(servers: Servers, project: Path) -> None:
    with (
        Deployment(servers, "fastapi", "example.com") as agent,
        serving(project, LOCUS_TOKEN=TOKEN),
    ):
        (replica,) = agent.move()
        assert_ran_once(run_example(project, CURL_WITH_TWO_TOKENS, token=TOKEN), agent)
        assert agent.ledger.details("authorized", replica.address) == ["Bearer for-the-agent"]


def test_the_typescript_examples_have_the_right_types(project: Path) -> None:
    programs = [TS_MCP.body, MCP_AT_OWN_TOOLS, MCP_WITH_TOKEN, TS_A2A.body, A2A_WITH_TOKEN]
    for number, code in enumerate(programs):
        (project / f"{number}.mts").write_text(code)
    (project / "tsconfig.json").write_text((PROJECT / "tsconfig.json").read_text())
    done = run(project, NODE, TSC)
    assert done.returncode == 0, done.stdout
