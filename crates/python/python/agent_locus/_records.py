"""What the library answers with. Times are in seconds.

An agent's text is its publisher's: show it with `repr`. Problems and errors are escaped already.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Literal, NoReturn, TypeAlias, TypeVar, cast

if TYPE_CHECKING:
    from . import _native
    from ._errors import LocusError
    from ._query import Query

T = TypeVar("T")
Tier: TypeAlias = Literal["hot", "warm", "cold"]
Standing: TypeAlias = Literal["healthy", "suspect", "unhealthy"]
Outcome: TypeAlias = Literal[
    "ok",
    "unreachable",
    "gone",
    "wrong-protocol",
    "timeout",
    "server-error",
    "unauthorized",
    "throttled",
    "app-error",
]


class ReadOnlyDict(dict[str, T]):
    """For a record that callers share. Unlike a `MappingProxyType`, it can be pickled."""

    __slots__ = ()

    def __reduce__(self) -> tuple[type[ReadOnlyDict[T]], tuple[dict[str, T]]]:
        return type(self), (dict(self),)

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("this mapping is read-only; copy it with dict()")

    if not TYPE_CHECKING:
        __setitem__ = __delitem__ = __ior__ = _refuse
        clear = pop = popitem = setdefault = update = _refuse


@dataclass(frozen=True, slots=True)
class Problem:
    """One thing that went wrong, or a warning such as `homograph`. The rest of an answer stands."""

    source: str
    kind: str
    message: str


@dataclass(frozen=True, slots=True)
class Endpoint:
    """One place where an agent can be called."""

    url: str
    binding: str | None
    protocol_version: str | None
    tenant: str | None
    priority: int | None = None


@dataclass(frozen=True, slots=True)
class Trust:
    """What was verified about an agent. Nothing here is taken on the publisher's word."""

    signed: bool
    dnssec: bool
    pinned: bool
    key_proven: bool
    domain_bound: bool
    signature: str | None


@dataclass(frozen=True, slots=True)
class Document:
    """A card or descriptor as it was received. A skill's has no `body`."""

    url: str
    sha256: bytes
    body: bytes | None = field(repr=False)


@dataclass(frozen=True, slots=True)
class OAuthDetails:
    """Who issues an agent's OAuth tokens, and with which scopes, as its publisher says."""

    issuer: str | None
    token_endpoint: str | None
    scopes: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Agent:
    """An agent as its publisher describes it. Its `id` stays the same when it moves."""

    id: str
    name: str
    protocol: str
    endpoints: tuple[Endpoint, ...]
    capability_endpoints: Mapping[str, tuple[Endpoint, ...]] = field(hash=False)
    capabilities: tuple[str, ...]
    tags: tuple[str, ...]
    description: str | None
    version: str | None
    category: str | None
    realm: str | None
    policy: str | None
    jurisdiction: str | None
    auth: tuple[str, ...]
    oauth: OAuthDetails | None
    trust: Trust
    signer: str | None
    sources: tuple[str, ...]
    priority: int
    dialect: str | None
    document: Document | None


class _Lazy:
    """Fills each empty slot from `_source` when it is first read."""

    __slots__ = ("_source",)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            if name not in self.__slots__:
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            value = getattr(self._source, name)
            object.__setattr__(self, name, value)
            return value


@dataclass(frozen=True, slots=True)
class Discovery(_Lazy):
    """Every agent that matches, best first. Iterating, indexing and `len` go to `agents`."""

    target: str
    tier: Tier
    agents: tuple[Agent, ...]
    stale: bool
    age: float
    problems: tuple[Problem, ...]
    removed: Mapping[str, int] = field(hash=False)
    """How many agents each filter removed."""
    tried: Mapping[str, str] = field(hash=False)
    """Where each source looked, if nothing matches."""
    conclusive: bool
    """False if a failure or a refusal may be hiding a match."""
    summary: str

    def __iter__(self) -> Iterator[Agent]:
        return iter(self.agents)

    def __len__(self) -> int:
        return len(self.agents)

    def __getitem__(self, index: int) -> Agent:
        return self.agents[index]

    def __str__(self) -> str:
        return self.summary


def lazy_discovery(source: _native.Discovery) -> Discovery:
    found = object.__new__(Discovery)
    object.__setattr__(found, "_source", source)
    return found


class Skill(ABC):
    """The agent that was chosen for a query, and where to call it.

    It describes one moment. Ask again for each call: that is how a move or a failure reaches you.
    """

    @property
    @abstractmethod
    def url(self) -> str: ...

    @property
    @abstractmethod
    def endpoint(self) -> Endpoint: ...

    @property
    @abstractmethod
    def agent(self) -> Agent: ...

    @property
    @abstractmethod
    def query(self) -> Query: ...

    @property
    @abstractmethod
    def tier(self) -> Tier: ...

    @property
    @abstractmethod
    def stale(self) -> bool:
        """Whether it was past its TTL."""

    @property
    @abstractmethod
    def age(self) -> float:
        """The time since its last good check."""

    @property
    @abstractmethod
    def standing(self) -> Standing: ...

    @property
    @abstractmethod
    def homographs(self) -> tuple[Problem, ...]:
        """Warnings for its target, name and hosts, if they could pass for others."""

    @property
    @abstractmethod
    def problem(self) -> Problem | None:
        """Why its latest check failed, if it did."""


@dataclass(frozen=True, slots=True)
class EndpointHealth:
    """An endpoint that has failed since it last worked. Moments are as `time.time` counts."""

    url: str
    outcome: Outcome
    at: float
    failures: int
    """In a row."""
    ejected_until: float


@dataclass(frozen=True, slots=True)
class Choice:
    """Why a skill has its agent."""

    at: float
    matches: int
    runners_up: tuple[str, ...]
    removed: Mapping[str, int] = field(hash=False)
    """How many agents each filter removed."""
    problems: tuple[Problem, ...]
    provisional: bool
    """Whether a failure may have hidden a better match."""


@dataclass(frozen=True, slots=True)
class SkillInfo:
    """All that is known about a skill. Moments are as `time.time` counts."""

    scope: str
    query: Query
    agent: Agent
    endpoint: Endpoint
    standing: Standing
    failing_endpoints: tuple[EndpointHealth, ...]
    choice: Choice
    problem: Problem | None
    """Why its latest check failed, if it did."""
    stale: bool
    age: float
    checked_at: float
    fresh_until: float
    usable_until: float
    used_at: float


@dataclass(frozen=True, slots=True)
class Verification:
    """What checking one skill showed: the skill as it is `after`, or the `error` if there is none.

    Both are `None` if it was learned under other settings, and so cannot be checked from here.
    """

    before: SkillInfo
    after: Skill | None
    error: LocusError | None


@dataclass(frozen=True, slots=True)
class Imported:
    """What came of an import. `problems` say why skills were refused."""

    added: int
    already_known: int
    of_other_scopes: int
    problems: tuple[Problem, ...]


@dataclass(frozen=True, slots=True)
class Disagreement:
    """Two sources that describe one agent differently. Clients go by the first."""

    agent: str
    about: str
    claims: Mapping[str, tuple[str, ...]] = field(hash=False)
    """Each source, and the values that it alone gives."""
    summary: str

    def __str__(self) -> str:
        return self.summary


@dataclass(frozen=True, slots=True)
class Checkup:
    """What every source says about a target at this moment, and what is wrong with it."""

    target: str
    agents: tuple[Agent, ...]
    """Each source's own claims, unmerged, strongest source first."""
    problems: tuple[Problem, ...]
    disagreements: tuple[Disagreement, ...]
    clean: bool
    """Whether an agent is published, with no problem and no disagreement."""


@dataclass(frozen=True, slots=True)
class ToolAnnotations:
    """Hints about a tool, as MCP defines them. Nothing checks that they are true."""

    title: str | None
    read_only: bool | None
    destructive: bool | None
    idempotent: bool | None
    open_world: bool | None


@dataclass(frozen=True, slots=True)
class Tool:
    """An MCP tool, an A2A skill or an OpenAPI operation."""

    name: str
    description: str | None
    examples: tuple[str, ...]
    tags: tuple[str, ...]
    input_schema: dict[str, Any] | None = field(hash=False)
    """The JSON Schema of its arguments, if that is known."""
    annotations: ToolAnnotations


@dataclass(frozen=True, slots=True)
class ToolHit:
    """A tool that matches a search. Pass it to `call`."""

    tool: Tool
    agent: Agent
    owner: Query
    """The query that finds its agent at the publisher."""
    route: str
    """The same as text, which `call` takes as its `agent`."""
    score: float
    reason: str
    relevant: bool
    """Whether it is close enough to the request to be used without a second opinion."""

    @property
    def name(self) -> str:
        """The tool's name."""
        return self.tool.name


@dataclass(frozen=True, slots=True)
class ToolHits:
    """The result of `search_tools`, best first. Iterating, indexing and `len` go to `tools`."""

    tools: tuple[ToolHit, ...]
    problems: tuple[Problem, ...]
    stale: bool
    age: float
    conclusive: bool

    def __iter__(self) -> Iterator[ToolHit]:
        return iter(self.tools)

    def __len__(self) -> int:
        return len(self.tools)

    def __getitem__(self, index: int) -> ToolHit:
        return self.tools[index]


@dataclass(frozen=True, slots=True)
class ToolResult:
    """What a tool gave back, in one form for every protocol."""

    is_error: bool
    """Whether the agent says that the call did not work."""
    text: str
    content: tuple[dict[str, Any], ...]
    """MCP's content blocks, such as `{"type": "text", "text": "..."}`."""
    structured_content: Any
    """MCP's `structuredContent`, an API's JSON, or the A2A task or message."""
    status: int | None
    """The status of an API's reply."""


@dataclass(frozen=True, slots=True)
class Hit:
    """An agent that matches a search. `owner` is the query that confirms it with its publisher."""

    agent: Agent
    score: float
    reason: str
    owner: Query | None
    relevant: bool = True
    """Whether it is close enough to the text for `resolve` to choose it."""
    tool: Tool | None = None
    """The tool that it ranks by."""


@dataclass(frozen=True, slots=True)
class Hits:
    """The result of a search, best first. Iterating, indexing and `len` go to `hits`."""

    hits: tuple[Hit, ...]
    problems: tuple[Problem, ...]
    waited: bool
    stale: bool
    age: float
    conclusive: bool

    def __iter__(self) -> Iterator[Hit]:
        return iter(self.hits)

    def __len__(self) -> int:
        return len(self.hits)

    def __getitem__(self, index: int) -> Hit:
        return self.hits[index]


@dataclass(frozen=True, slots=True)
class Branch(Generic[T]):
    """One query's result in a fan-out: a `value` or an `error`."""

    index: int
    query: Query
    elapsed: float
    value: T | None
    error: LocusError | None

    def result(self) -> T:
        """Returns the value, or raises the error."""
        if self.error is not None:
            raise self.error
        return cast(T, self.value)


@dataclass(frozen=True, slots=True)
class Pin:
    """What a publisher has to go on showing, and the downgrade last seen in its place."""

    scope: str
    target: str
    subject: str
    pinned: str
    since: float
    """As `time.time` counts."""
    offered: str | None


@dataclass(frozen=True, slots=True)
class SkillEvent:
    """A skill changed. `agent` is its agent after the change."""

    change: Literal[
        "learned",
        "moved",
        "suspect",
        "recovered",
        "session-restored",
        "replaced",
        "withdrawn",
        "forgotten",
    ]
    scope: str
    query: Query
    agent: Agent
    moved_from: tuple[Endpoint, ...]
    endpoint: str | None
    """The address that is suspect, has recovered, or has the restored session."""
    outcome: Outcome | None
    """Why it is suspect."""
    former: Agent | None
    """The agent that was replaced."""


@dataclass(frozen=True, slots=True)
class ToolChanged:
    """A publisher has changed the description, examples, schema or annotations of a known tool."""

    scope: str
    target: str
    agent: Agent
    before: Tool
    after: Tool


@dataclass(frozen=True, slots=True)
class StoreTrouble:
    """The store failed. Discovery goes on from memory and the network."""

    message: str


@dataclass(frozen=True, slots=True)
class Missed:
    """The reader fell behind, and missed this many events."""

    count: int


Event: TypeAlias = SkillEvent | ToolChanged | StoreTrouble | Missed


@dataclass(frozen=True, slots=True)
class Stats:
    """Counts and gauges over all of this process's scopes. Every label is there from the start."""

    answers: Mapping[Tier, int]
    stale_answers: int
    walks: Mapping[tuple[str, str], int]
    """By source and result."""
    outcomes: Mapping[Outcome, int]
    refusals: int
    checks: int
    rediscoveries: int
    warm_evictions: int
    hot_evictions: int
    warm_targets: int
    warm_bytes: int
    skills: int
    unhealthy_skills: int
    hot_bytes: int
    oldest_stale_age: float
    store_trouble: str | None
    store_errors: int
    waiting_writes: int
    dropped_writes: int
