"""`skills()` and `check`, with an agent on loopback."""

import asyncio
import pickle
import time
from collections.abc import Iterator
from pathlib import Path

import pytest

from agent_locus import Locus, Query, QueryError, StoreError


@pytest.fixture(autouse=True)
def origin(card_url: str, silent_dns: str, monkeypatch: pytest.MonkeyPatch) -> str:
    origin = card_url.partition("/.well-known")[0]
    monkeypatch.setenv("LOCUS_DNS", silent_dns)
    monkeypatch.setenv("LOCUS_ALLOW", origin)
    return origin


@pytest.fixture
def locus(card_url: str, origin: str, tmp_path: Path) -> Iterator[Locus]:
    with Locus(store=tmp_path / "store") as made:
        made.resolve(card_url, source="a2a")
        yield made


def test_a_skill_is_listed_reported_verified_and_forgotten(
    locus: Locus, card_url: str, origin: str
) -> None:
    skills = locus.skills()
    (info,) = skills.list()
    assert (info.query, info.scope) == (Query(card_url, source="a2a"), "")
    assert (info.agent.name, info.endpoint.url) == ("Ledger", f"{origin}/a2a")
    assert (info.standing, info.stale, info.choice.matches) == ("healthy", False, 1)
    assert info.checked_at <= time.time() + 1 < info.fresh_until <= info.usable_until
    assert pickle.loads(pickle.dumps(info)) == info
    assert (len(skills.show(card_url)), len(skills.show("other.test"))) == (1, 0)

    (verified,) = skills.verify()
    assert verified.after is not None
    assert (verified.after.url, verified.error) == (verified.before.endpoint.url, None)

    assert skills.report(info.endpoint.url, "unreachable") == 1
    (failing,) = skills.list()[0].failing_endpoints
    assert (failing.url, failing.outcome, failing.failures) == (info.endpoint.url, "unreachable", 1)

    skills.forget(card_url)
    assert skills.list() == ()


def test_an_export_is_imported_elsewhere(locus: Locus, card_url: str) -> None:
    async def main() -> None:
        export = await locus.aio.skills().export()
        with Locus() as other:
            skills = other.aio.skills()
            assert (await skills.import_(export)).added == 1
            assert (await skills.import_(export + b"{}\n")).problems[0].kind == "malformed"
            assert other.hot(card_url, source="a2a") is not None
            await skills.forget_all()
            assert await skills.list() == ()

    asyncio.run(main())


def test_a_tenant_sees_only_its_own_skills(locus: Locus, card_url: str, origin: str) -> None:
    guest = locus.scoped("guest", allow=origin)
    guest.resolve(card_url, source="a2a")
    assert [it.scope for it in guest.skills().list()] == ["guest"]
    assert [it.scope for it in locus.skills().of_all_scopes().list()] == ["", "guest"]
    guest.skills().forget_all()
    assert [it.scope for it in locus.skills().of_all_scopes().list()] == [""]


def test_bad_input_and_a_broken_store_are_errors(locus: Locus, tmp_path: Path) -> None:
    with pytest.raises(QueryError, match="not a domain"):
        locus.skills().show("not a domain")
    with pytest.raises(ValueError, match="not an export"):
        locus.skills().import_(b"hello")
    (tmp_path / "file").touch()
    with pytest.raises(StoreError):
        Locus(store=tmp_path / "file/store").skills().list()


def test_check_gives_what_is_published_and_what_is_wrong(card_url: str) -> None:
    with Locus() as locus:
        checkup = locus.check(card_url)
        assert {agent.name for agent in checkup.agents} == {"Ledger"}
        assert checkup.disagreements == ()
        refused = asyncio.run(locus.scoped("guest").aio.check(card_url))
    assert (refused.agents, refused.clean) == ((), False)
    assert "forbidden" in {problem.kind for problem in refused.problems}
