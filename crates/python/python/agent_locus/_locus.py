"""The handle, in its two forms."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Literal, Self, TypeVar, Unpack, overload

from . import _calls
from ._process import Link, deliver_logs, native
from ._query import Filters, Query
from ._records import (
    Branch,
    Checkup,
    Discovery,
    Endpoint,
    Event,
    Hits,
    Outcome,
    Pin,
    Skill,
    Stats,
    ToolHit,
    ToolHits,
    ToolResult,
)
from ._settings import ScopeSettings, Settings, frozen, variables
from ._skills import AsyncSkills, Skills
from ._waiting import Stream, result_of

if TYPE_CHECKING:
    from ._native import Job

T = TypeVar("T")


class _Handle:
    """What never waits, and so is the same in both forms."""

    __slots__ = ("__weakref__", "_link")

    def __init__(self, *, env: bool = True, **settings: Unpack[Settings]) -> None:
        """Starts no thread, unless it has a seed or a secret's callback.

        `env=False` ignores the `LOCUS_*` variables.
        """
        inherited = variables() if env else {}
        given = frozen(settings)
        self._link = Link(lambda: native().Handle(inherited, given))

    @classmethod
    def _on(cls, link: Link) -> Self:
        handle = object.__new__(cls)
        handle._link = link
        return handle

    def scoped(self, name: str, /, **settings: Unpack[ScopeSettings]) -> Self:
        """A handle for one tenant. It inherits no allowance, credential or configured agent."""
        return self._on(self._link.scoped(name, frozen(settings)))

    def url(
        self,
        query: str | Query,
        /,
        *,
        balance: Literal["sticky", "least-loaded"] | None = None,
        **filters: Unpack[Filters],
    ) -> str:
        """A URL that names the agent and never changes, for a client that has our transport.

        Each host stays with one replica. For stateless agents, `least-loaded` picks for each call.
        """
        return self._link.open().url(query, filters, balance)

    def hot(self, query: str | Query, /, **filters: Unpack[Filters]) -> Skill | None:
        """The query's skill, if it is in memory and healthy. On `None`, call `resolve`."""
        return (self._link.handle or self._link.open()).hot(query, filters)

    def report(self, skill: Skill, outcome: Outcome) -> None:
        """Says how a call went, for callers that do not use `invoke`."""
        if not isinstance(skill, Skill):
            raise TypeError(f"expected a Skill, not {type(skill).__name__}")
        self._link.open().report(skill, outcome)

    @overload
    def fan_out(
        self,
        queries: Iterable[str | Query],
        /,
        *,
        resolve: Literal[False] = False,
        **filters: Unpack[Filters],
    ) -> Stream[Branch[Discovery]]: ...

    @overload
    def fan_out(
        self,
        queries: Iterable[str | Query],
        /,
        *,
        resolve: Literal[True],
        **filters: Unpack[Filters],
    ) -> Stream[Branch[Skill]]: ...

    def fan_out(
        self,
        queries: Iterable[str | Query],
        /,
        *,
        resolve: bool = False,
        **filters: Unpack[Filters],
    ) -> Stream[Branch[Discovery]] | Stream[Branch[Skill]]:
        """Discovers, or resolves, many queries side by side, and yields results as they arrive.

        It begins at once. `filters` narrow every query, and `deadline` is one for them all.
        """
        if isinstance(queries, str):
            raise TypeError("expected several targets or queries, not one string")
        deadline = filters.pop("deadline", None)
        return Stream(self._link.open().fan_out(queries, filters, deadline, resolve))

    def events(self) -> Stream[Event]:
        """Changes from now on: every tenant's for the default tenant, and its own for any other."""
        return Stream(self._link.open().events())

    def stats(self) -> Stats:
        """It visits every skill in memory, so it suits a scrape, not each call."""
        return self._link.open().stats()

    def _begin_call(
        self,
        tool: ToolHit | str,
        arguments: Mapping[str, object] | None,
        agent: str | Query | None,
        timeout: float | None,
        filters: Filters,
    ) -> Job[ToolResult]:
        if isinstance(tool, ToolHit):
            agent = tool.owner if agent is None else agent
            tool = tool.name
        if not isinstance(arguments, Mapping | None):
            raise TypeError(f"expected a mapping of arguments, not {type(arguments).__name__}")
        encoded = json.dumps(dict(arguments or {}), allow_nan=False)
        agent = Query.anywhere() if agent is None else agent
        return self._link.open().call(agent, filters, tool, encoded, timeout)


class Locus(_Handle):
    """Finds agents and remembers them. Threads, and forked children, may all use one."""

    __slots__ = ()

    @property
    def aio(self) -> AsyncLocus:
        """The same handle, for asyncio."""
        return AsyncLocus._on(self._link)

    def discover(self, query: str | Query, /, **filters: Unpack[Filters]) -> Discovery:
        """Every match. If there is none but a failure may hide one, raises `InconclusiveError`."""
        return self._link.open().discover(query, filters).wait()

    def resolve(self, query: str | Query, /, **filters: Unpack[Filters]) -> Skill:
        """The best match, learned as a skill. Raises `NoMatchError` or `InconclusiveError`."""
        return self._link.open().resolve(query, filters).wait()

    def invoke(
        self,
        query: str | Query,
        call: Callable[[Skill], T],
        /,
        *,
        idempotent: bool = False,
        any_match: bool = False,
        **filters: Unpack[Filters],
    ) -> T:
        """Resolves, runs `call` on this thread, reports how it went, and returns its result.

        After a `Failure` that may be the address's fault it tries again, if the failure was
        `not_sent` or the call is `idempotent`. With `any_match` another matching agent will do.
        It then raises `CallError`. A deadline cannot interrupt `call`, so give that a timeout.
        """
        return _calls.run(self._link.open().invoke(query, filters, idempotent, any_match), call)

    def search(
        self, query: str | Query, /, *, limit: int | None = None, **filters: Unpack[Filters]
    ) -> Hits:
        """The best agents, 20 by default, for some words or a query. It contacts none of them."""
        return self._link.open().search(_for_search(query), filters, limit).wait()

    def search_tools(
        self, query: str | Query, /, *, limit: int | None = None, **filters: Unpack[Filters]
    ) -> ToolHits:
        """The best tools, 10 by default: MCP tools, A2A skills and OpenAPI operations."""
        return self._link.open().search_tools(_for_search(query), filters, limit).wait()

    def call(
        self,
        tool: ToolHit | str,
        arguments: Mapping[str, object] | None = None,
        /,
        *,
        agent: str | Query | None = None,
        timeout: float | None = None,
        **filters: Unpack[Filters],
    ) -> ToolResult:
        """Calls a hit of `search_tools`, or the tool of this name at `agent`, through the router.

        Without `agent`, a name stands for the tool of the one known agent that has it. The
        arguments are checked first, and the call is given five minutes unless `timeout` says
        otherwise. An error that the agent itself reports is a result with `is_error`.
        """
        return self._begin_call(tool, arguments, agent, timeout, filters).wait()

    def checked_addrs(self, endpoint: Skill | Endpoint | str) -> tuple[tuple[str, int], ...]:
        """The addresses and ports that the policy lets a client dial. Raises `DialError`."""
        return self._link.open().checked_addrs(_url_of(endpoint)).wait()

    def check(self, target: str) -> Checkup:
        """For publishers: asks every source about `target`, past every cache."""
        return self._link.open().check(target).wait()

    def skills(self) -> Skills:
        """This tenant's skills, to list, check, forget, export or import."""
        return Skills(self._link)

    def pins(self) -> tuple[Pin, ...]:
        """This tenant's pins."""
        return self._link.open().pins().wait()

    def accept_pins(self, target: str) -> tuple[Pin, ...]:
        """Pins the change that was last seen at `target`, and returns the pins that it replaces."""
        return self._link.open().accept_pins(target).wait()

    def maintain(self) -> None:
        """Does now what would soon be done in the background, and waits for it."""
        self._link.open().maintain().wait()

    def flush(self) -> None:
        """Writes what has been learned so far, or raises `StoreError`. It waits for no walk."""
        self._link.open().flush().wait()

    def close(self) -> None:
        """Lets walks finish and writes everything, or raises `StoreError`.

        Closing a scoped handle only lets go of that handle.
        """
        if (shutdown := self._link.close()) is not None:
            try:
                shutdown.wait()
            finally:
                deliver_logs()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncLocus(_Handle):
    """`Locus` for asyncio. It is tied to no one event loop, and every wait can be cancelled."""

    __slots__ = ()

    async def discover(self, query: str | Query, /, **filters: Unpack[Filters]) -> Discovery:
        """See `Locus.discover`."""
        return await result_of(self._link.open().discover(query, filters))

    async def resolve(self, query: str | Query, /, **filters: Unpack[Filters]) -> Skill:
        """See `Locus.resolve`."""
        return await result_of(self._link.open().resolve(query, filters))

    async def invoke(
        self,
        query: str | Query,
        call: Callable[[Skill], Awaitable[T]],
        /,
        *,
        idempotent: bool = False,
        any_match: bool = False,
        **filters: Unpack[Filters],
    ) -> T:
        """See `Locus.invoke`. `call` is awaited in this task, and cancelled at the deadline."""
        attempts = self._link.open().invoke(query, filters, idempotent, any_match)
        return await _calls.run_async(attempts, call)

    async def search(
        self, query: str | Query, /, *, limit: int | None = None, **filters: Unpack[Filters]
    ) -> Hits:
        """See `Locus.search`."""
        return await result_of(self._link.open().search(_for_search(query), filters, limit))

    async def search_tools(
        self, query: str | Query, /, *, limit: int | None = None, **filters: Unpack[Filters]
    ) -> ToolHits:
        """See `Locus.search_tools`."""
        return await result_of(self._link.open().search_tools(_for_search(query), filters, limit))

    async def call(
        self,
        tool: ToolHit | str,
        arguments: Mapping[str, object] | None = None,
        /,
        *,
        agent: str | Query | None = None,
        timeout: float | None = None,
        **filters: Unpack[Filters],
    ) -> ToolResult:
        """See `Locus.call`."""
        return await result_of(self._begin_call(tool, arguments, agent, timeout, filters))

    async def checked_addrs(self, endpoint: Skill | Endpoint | str) -> tuple[tuple[str, int], ...]:
        """See `Locus.checked_addrs`."""
        return await result_of(self._link.open().checked_addrs(_url_of(endpoint)))

    async def check(self, target: str) -> Checkup:
        """See `Locus.check`."""
        return await result_of(self._link.open().check(target))

    def skills(self) -> AsyncSkills:
        """See `Locus.skills`."""
        return AsyncSkills(self._link)

    async def pins(self) -> tuple[Pin, ...]:
        """See `Locus.pins`."""
        return await result_of(self._link.open().pins())

    async def accept_pins(self, target: str) -> tuple[Pin, ...]:
        """See `Locus.accept_pins`."""
        return await result_of(self._link.open().accept_pins(target))

    async def maintain(self) -> None:
        """See `Locus.maintain`."""
        await result_of(self._link.open().maintain())

    async def flush(self) -> None:
        """See `Locus.flush`."""
        await result_of(self._link.open().flush())

    async def close(self) -> None:
        """See `Locus.close`."""
        if (shutdown := self._link.close()) is not None:
            await result_of(shutdown)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _for_search(query: str | Query) -> Query:
    return Query.anywhere(text=query) if isinstance(query, str) else query


def _url_of(endpoint: Skill | Endpoint | str) -> str:
    return endpoint if isinstance(endpoint, str) else endpoint.url
