"""Secrets that a plain or an async function supplies."""

import asyncio
import gc
import json
import subprocess
import sys
import threading
from collections.abc import Awaitable, Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from agent_locus import Credential, InconclusiveError, Locus, ScopeSettings, Secret


class Handler(BaseHTTPRequestHandler):
    """The agent is named after the token that its card was fetched with."""

    def do_GET(self) -> None:
        name = self.headers["authorization"].removeprefix("Bearer ")
        card = {"name": name, "url": f"http://{self.headers['host']}/a2a", "skills": [{"id": "a"}]}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(card).encode())

    def log_message(self, *_: object) -> None:
        pass


@pytest.fixture(scope="module")
def origin() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def settings(origin: str, function: Callable[[], str | Awaitable[str]]) -> ScopeSettings:
    secret = Secret.callback("billing", function)
    return {"allow": origin, "credentials": {origin: Credential.bearer(secret)}}


def token_sent(locus: Locus, origin: str) -> str:
    return locus.discover(f"{origin}/agent-card.json", source="a2a", max_age=0)[0].name


def test_a_plain_function_rotates_the_secret_and_may_use_the_library(origin: str) -> None:
    token = "first"

    def supply() -> str:
        assert locus.pins() == ()
        # A thread that Python did not start would be a dummy.
        assert type(threading.current_thread()) is threading.Thread
        return token

    with Locus(**settings(origin, supply)) as locus:
        assert token_sent(locus, origin) == "first"
        token = "second"
        assert token_sent(locus, origin) == "second"


def test_an_async_function_runs_on_the_programs_loop_if_there_is_one(origin: str) -> None:
    loops = []

    async def supply() -> str:
        loops.append(asyncio.get_running_loop())
        await asyncio.sleep(0)
        return "awaited"

    async def main() -> None:
        found = await locus.aio.discover(f"{origin}/agent-card.json", source="a2a")
        assert (found[0].name, set(loops)) == ("awaited", {asyncio.get_running_loop()})

    with Locus(**settings(origin, supply)) as locus:
        asyncio.run(main())
        assert token_sent(locus, origin) == "awaited"


def test_a_tenant_keeps_its_function_after_its_handle_has_gone(origin: str) -> None:
    with Locus() as locus:
        for _ in range(2):
            with locus.scoped("acme", **settings(origin, lambda: "kept")) as acme:
                assert token_sent(acme, origin) == "kept"
            del acme
            gc.collect()


@pytest.mark.parametrize("function", [lambda: int("hunter2"), lambda: b"hunter2", sys.exit])
def test_a_function_that_fails_is_an_error_that_quotes_nothing(
    origin: str, function: Callable[[], str], caplog: pytest.LogCaptureFixture
) -> None:
    with (
        Locus(**settings(origin, function)) as locus,
        pytest.raises(InconclusiveError, match="its callback failed") as raised,
    ):
        token_sent(locus, origin)
    assert "a secret's callback failed with" in caplog.text
    assert "hunter2" not in f"{raised.value} {caplog.text}"


def test_it_works_in_a_child_and_at_exit_and_a_stuck_one_holds_up_nothing(origin: str) -> None:
    program = """if True:
        import atexit, os, sys, threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        atexit.register(lambda: print(is_own_token_sent()))
        from agent_locus import Credential, Locus, Secret

        origin = sys.argv[1]
        card = f"{origin}/agent-card.json"
        def with_callback(function):
            credential = Credential.bearer(Secret.callback("me", function))
            return Locus(allow=origin, credentials={origin: credential})
        def is_own_token_sent():
            return locus.discover(card, source="a2a", max_age=0)[0].name == str(os.getpid())

        is_stuck = threading.Event()
        stuck = with_callback(lambda: is_stuck.set() or threading.Event().wait())
        waiting = stuck.fan_out([card], source="a2a")
        is_stuck.wait()
        locus = with_callback(lambda: str(os.getpid()))
        print(is_own_token_sent(), flush=True)
        if os.fork():
            assert os.wait()[1] == 0
    """
    done = subprocess.run(
        [sys.executable, "-c", program, origin], capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stderr, done.stdout) == (0, "", "True\n" * 3)
