"""`invoke` with httpx2, and with the errors that frameworks wrap."""

import asyncio
import subprocess
import sys
from collections.abc import Callable, Iterator

import httpx
import httpx2
import pytest
from mcp import Client

from agent_locus import CallError, Failure, Locus, Skill, http
from support.echo_server import EchoServer, agent_at, refusing_url


@pytest.fixture
def echo() -> Iterator[EchoServer]:
    with EchoServer() as server:
        yield server


@pytest.fixture
def dead() -> Iterator[str]:
    with refusing_url() as url:
        yield url


@pytest.fixture
def locus(dead: str, echo: EchoServer) -> Iterator[Locus]:
    with Locus(agents=[agent_at(dead, echo.url)]) as made:
        yield made


def caused_by(cause: BaseException) -> Exception:
    error = RuntimeError("the session failed")
    error.__cause__ = cause
    return error


def raising(error: Exception) -> Callable[[Skill], None]:
    def call(_: Skill) -> None:
        raise error

    return call


def test_a_call_with_httpx2_fails_over(locus: Locus) -> None:
    with httpx2.Client(trust_env=False) as client:
        reply = locus.invoke("shop", lambda skill: http.call(client, "POST", skill.url))
        assert (reply.status_code, http.outcome(reply)) == (200, "ok")
        with pytest.raises(CallError, match="429") as raised:
            locus.invoke("shop", lambda skill: client.post(f"{skill.url}/status/429"))
    assert isinstance(raised.value.response, httpx2.Response)


def test_an_async_call_with_httpx2_fails_over(locus: Locus) -> None:
    async def main() -> httpx2.Response:
        async with httpx2.AsyncClient(trust_env=False) as client:
            return await locus.aio.invoke("shop", lambda it: http.acall(client, "POST", it.url))

    assert asyncio.run(main()).status_code == 200
    assert locus.stats().outcomes["unreachable"] == 1


@pytest.mark.parametrize(("present", "absent"), [("httpx", "httpx2"), ("httpx2", "httpx")])
def test_one_library_is_enough(present: str, absent: str) -> None:
    program = f"""if True:
        import sys
        sys.modules["{absent}"] = None
        import {present}, agent_locus.http
        print(agent_locus.http.outcome({present}.ReadTimeout("slow")))
    """
    assert subprocess.check_output([sys.executable, "-c", program], timeout=120) == b"timeout\n"


@pytest.mark.parametrize("refused", [httpx.ConnectError("refused"), httpx2.ConnectError("refused")])
@pytest.mark.parametrize(
    "wrap",
    [
        caused_by,
        lambda it: ExceptionGroup("tasks", [it]),
        lambda it: caused_by(ExceptionGroup("outer", [KeyError(), ExceptionGroup("inner", [it])])),
        lambda it: ExceptionGroup("tasks", [caused_by(caused_by(it))]),
    ],
)
def test_a_wrapped_error_is_reported(
    locus: Locus, echo: EchoServer, refused: Exception, wrap: Callable[[Exception], Exception]
) -> None:
    error = wrap(refused)
    with pytest.raises(CallError, match="ConnectError: refused") as raised:
        locus.invoke("shop", raising(error))
    assert (raised.value.outcome, raised.value.attempts) == ("unreachable", 1)
    assert isinstance(raised.value.__cause__, Failure)
    assert raised.value.__cause__.__cause__ is error
    assert locus.resolve("shop").url == echo.url


@pytest.mark.parametrize(("siblings", "is_repeated"), [([], True), ([KeyError()], False)])
def test_a_wrapped_failure_is_not_sent_only_if_it_is_alone(
    locus: Locus, siblings: list[Exception], is_repeated: bool
) -> None:
    error = ExceptionGroup("tasks", [Failure("unreachable", not_sent=True), *siblings])
    with pytest.raises(CallError) as raised:
        locus.invoke("shop", raising(error))
    assert (raised.value.attempts > 1) == is_repeated


def test_what_says_nothing_of_the_endpoint_passes_through(locus: Locus) -> None:
    cycle = caused_by(KeyError())
    cycle.__cause__ = ExceptionGroup("tasks", [cycle, cycle])
    fault_in_a_handler = KeyError()
    fault_in_a_handler.__context__ = httpx.ConnectError("refused")
    nested = CallError("another agent is down")
    nested.__cause__ = Failure("unreachable")
    for error in (cycle, fault_in_a_handler, caused_by(nested)):
        with pytest.raises(type(error)) as raised:
            locus.invoke("shop", raising(error))
        assert raised.value is error
    assert not any(locus.stats().outcomes.values())


def test_the_official_mcp_client_reports_a_dead_replica(locus: Locus, echo: EchoServer) -> None:
    async def list_tools(skill: Skill) -> None:
        async with Client(skill.url) as client:
            await client.list_tools()

    with pytest.raises(CallError, match="unreachable"):
        asyncio.run(locus.aio.invoke("shop", list_tools))
    assert locus.resolve("shop").url == echo.url
