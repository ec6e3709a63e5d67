"""Python's keywords follow the same precedence as the command's flags, and give the same views."""

from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, NoReturn

import pytest

import agent_locus
from agent_locus import CallError, ConfiguredAgent, Failure, Locus, SettingError, Skill, _native
from support import binary


@dataclass(frozen=True)
class Layers:
    """The same settings, for Python and for the command, and a plainer way to say them."""

    file: str
    variables: dict[str, str]
    keywords: dict[str, Any]
    flags: str
    outcome: str


@pytest.mark.parametrize(
    "layers",
    [
        Layers("dnssec = false", {"LOCUS_DNSSEC": "1"}, {}, "", "--dnssec"),
        Layers("dnssec = true", {"LOCUS_DNSSEC": "0"}, {}, "", ""),
        Layers("dnssec = true", {"LOCUS_DNSSEC": "1"}, {"dnssec": False}, "--dnssec=false", ""),
        Layers("view = 'a'", {"LOCUS_VIEW": "b"}, {"view": None}, "", "--view b"),
        Layers(
            "negative_trust_anchors = ['file.test']",
            {"LOCUS_NEGATIVE_TRUST_ANCHOR": "variable.test"},
            {"negative_trust_anchors": ["given.test"]},
            "--negative-trust-anchor given.test",
            "--negative-trust-anchor file.test,given.test",
        ),
    ],
    ids=lambda layers: layers.file,
)
def test_python_and_the_command_agree(
    layers: Layers, card_url: str, silent_dns: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    config = tmp_path / "locus.toml"
    config.write_text(layers.file)
    targets = tmp_path / "targets"
    targets.write_text(card_url)
    common = {"LOCUS_DNS": silent_dns, "LOCUS_ALLOW": card_url.partition("/.well-known")[0]}
    command = binary.Locus(tmp_path, common)

    def view_in(store: str) -> str:
        return str(command.answer("skills", "list", "--store", tmp_path / store)["settings"])

    resolve: list[str | Path] = ["resolve", "--from", targets, "--source", "a2a", "--store"]
    command.run(*resolve, tmp_path / "plain", *layers.outcome.split())
    command.with_settings(**layers.variables).run(
        *resolve, tmp_path / "command", "--config", config, *layers.flags.split()
    )
    for name, value in (common | layers.variables).items():
        monkeypatch.setenv(name, value)
    with Locus(store=tmp_path / "python", config=config, **layers.keywords) as locus:
        locus.resolve(card_url, source="a2a")

    assert view_in("command") == view_in("plain")
    assert view_in("python") == view_in("plain")


def test_the_typed_keywords_are_the_librarys_settings() -> None:
    names = {name for name, _, _ in _native.SETTINGS} | {"agents", "credentials"}
    assert set(agent_locus.Settings.__annotations__) == names


def test_every_keyword_is_read_and_named_in_its_error() -> None:
    for name, _, _ in _native.SETTINGS:
        unusable: dict[str, Any] = {name: object()}
        with pytest.raises(SettingError, match=f"^{name}: "):
            Locus(**unusable)


@pytest.mark.parametrize("limit", [7200, 7200.0, "2h", "1h 60min", timedelta(hours=2)])
def test_a_duration_is_seconds_text_or_a_timedelta(limit: float | str | timedelta) -> None:
    with pytest.raises(SettingError, match=r"^stale_if_error: .*stale_limit, which is 2h$"):
        Locus(stale_limit=limit, stale_if_error="1h")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"strikes": 0}, "strikes: it must be from 1 to"),
        ({"retries": True}, "retries: "),
        ({"ejection_time": -1}, "ejection_time: -1 is not a number of seconds"),
        ({"stale_limit": "24"}, 'stale_limit: "24" is not a duration'),
        ({"hot_bytes": "lots"}, 'hot_bytes: "lots" is not a size'),
        ({"store": True}, "store: "),
    ],
)
def test_a_value_that_makes_no_sense_is_refused(settings: dict[str, Any], words: str) -> None:
    with pytest.raises(SettingError, match=words):
        Locus(**settings)


def test_a_seed_is_read_beside_store_false(tmp_path: Path) -> None:
    with pytest.raises(SettingError, match=r"^seed: .*missing\.jsonl"):
        Locus(store=False, seed=tmp_path / "missing.jsonl")


@pytest.mark.parametrize("retries", [0, 2])
def test_retries_limit_the_attempts(retries: int, card_url: str, silent_dns: str) -> None:
    def refuse(_: Skill) -> NoReturn:
        raise Failure("unreachable", "refused", not_sent=True)

    agents = [ConfiguredAgent("ledger", card_url)]
    locus = Locus(retries=retries, agents=agents, dns=silent_dns)
    with locus, pytest.raises(CallError) as error:
        locus.invoke("ledger", refuse)
    assert error.value.attempts == retries + 1
