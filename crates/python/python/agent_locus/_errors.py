"""Why an operation gave nothing. What spoils only part of an answer is a `Problem` in it."""

from typing import Any

from ._records import Discovery, Outcome, Problem


class LocusError(Exception):
    """The base of every error that this package raises."""


class NoMatchError(LocusError, LookupError):
    """There is definitely no agent to call."""

    discovery: Discovery


class InconclusiveError(LocusError):
    """No agent was found, but a failure or a refusal may be hiding one."""

    discovery: Discovery


class CallError(LocusError):
    """The call failed, and was not safe or not worth repeating. Its cause is the last `Failure`."""

    endpoint: str
    attempts: int
    outcome: Outcome
    not_sent: bool
    """Whether no attempt can have reached the agent."""
    response: Any = None
    """The agent's reply as the HTTP library's `Response`, if the last attempt got one."""


class UnknownToolError(LocusError, LookupError):
    """No agent of the target is known to have the tool that was called."""

    conclusive: bool
    """False if a failure may be hiding the tool."""


class InvalidArgumentsError(LocusError, ValueError):
    """A tool's arguments do not fit its schema. Nothing was sent."""

    field: str
    """The first argument at fault, such as `lines[2].amount`."""


class ToolCallError(LocusError):
    """The call of a tool has no result."""

    not_sent: bool
    """Whether it is certain that the tool has not run."""


class DialError(LocusError):
    """An endpoint may not, or cannot, be dialled."""

    problem: Problem


class QueryError(LocusError, ValueError):
    """A target or a filter cannot be used."""


class SettingError(LocusError, ValueError):
    """A setting cannot be used."""


class StoreError(LocusError):
    """The store could not be written, or not be read in full."""


class TooManyScopesError(LocusError):
    """Every scope that there is room for has a handle."""


class ClosedError(LocusError):
    """The handle was closed, or the operation belongs to the process that this one forked from."""


class Failure(LocusError):  # noqa: N818 - the library's name for it
    """Raise this from the function given to `invoke`, to say how an attempt failed.

    Set `not_sent` only if no part of the whole call reached the agent: it is then safe to repeat.
    """

    def __init__(
        self, outcome: Outcome, message: str = "the call failed", *, not_sent: bool = False
    ) -> None:
        super().__init__(outcome, message)
        self.outcome = outcome
        self.message = message
        self.not_sent = not_sent
        self.is_own_timeout = False
        """Whether the caller's own time limit ended the call. A short one is no strike."""
        self.response: Any = None
        """The HTTP library's `Response`, if one was the failure."""

    def __str__(self) -> str:
        return f"{self.outcome}: {self.message}"


class RouterError(Exception):
    """The name of an HTTP library's exception, and its message. A transport raises that instead."""
