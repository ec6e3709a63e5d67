"""One `locus serve` as a team's ARD registry, for our client and for Hugging Face's."""

import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from support.api import TOKEN, get, token_options
from support.binary import FAILURE, Json, Locus, problem_text, urls
from support.serve import Server
from support.shared import CHECKOUT

HF_VENV = Path(os.environ.get("AGENT_LOCUS_HF_VENV", CHECKOUT / "target/hf-venv"))
TARGETS = ["org200.test", "a2a.test", "mcp.test", "openapi.test", "aid.test"]


@pytest.fixture
def registry(locus: Locus, tmp_path: Path) -> Iterator[Server]:
    with Server(locus, "--no-store", *token_options(tmp_path)) as server:
        for target in TARGETS:
            assert get(server, "/v1/discover", target=target).json()["agents"]
        yield server


def member_of(registry: Server, locus: Locus, token: str = TOKEN) -> Locus:
    settings = {
        "registries": [f"ard={registry.url}"],
        "credentials": [{"prefix": registry.url, "bearer": token}],
    }
    file = locus.home / "member.json"
    file.write_text(json.dumps(settings))
    return locus.with_settings(LOCUS_CONFIG=str(file), LOCUS_NO_STORE="1")


def names(answer: Json) -> set[str]:
    return {agent["name"] for agent in answer["agents"]}


def hf_discover(registry: Server, *arguments: str) -> subprocess.CompletedProcess[str]:
    command: list[str | Path] = [HF_VENV / "bin/hf-discover", "search", *arguments, "--json"]
    command += ["--registry-url", registry.url]
    return subprocess.run(command, env={}, capture_output=True, text=True, timeout=120, check=False)


def test_our_client_reads_every_page(locus: Locus, registry: Server) -> None:
    answer = member_of(registry, locus).answer("search", "translate", "--limit", "100")
    assert names(answer) == {f"a{number}" for number in range(4, 200, 5)}
    assert (answer["conclusive"], answer["problems"]) == (True, [])


@pytest.mark.parametrize("target", TARGETS)
def test_a_hit_is_confirmed_with_its_publisher(locus: Locus, registry: Server, target: str) -> None:
    published = get(registry, "/v1/discover", target=target).json()
    agent = published["agents"][0]
    filters = ["--text", agent["name"], "--name", agent["name"], "--transport", agent["protocol"]]
    skill = member_of(registry, locus).answer("resolve", *filters)
    assert skill["endpoint"]["url"] in urls(published)


def test_a_wrong_token_is_a_failure_and_no_empty_registry(locus: Locus, registry: Server) -> None:
    answer = member_of(registry, locus, "wrong").answer("search", "draft", status=FAILURE)
    assert "401 Unauthorized" in problem_text(answer)


def test_instances_may_name_each_other_and_themselves(locus: Locus) -> None:
    # The testbed's network is private, so these ports are free.
    first, second = "127.0.0.1:7421", "127.0.0.1:7422"
    options = ["--no-store", f"--registry=ard=http://{first}", f"--registry=ard=http://{second}"]
    # What a registry refers to passes through the address policy.
    options.append(f"--allow=127.0.0.0/8,http://{first},http://{second}")
    with (
        Server(locus, *options, listen=first) as one,
        Server(locus, *options, listen=second) as two,
    ):
        assert get(two, "/v1/discover", target="org10.test").is_success
        answer = get(one, "/v1/search", text="draft").json()
        registry = f"--registry=ard={one.url}"
        referred = locus.answer("search", "draft", registry, "--allow", two.url)
    assert names(answer) == names(referred) == {"a1", "a6"}
    for found in (answer, referred):
        assert found["conclusive"], problem_text(found)


def test_hugging_faces_client_accepts_every_kind_of_entry(registry: Server) -> None:
    for target in TARGETS:
        name = get(registry, "/v1/discover", target=target).json()["agents"][0]["name"]
        done = hf_discover(registry, name, "--token", TOKEN)
        assert done.returncode == 0, done.stderr
        assert name in [entry["displayName"] for entry in json.loads(done.stdout)["results"]]


def test_hugging_faces_client_filters_by_type(registry: Server) -> None:
    done = hf_discover(registry, "translate", "--kind", "mcp", "--limit", "50", "--token", TOKEN)
    found = {entry["displayName"] for entry in json.loads(done.stdout)["results"]}
    assert found == {f"a{number}" for number in range(4, 200, 10)}


def test_hugging_faces_client_is_told_that_it_needs_a_token(registry: Server) -> None:
    done = hf_discover(registry, "translate")
    assert done.returncode != 0
    assert "UNAUTHENTICATED" in done.stderr
