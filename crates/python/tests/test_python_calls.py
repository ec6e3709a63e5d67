"""`invoke` and the httpx mapping, against a server on loopback."""

import asyncio
import json
import socket
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest

from agent_locus import (
    AsyncLocus,
    CallError,
    ConfiguredAgent,
    Credential,
    Failure,
    InconclusiveError,
    Locus,
    Secret,
    Skill,
    SkillEvent,
    http,
)


class Handler(BaseHTTPRequestHandler):
    """The path says how to answer."""

    def do_GET(self) -> None:
        is_known = self.headers["authorization"] == "Bearer open-sesame"
        self.reply(200 if is_known else 401, json.dumps(card("https://127.0.0.1:1/private")))

    def do_POST(self) -> None:
        match self.path.split("/")[1:]:
            case ["drop"]:
                self.close_connection = True
            case ["stall"]:
                self.rfile.read()
            case ["page"]:
                self.reply(200, "<p>", "Text/HTML; charset=utf-8")
            case [status, *_]:
                self.reply(int(status), "{}")

    def reply(self, status: int, body: str, kind: str = "application/json") -> None:
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_: object) -> None:
        pass


@pytest.fixture(scope="module")
def server() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


@pytest.fixture
def refusing() -> Iterator[str]:
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unheard.getsockname()[1]}"


@pytest.fixture
def client() -> Iterator[httpx.Client]:
    with httpx.Client(trust_env=False) as made:
        yield made


def card(*urls: str) -> dict[str, object]:
    interfaces = [
        {"url": it, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"} for it in urls
    ]
    return {"name": "Shop", "version": "1", "supportedInterfaces": interfaces, "skills": []}


def shop_at(*urls: str) -> Locus:
    return Locus(agents=[ConfiguredAgent("shop", card(*urls))])


def test_a_call_that_was_not_sent_fails_over_on_the_callers_thread(
    server: str, refusing: str, client: httpx.Client
) -> None:
    tried = []

    def call(skill: Skill) -> httpx.Response:
        tried.append((skill.url, threading.get_ident()))
        return http.call(client, "POST", skill.url)

    with shop_at(refusing, f"{server}/200") as locus, locus.events() as events:
        assert locus.invoke("shop", call).json() == {}
        outcomes = locus.stats().outcomes
    assert tried == [(url, threading.get_ident()) for url in (refusing, f"{server}/200")]
    assert (outcomes["unreachable"], outcomes["ok"]) == (1, 1)
    changes = [(it.change, it.outcome) for it in events if isinstance(it, SkillEvent)]
    assert changes[:2] == [("learned", None), ("suspect", "unreachable")]


def test_a_call_that_may_have_been_sent_is_repeated_only_if_idempotent(
    server: str, client: httpx.Client
) -> None:
    def call(skill: Skill) -> httpx.Response:
        return client.post(skill.url)

    with shop_at(f"{server}/410", f"{server}/200") as locus, pytest.raises(CallError) as raised:
        locus.invoke("shop", call)
    error = raised.value
    assert (error.attempts, error.outcome, error.not_sent) == (1, "gone", False)
    assert isinstance(error.__cause__, Failure)
    assert error.__cause__.response is error.response
    assert error.response.status_code == 410

    with shop_at(f"{server}/drop", f"{server}/200") as locus:
        assert locus.invoke("shop", call, idempotent=True).status_code == 200
        assert locus.stats().outcomes["server-error"] == 1


@pytest.mark.parametrize("path", ["404", "405", "303", "page"])
def test_an_applications_reply_is_not_repeated_at_a_replica(
    server: str, client: httpx.Client, path: str
) -> None:
    first = f"{server}/{path}"
    with shop_at(first, f"{server}/200") as locus:
        for _ in range(4):
            with pytest.raises(CallError) as raised:
                locus.invoke("shop", lambda skill: client.post(skill.url), idempotent=True)
            assert (raised.value.attempts, raised.value.response.url) == (1, first)


def test_the_clients_own_short_timeout_is_no_strike(server: str, client: httpx.Client) -> None:
    with shop_at(f"{server}/stall", f"{server}/200") as locus:
        for _ in range(4):
            with pytest.raises(CallError, match="timeout"):
                locus.invoke("shop", lambda skill: client.post(skill.url, timeout=0.05))
        assert locus.resolve("shop").url == f"{server}/stall"


def test_a_short_connect_timeout_is_no_strike(server: str) -> None:
    def give_up(_: Skill) -> None:
        raise httpx.ConnectTimeout("timed out")

    with shop_at(f"{server}/200", f"{server}/201") as locus:
        with pytest.raises(CallError, match="unreachable"):
            locus.invoke("shop", give_up)
        assert locus.resolve("shop").url == f"{server}/200"


def test_another_exception_passes_through_and_is_not_reported(server: str) -> None:
    with shop_at(server) as locus:
        with pytest.raises(ZeroDivisionError):
            locus.invoke("shop", lambda _: 1 / 0)
        with pytest.raises(TypeError, match="AsyncLocus"):
            _ = locus.invoke("shop", lambda _: asyncio.sleep(0))
        assert not any(locus.stats().outcomes.values())
        assert locus.invoke("shop", lambda _: locus.hot("shop")) is not None


def test_an_async_call_fails_over_in_the_callers_task(server: str, refusing: str) -> None:
    async def main(locus: AsyncLocus) -> None:
        tasks = []

        async def call(skill: Skill) -> httpx.Response:
            tasks.append(asyncio.current_task())
            return await http.acall(session, "POST", skill.url)

        async with locus, httpx.AsyncClient(trust_env=False) as session:
            assert (await locus.invoke("shop", call)).status_code == 200
        assert tasks == [asyncio.current_task()] * 2

    asyncio.run(main(shop_at(refusing, f"{server}/200").aio))


def test_a_deadline_cancels_an_async_call_and_a_cancelled_one_is_not_reported(server: str) -> None:
    async def main(locus: AsyncLocus) -> None:
        begun = asyncio.Event()

        async def stall(_: Skill) -> None:
            begun.set()
            await asyncio.Event().wait()

        task = asyncio.create_task(locus.invoke("shop", stall))
        await begun.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert not any(locus.stats().outcomes.values())

        with pytest.raises(CallError, match="no reply before the deadline"):
            await locus.invoke("shop", stall, deadline=0.5)
        assert locus.stats().outcomes["timeout"] == 1

    asyncio.run(main(shop_at(server).aio))


@pytest.mark.parametrize(
    ("path", "outcome"),
    [
        ("302", "gone"),
        ("401", "unauthorized"),
        ("404", "gone"),
        ("405", "wrong-protocol"),
        ("422", "app-error"),
        ("429", "throttled"),
        ("503", "server-error"),
        ("504", "timeout"),
        ("page", "wrong-protocol"),
        ("drop", "server-error"),
        ("stall", "timeout"),
    ],
)
def test_what_reached_the_server_may_have_been_acted_on(
    server: str, client: httpx.Client, path: str, outcome: str
) -> None:
    timeout = httpx.Timeout(30, read=0.2 if path == "stall" else 30)
    with pytest.raises(Failure) as raised:
        http.call(client, "POST", f"{server}/{path}", timeout=timeout)
    assert (raised.value.outcome, raised.value.not_sent) == (outcome, False)


def test_only_a_first_request_without_redirects_is_not_sent(
    refusing: str, client: httpx.Client
) -> None:
    for follows in (False, True):
        with pytest.raises(Failure) as raised:
            http.call(client, "POST", refusing, follow_redirects=follows)
        assert (raised.value.outcome, raised.value.not_sent) == ("unreachable", not follows)
    with pytest.raises(httpx.ConnectError) as later:
        client.post(refusing)
    assert (http.outcome(later.value), http.failure(later.value).not_sent) == ("unreachable", False)


def test_a_status_error_does_not_quote_its_url(server: str, client: httpx.Client) -> None:
    assert http.outcome(client.post(f"{server}/200")) == "ok"
    with pytest.raises(httpx.HTTPStatusError) as raised:
        client.post(f"{server}/403/?key=hunter2").raise_for_status()
    assert str(http.failure(raised.value)) == "unauthorized: HTTP 403 Forbidden"


def test_a_credential_opens_a_private_card(server: str, tmp_path: Path) -> None:
    (tmp_path / "token").write_text("open-sesame\n")
    url, token = f"{server}/card.json", Credential.bearer(Secret.file(tmp_path / "token"))
    allowed = [server, "127.0.0.0/8"]
    with Locus(allow=allowed, credentials={server: token}) as locus:
        assert locus.resolve(url).agent.name == "Shop"
        with pytest.raises(InconclusiveError, match="401"):
            locus.scoped("guest", allow=allowed).resolve(url)
        private = ConfiguredAgent("shop", url, credentials=Credential.bearer("open-sesame"))
        assert locus.scoped("own", allow=allowed, agents=[private]).resolve("shop").url
