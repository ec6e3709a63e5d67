"""schemathesis against /openapi.json. In the testbed, a generated target reaches nothing else."""

import subprocess
import sys
from pathlib import Path

import schemathesis

from support.api import TOKEN, get, token_options
from support.binary import Locus
from support.serve import Server

SCHEMATHESIS = Path(sys.executable).with_name("schemathesis")
CONFIG = Path(__file__).with_name("schemathesis.toml")


def test_the_server_keeps_to_its_description(locus: Locus, tmp_path: Path) -> None:
    with Server(locus, *token_options(tmp_path), "--retries", "0") as server:
        # So that listings and searches have something to show.
        assert get(server, "/v1/discover", target="org10.test").is_success
        assert get(server, "/v1/resolve", target="a2a.test").is_success
        command: list[str | Path] = [SCHEMATHESIS, "--config-file", CONFIG, "run"]
        command += [f"{server.url}/openapi.json", f"--header=Authorization: Bearer {TOKEN}"]
        subprocess.run(command, cwd=tmp_path, timeout=600, check=True)


def test_answers_about_every_kind_of_agent_fit_their_schemas(locus: Locus) -> None:
    """Generated filters seldom match an agent."""
    with Server(locus) as server:
        schema = schemathesis.openapi.from_dict(get(server, "/openapi.json").json())

        def status(path: str, **parameters: str) -> int:
            response = get(server, path, **parameters)
            schema[path]["GET"].validate_response(response)
            return response.status_code

        for target in ["org10.test", "a2a.test", "mcp.test", "openapi.test", "aid.test"]:
            assert status("/v1/discover", target=target) == 200
            assert status("/v1/resolve", target=target) == 200
            assert status("/v1/resolve", target=target, realm="moon") == 404
        # The address policy refuses plain HTTP.
        assert status("/v1/resolve", target="http://a2a.test/") == 502
        for path in ["/v1/skills", "/v1/search", "/agents"]:
            assert status(path) == 200
