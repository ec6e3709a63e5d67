"""The transports of httpx and httpx2, against servers on loopback."""

import asyncio
import hashlib
import io
import itertools
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import anyio
import httpx2
import pytest

from agent_locus import (
    ClosedError,
    Credential,
    Locus,
    LocusError,
    NoMatchError,
    Query,
    QueryError,
    Secret,
)
from agent_locus.httpx2 import AsyncTransport, Transport
from support.echo_server import BLOCK, EchoServer, agent_at, refusing_url, silent_url

PATIENCE = 60


@dataclass
class Library:
    """httpx or httpx2, with our transports for it."""

    module: Any
    ours: Any

    def client(self, locus: Locus) -> Any:  # noqa: ANN401
        return self.module.Client(transport=self.ours.Transport(locus), timeout=PATIENCE)

    def async_client(self, locus: Locus) -> Any:  # noqa: ANN401
        transport = self.ours.AsyncTransport(locus.aio)
        return self.module.AsyncClient(transport=transport, timeout=PATIENCE)


@pytest.fixture(params=["httpx", "httpx2"])
def library(request: pytest.FixtureRequest) -> Library:
    return Library(import_module(request.param), import_module(f"agent_locus.{request.param}"))


@pytest.fixture(params=["asyncio", "trio"])
def backend(request: pytest.FixtureRequest) -> str:
    return str(request.param)


@pytest.fixture(autouse=True)
def isolated(silent_dns: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("LOCUS_DNS", silent_dns)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def echo() -> Iterator[EchoServer]:
    with EchoServer() as server:
        yield server


@pytest.fixture
def locus(echo: EchoServer) -> Iterator[Locus]:
    with Locus(agents=[agent_at(echo.url)]) as made:
        yield made


@pytest.fixture
def shop(locus: Locus) -> str:
    return locus.url("shop")


@pytest.fixture
def client(locus: Locus) -> Iterator[httpx2.Client]:
    with httpx2.Client(transport=Transport(locus), timeout=PATIENCE) as made:
        yield made


def async_client(locus: Locus) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(transport=AsyncTransport(locus), timeout=PATIENCE)


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def test_a_url_names_a_query(locus: Locus) -> None:
    url = "http://locus.invalid/agents/example.com,capability=draft"
    assert locus.url("Example.com", capability="draft") == url
    assert locus.aio.url(Query("example.com", capability="draft"), balance=None) == url
    balanced = locus.url("example.com", capability="draft", balance="least-loaded")
    assert balanced == f"{url},balance=least-loaded"
    with pytest.raises(QueryError, match=r"balance.*least-loaded"):
        locus.url("example.com", balance="random")  # type: ignore[arg-type]
    with pytest.raises(TypeError, match="no such filter"):
        locus.url("example.com", colour="red")  # type: ignore[call-arg]


def test_a_request_and_its_response_pass_through(
    library: Library, locus: Locus, shop: str, echo: EchoServer
) -> None:
    with library.client(locus) as client:
        response = client.post(f"{shop}/orders?page=2", content=b"hi", headers={"X-Trace": "7"})
        assert isinstance(response, library.module.Response)
        assert (response.http_version, response.headers["locus-endpoint"]) == ("HTTP/1.1", echo.url)
        seen = response.json()
        assert (seen["path"], seen["sha256"]) == ("/agent/orders?page=2", sha256(b"hi"))
        assert (seen["headers"]["x-trace"], seen["headers"]["content-length"]) == ("7", "2")
        assert seen["headers"]["host"] == echo.origin.removeprefix("http://")
        assert response.elapsed.total_seconds() > 0

        assert client.get(f"{shop}/gzip").content == BLOCK
        assert client.get(f"{shop}/blocks/100").content == BLOCK * 100
        assert client.head(shop).content == b""
        assert client.post(f"{shop}/status/422").status_code == 422


def test_a_call_fails_over(library: Library, backend: str, echo: EchoServer) -> None:
    async def main(locus: Locus) -> None:
        async with library.async_client(locus) as client:
            response = await client.post(locus.url("shop"), content=b"hi")
        assert response.json()["sha256"] == sha256(b"hi")
        assert response.headers["locus-attempts"] == "2"

    with refusing_url() as dead, Locus(agents=[agent_at(dead, echo.url)]) as locus:
        anyio.run(main, locus, backend=backend)


def test_an_agents_cookies_go_back_to_it_and_to_no_other(echo: EchoServer) -> None:
    agents = [agent_at(echo.url), agent_at(f"{echo.origin}/other", name="shopping")]
    with Locus(agents=agents) as locus, httpx2.Client(transport=Transport(locus)) as client:
        client.get(f"{locus.url('shop')}/cookie")
        assert client.get(locus.url("shop")).json()["headers"]["cookie"] == "a=1; b=2"
        assert "cookie" not in client.get(locus.url("shopping")).json()["headers"]


def test_no_redirect_leads_to_another_agent(library: Library, echo: EchoServer) -> None:
    async def post(locus: Locus, url: str) -> Any:  # noqa: ANN401
        async with library.async_client(locus) as client:
            return await client.post(url, follow_redirects=True)

    agents = [agent_at(echo.url), agent_at(f"{echo.origin}/private", name="private")]
    with Locus(agents=agents) as locus, library.client(locus) as client, EchoServer() as stranger:
        routed, direct = f"{locus.url('shop')}/redirect?", f"{stranger.url}/redirect?"
        for start in (routed, direct, routed + direct):
            assert asyncio.run(post(locus, start + stranger.url)).status_code == 200
            url = start + locus.url("private")
            assert client.post(url, follow_redirects=True).status_code == 307
            assert asyncio.run(post(locus, url)).status_code == 307
        with pytest.raises(library.module.UnsupportedProtocol):
            client.post(f"{routed}other:/agents/private", follow_redirects=True)


def test_a_routed_call_carries_the_configured_credential(echo: EchoServer) -> None:
    tokens = (f"token-{number}" for number in itertools.count())

    async def supply() -> str:
        return next(tokens)

    async def main(locus: Locus) -> list[Any]:
        async with async_client(locus) as client:
            urls = [locus.url("shop"), locus.url("shop"), echo.url]
            return [(await client.get(it)).json()["headers"].get("authorization") for it in urls]

    credentials = {echo.origin: Credential.bearer(Secret.callback("me", supply))}
    with Locus(agents=[agent_at(echo.url)], credentials=credentials) as locus:
        first, second, direct = asyncio.run(main(locus))
    assert first.startswith("Bearer token-")
    assert (second > first, direct) == (True, None)


def test_events_arrive_one_by_one(
    library: Library, backend: str, locus: Locus, shop: str, echo: EchoServer
) -> None:
    async def main() -> None:
        async with (
            library.async_client(locus) as client,
            client.stream("GET", f"{shop}/events/end") as response,
        ):
            chunks = response.aiter_raw()
            assert await anext(chunks) == b"data: 1\n\n"
            echo.proceed.set()
            assert [chunk async for chunk in chunks] == [b"data: 2\n\n"]

    anyio.run(main, backend=backend)


def test_a_cut_stream_is_one_error_and_the_next_call_works(
    library: Library, locus: Locus, shop: str, echo: EchoServer
) -> None:
    with library.client(locus) as client:
        with client.stream("GET", f"{shop}/events/cut") as response:
            chunks = response.iter_raw()
            assert next(chunks) == b"data: 1\n\n"
            echo.proceed.set()
            with pytest.raises(library.module.RemoteProtocolError, match=echo.origin) as raised:
                next(chunks)
        assert raised.value.request is response.request
        assert client.get(shop).is_success
        with pytest.raises(library.module.RemoteProtocolError, match=echo.origin):
            client.post(f"{shop}/drop")


def test_a_slow_reader_holds_the_agent_back(
    client: httpx2.Client, shop: str, echo: EchoServer
) -> None:
    with client.stream("GET", f"{shop}/blocks/16384") as response:
        chunks = response.iter_raw()
        next(chunks)
        sent = None
        while sent != echo.bytes_sent:
            sent = echo.bytes_sent
            time.sleep(0.5)
        # The kernel's buffers take a few megabytes of the gigabyte.
        assert echo.bytes_sent < 64 << 20
    assert echo.next_seen() == "cut short"


def test_time_that_the_reader_spends_is_not_counted_against_the_agent(
    client: httpx2.Client, shop: str, echo: EchoServer
) -> None:
    client.get(shop)
    with client.stream("GET", f"{shop}/events/end", timeout=2) as response:
        chunks = response.iter_raw()
        next(chunks)
        time.sleep(2.1)
        threading.Timer(0.05, echo.proceed.set).start()
        assert list(chunks) == [b"data: 2\n\n"]


def test_open_streams_need_no_threads(locus: Locus, shop: str, echo: EchoServer) -> None:
    def own_threads() -> int:
        handlers = sum("process_request" in thread.name for thread in threading.enumerate())
        return len(list(Path("/proc/self/task").iterdir())) - handlers

    async def main() -> None:
        async with async_client(locus) as client, AsyncExitStack() as stack:
            await client.get(shop)
            before = own_threads()
            streams = [client.stream("GET", f"{shop}/events/end") for _ in range(200)]
            responses = [await stack.enter_async_context(it) for it in streams]
            bodies = asyncio.gather(*(it.aread() for it in responses))
            await client.get(shop)
            assert own_threads() < before + 10
            echo.proceed.set()
            assert set(await bodies) == {b"data: 1\n\ndata: 2\n\n"}

    asyncio.run(main())


@pytest.mark.parametrize("blocks", [0, 3, 300])
def test_a_body_is_uploaded_from_an_iterator_or_a_file(
    library: Library, locus: Locus, shop: str, blocks: int
) -> None:
    async def produce() -> AsyncIterator[bytes]:
        for _ in range(blocks):
            yield BLOCK

    async def main() -> None:
        async with library.async_client(locus) as client:
            responses.append(await client.post(shop, content=produce()))

    with library.client(locus) as client:
        responses = [
            client.post(shop, content=iter([b"", *[memoryview(BLOCK)] * blocks])),
            client.post(shop, content=io.BytesIO(BLOCK * blocks)),
        ]
    anyio.run(main, backend="asyncio")
    anyio.run(main, backend="trio")
    assert [it.json()["sha256"] for it in responses] == [sha256(BLOCK * blocks)] * 4
    assert responses[1].json()["headers"]["content-length"] == str(len(BLOCK) * blocks)


def test_time_that_the_callers_body_takes_is_not_counted_against_the_agent(
    client: httpx2.Client, shop: str
) -> None:
    def produce() -> Iterator[bytes]:
        yield from [BLOCK] * 300
        time.sleep(4.5)
        yield BLOCK

    assert client.post(shop, content=produce(), timeout=2).json()["sha256"] == sha256(BLOCK * 301)


def test_an_agent_that_does_not_read_holds_the_upload_back(
    client: httpx2.Client, shop: str
) -> None:
    taken = itertools.count()
    endless = (BLOCK for _ in taken)
    with pytest.raises(httpx2.WriteTimeout, match="took none of the body"):
        client.post(f"{shop}/deaf", content=endless, timeout=httpx2.Timeout(PATIENCE, write=1))
    assert next(taken) * len(BLOCK) < 64 << 20


def test_an_error_of_the_callers_body_passes_through_and_the_agent_gets_no_whole_request(
    client: httpx2.Client, locus: Locus, shop: str, echo: EchoServer
) -> None:
    def produce(error: Exception) -> Iterator[bytes]:
        yield from [BLOCK] * 300
        raise error

    async def produce_async(error: Exception) -> AsyncIterator[bytes]:
        for chunk in produce(error):
            yield chunk

    for error in (OSError("the disk failed"), ClosedError("another Locus is closed")):
        with pytest.raises(type(error)):
            client.post(shop, content=produce(error))
        with pytest.raises(type(error)):
            asyncio.run(async_client(locus).post(shop, content=produce_async(error)))
        assert [echo.next_seen(), echo.next_seen()] == ["cut short"] * 2
    assert not any(locus.stats().outcomes.values())


@pytest.mark.parametrize("path", ["stall", "events/stall"])
def test_the_read_timeout_ends_the_upstream_request(
    library: Library, locus: Locus, shop: str, echo: EchoServer, path: str
) -> None:
    with library.client(locus) as client:
        client.get(shop)
        with pytest.raises(library.module.ReadTimeout, match=echo.origin):
            client.post(f"{shop}/{path}", timeout=library.module.Timeout(PATIENCE, read=0.5))
    assert [echo.next_seen(), echo.next_seen()] == ["waiting", "hung up"]


def test_the_connect_timeout_is_obeyed(library: Library) -> None:
    with (
        silent_url() as url,
        Locus(agents=[agent_at(url)]) as locus,
        library.client(locus) as client,
        pytest.raises(library.module.ConnectTimeout, match=url),
    ):
        client.post(locus.url("shop"), timeout=library.module.Timeout(PATIENCE, connect=0.5))


@pytest.mark.parametrize("timeout", [None, 1e18, float("inf")])
def test_a_timeout_may_be_endless(client: httpx2.Client, shop: str, timeout: float | None) -> None:
    assert client.post(f"{shop}/blocks/9", content=iter([b"hi"]), timeout=timeout).is_success


@pytest.mark.parametrize("path", ["stall", "events/stall"])
def test_cancellation_ends_the_upstream_request(
    backend: str, locus: Locus, shop: str, echo: EchoServer, path: str
) -> None:
    async def main() -> None:
        async with async_client(locus) as client:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(client.post, f"{shop}/{path}")
                assert await anyio.to_thread.run_sync(echo.next_seen) == "waiting"
                tasks.cancel_scope.cancel()
            assert echo.next_seen() == "hung up"
            assert (await client.get(shop)).is_success

    anyio.run(main, backend=backend)


def test_closing_a_response_ends_another_threads_read(
    client: httpx2.Client, shop: str, echo: EchoServer
) -> None:
    with ThreadPoolExecutor() as pool, client.stream("GET", f"{shop}/events/stall") as response:
        chunks = response.iter_raw()
        next(chunks)
        reading = pool.submit(next, chunks)
        assert echo.next_seen() == "waiting"
        response.close()
        assert isinstance(reading.exception(PATIENCE), httpx2.ReadError)
    assert echo.next_seen() == "hung up"


PRELUDE = """if True:
        import asyncio, os, signal, sys, warnings, httpx2
        from agent_locus import ConfiguredAgent, Locus
        from agent_locus.httpx2 import AsyncTransport, Transport
        locus = Locus(agents=[ConfiguredAgent("shop", {"name": "Shop", "url": sys.argv[1]})])
        shop = locus.url("shop")
        client = httpx2.Client(transport=Transport(locus), timeout=None)
        async_client = httpx2.AsyncClient(transport=AsyncTransport(locus), timeout=None)
"""


@pytest.mark.parametrize(
    "call",
    [
        "client.post(f'{shop}/stall')",
        "client.post(f'{shop}/events/stall')",
        "asyncio.run(async_client.post(f'{shop}/stall'))",
    ],
)
def test_ctrl_c_ends_the_upstream_request(echo: EchoServer, call: str) -> None:
    # An interrupt can land as httpx builds a response, which its traceback then holds open.
    keeps_traceback = "/events/" not in call
    program = f"""{PRELUDE}
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            {call}
        except KeyboardInterrupt as interrupt:
            kept = interrupt if {keeps_traceback} else None
        else:
            sys.exit("the call was not interrupted")
        print(input())
    """
    command = [sys.executable, "-c", program, echo.url]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            assert echo.next_seen() == "waiting"
            process.send_signal(signal.SIGINT)
            assert echo.next_seen() == "hung up"
            assert process.communicate(b"alive\n", PATIENCE)[0] == b"alive\n"
        finally:
            process.kill()


def test_a_child_uses_its_parents_clients_and_leaves_it_its_streams(echo: EchoServer) -> None:
    program = f"""{PRELUDE}
        warnings.simplefilter("ignore", DeprecationWarning)
        asyncio.run(async_client.get(shop))
        with client.stream("GET", f"{{shop}}/blocks/1000") as response:
            if os.fork():
                assert os.wait()[1] == 0
            try:
                print(len(response.read()) >> 16)
            except httpx2.ReadError as error:
                print(type(error.__cause__).__name__)
        print(client.get(shop).status_code, asyncio.run(async_client.get(shop)).status_code)
    """
    done = subprocess.run(
        [sys.executable, "-c", program, echo.url], capture_output=True, text=True, timeout=120
    )
    assert (done.stderr, done.stdout) == ("", "ClosedError\n200 200\n1000\n200 200\n")


def test_the_interpreter_exits_with_calls_and_streams_in_progress(echo: EchoServer) -> None:
    program = f"""{PRELUDE}
        import threading
        def download():
            while True:
                client.get(f"{{shop}}/blocks/9")
        for work in (download, download, lambda: client.post(f"{{shop}}/stall")):
            threading.Thread(target=work, daemon=True).start()
        left_open = client.send(client.build_request("GET", f"{{shop}}/events/stall"), stream=True)
        client.get(f"{{shop}}/blocks/100")
    """
    done = subprocess.run(
        [sys.executable, "-c", program, echo.url], capture_output=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_connection_that_the_agent_closes_while_python_is_idle_costs_no_call(
    client: httpx2.Client, shop: str, echo: EchoServer
) -> None:
    client.post(f"{shop}/then-close")
    echo.proceed.set()
    assert [echo.next_seen(), echo.next_seen()] == ["waiting", "hung up"]
    assert client.post(shop).headers["locus-attempts"] == "1"


def test_a_connection_is_given_up_before_a_usual_server_would_close_it(
    client: httpx2.Client, shop: str
) -> None:
    """uvicorn closes one after 5 s, which is just when a client that polls sends its next call."""
    first = client.post(shop).json()["client_port"]
    time.sleep(4.5)
    assert client.post(shop).json()["client_port"] != first


@pytest.mark.parametrize(
    ("path", "raised", "cause", "words"),
    [
        ("/agents/shop,capability=fly", "ConnectError", NoMatchError, "capability"),
        ("/agents/shop,colour=red", "LocalProtocolError", QueryError, "colour"),
        ("/elsewhere", "LocalProtocolError", QueryError, "/agents/"),
    ],
)
def test_a_bad_route_is_the_librarys_error_with_ours_as_its_cause(
    library: Library, locus: Locus, path: str, raised: str, cause: type[LocusError], words: str
) -> None:
    url = f"http://locus.invalid{path}"
    with pytest.raises(getattr(library.module, raised), match=words) as plain:
        library.client(locus).get(url)
    with pytest.raises(getattr(library.module, raised), match=words) as awaited:
        asyncio.run(library.async_client(locus).get(url))
    for error in (plain.value, awaited.value):
        assert (type(error.__cause__), error.request.url) == (cause, url)
    if cause is NoMatchError:
        assert plain.value.__cause__.discovery.removed


def test_a_refused_address_is_named(card_url: str) -> None:
    with Locus() as locus, pytest.raises(httpx2.ConnectError, match=r"127\.0\.0\.1") as raised:
        httpx2.Client(transport=Transport(locus)).get(locus.url(card_url, source="a2a"))
    assert isinstance(raised.value.__cause__, LocusError)


def test_a_header_that_cannot_be_sent_is_not_quoted(client: httpx2.Client, shop: str) -> None:
    with pytest.raises(httpx2.LocalProtocolError, match="x-key") as raised:
        client.get(shop, headers={"x-key": "hunter2\n"})
    assert "hunter2" not in str(raised.value)


def test_clients_may_share_a_transport_and_close_it(
    library: Library, locus: Locus, shop: str, echo: EchoServer
) -> None:
    transport = library.ours.AsyncTransport(locus)

    async def main() -> None:
        async with (
            library.module.AsyncClient(transport=transport) as lasting,
            lasting.stream("GET", f"{shop}/events/end") as routed,
            lasting.stream("GET", f"{echo.url}/events/end") as direct,
        ):
            async with library.module.AsyncClient(transport=transport) as brief:
                await brief.get(shop)
            await library.module.AsyncClient(transport=transport).aclose()
            echo.proceed.set()
            assert await routed.aread() == await direct.aread() == b"data: 1\n\ndata: 2\n\n"

    asyncio.run(main())
    asyncio.run(main())
    locus.close()
    with pytest.raises(library.module.ConnectError, match="closed") as raised:
        asyncio.run(library.module.AsyncClient(transport=transport).get(shop))
    assert isinstance(raised.value.__cause__, ClosedError)


def test_other_urls_follow_the_proxy_variables_and_routes_do_not(
    library: Library, locus: Locus, shop: str, echo: EchoServer, monkeypatch: pytest.MonkeyPatch
) -> None:
    def paths_seen(url: str) -> set[str]:
        with library.client(locus) as client:
            plain = client.get(url)
        awaited = asyncio.run(get(url))
        return {plain.json()["path"], awaited.json()["path"]}

    async def get(url: str) -> Any:  # noqa: ANN401
        async with library.async_client(locus) as client:
            return await client.get(url)

    with EchoServer() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.origin)
        # A proxy is sent the whole URL.
        assert paths_seen(echo.url) == {echo.url}
        assert paths_seen(shop) == {"/agent"}
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        assert paths_seen(echo.url) == {"/agent"}


def test_other_urls_can_have_a_transport_of_their_own(
    library: Library, locus: Locus, shop: str, echo: EchoServer
) -> None:
    teapot = library.module.MockTransport(lambda _: library.module.Response(418))
    with library.module.Client(transport=library.ours.Transport(locus, fallback=teapot)) as client:
        assert (client.get(echo.url).status_code, client.get(shop).status_code) == (418, 200)


def test_threads_and_tasks_get_their_own_responses(
    client: httpx2.Client, locus: Locus, shop: str
) -> None:
    async def main() -> list[httpx2.Response]:
        async with async_client(locus) as client:
            return await asyncio.gather(*(client.post(shop, content=it) for it in bodies))

    bodies = [str(number).encode() for number in range(200)]
    with ThreadPoolExecutor(16) as pool:
        threaded = list(pool.map(lambda it: client.post(shop, content=it), bodies))
    for responses in (threaded, asyncio.run(main())):
        assert [it.json()["sha256"] for it in responses] == list(map(sha256, bodies))
