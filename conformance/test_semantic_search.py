"""The default model, fetched from Hugging Face, on the public tool-search data."""

import json
import math
from pathlib import Path
from statistics import mean

import pytest

import agent_locus
from support.binary import NO_MATCH, Locus
from support.shared import shared, vectors

SKILLS = {
    "forecast": "Gives the weather for the coming days",
    "render": "Convert an invoice, quote or receipt to a PDF file",
    "charge": "Bills a customer's credit card",
}


def agent(name: str, skills: dict[str, str]) -> dict[str, object]:
    listed = [{"id": skill, "description": description} for skill, description in skills.items()]
    card = {"name": name, "url": f"https://{name}.test/a2a", "skills": listed}
    return {"agent_id": name, "agent_card": card}


@pytest.fixture(scope="module")
def models(tmp_path_factory: pytest.TempPathFactory) -> str:
    """Hugging Face's cache folder, which is empty at first."""
    return str(tmp_path_factory.mktemp("models"))


def test_the_model_is_fetched_once_and_then_works_offline(offline: Locus, models: str) -> None:
    config = offline.home / "locus.json"
    config.write_text(json.dumps([agent(name, {name: text}) for name, text in SKILLS.items()]))
    locus = offline.with_settings(LOCUS_CONFIG=str(config), HF_HUB_CACHE=models)
    search = ["search", "--tools", "will it rain tomorrow?"]
    locus.run(*search, status=NO_MATCH)
    assert "downloading" in locus.run(*search, "--semantic", "--deadline-ms=100000").stderr

    locus = locus.with_settings(HF_HUB_OFFLINE="1", LOCUS_SEMANTIC="1")
    found = locus.answer(*search)
    assert (found["tools"][0]["name"], found["conclusive"]) == ("forecast", True)
    assert "render.test" in locus.run("resolve", "--text", "turn this bill into a PDF").stdout
    locus.run("resolve", "--text", "delete the customer database", status=NO_MATCH)


@pytest.mark.parametrize(("semantic", "least"), [(False, 0.48), (True, 0.65)])
def test_the_ranking_holds_on_a_sample_of_the_public_requests(
    semantic: bool, least: float, models: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("HF_HUB_CACHE", models)
    config = tmp_path / "locus.json"
    config.write_text(json.dumps(agent("all", vectors("tool-search/tools.json"))))
    lines = shared("vectors/tool-search/single.jsonl").read_bytes().splitlines()
    gains = []
    with agent_locus.Locus(config=config, semantic=semantic) as locus:
        for request in map(json.loads, lines[::10]):
            found = locus.search_tools(request["text"], limit=5, deadline=300)
            assert found.conclusive, found.problems
            ranks = (rank for rank, hit in enumerate(found) if hit.name in request["tools"])
            gains.append(sum(1 / math.log2(rank + 2) for rank in ranks))
    assert mean(gains) >= least
