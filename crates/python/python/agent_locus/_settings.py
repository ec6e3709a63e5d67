"""Settings, credentials and configured agents."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from datetime import timedelta
from pathlib import Path
from typing import Literal, TypeAlias, TypedDict

from ._native import SETTINGS

StrPath: TypeAlias = str | os.PathLike[str]
Duration: TypeAlias = float | str | timedelta
"""Seconds, or text such as `"1h 30m"`."""
Size: TypeAlias = int | str
"""Bytes, or text such as `"64MiB"`."""


@dataclass(frozen=True, slots=True)
class Secret:
    """Where a token or a password comes from. A plain string will do in its place."""

    _kind: Literal["literal", "variable", "file", "callback"]
    _value: object = field(repr=False)
    _identity: str | None = None

    @staticmethod
    def literal(value: str) -> Secret:
        return Secret("literal", value)

    @staticmethod
    def variable(name: str) -> Secret:
        """An environment variable, which each process reads once."""
        return Secret("variable", name)

    @staticmethod
    def file(path: StrPath) -> Secret:
        """A file that is read for each request, so it can be rotated."""
        return Secret("file", _absolute(path))

    @staticmethod
    def callback(identity: str, function: Callable[[], str | Awaitable[str]]) -> Secret:
        """What a plain or async `function` gives for each request, on behalf of `identity`.

        It has five seconds, and should keep its token for as long as that lasts.
        """
        if not isinstance(identity, str) or not callable(function):
            raise TypeError("expected an identity, which is a string, and then a function")
        return Secret("callback", function, identity)

    def identified_as(self, identity: str) -> Secret:
        """Names whose secret it is, so that its value plays no part in the view."""
        return replace(self, _identity=identity)


@dataclass(frozen=True, slots=True)
class Credential:
    """What discovery and routed calls carry. A call made without our transport gets none."""

    _kind: str
    _first: object = field(repr=False)
    _second: object = field(default=None, repr=False)
    _is_storable: bool = False

    @staticmethod
    def bearer(token: str | Secret) -> Credential:
        return Credential("bearer", token)

    @staticmethod
    def basic(user: str, password: str | Secret) -> Credential:
        return Credential("basic", user, password)

    @staticmethod
    def api_key(header: str, key: str | Secret) -> Credential:
        return Credential("api_key", header, key)

    @staticmethod
    def oauth(
        issuer: str,
        client_id: str,
        *,
        client_secret: str | Secret | None = None,
        private_key_pem: bytes | None = None,
        key_id: str | None = None,
        scopes: str | Sequence[str] = (),
        resource: str | None = None,
        token_endpoint: str | None = None,
    ) -> Credential:
        """Tokens from `issuer` by the client credentials grant. Give the secret or the key."""
        options = {
            "issuer": issuer,
            "client_id": client_id,
            "private_key_pem": private_key_pem,
            "key_id": key_id,
            "scopes": tuple(scopes.split() if isinstance(scopes, str) else scopes),
            "resource": resource,
            "token_endpoint": token_endpoint,
        }
        return Credential("oauth", tuple(options.items()), client_secret)

    @staticmethod
    def client_certificate(chain_pem: bytes, key_pem: bytes | None = None) -> Credential:
        """Mutual TLS. The chain may hold the key."""
        return Credential("client_certificate", chain_pem, key_pem or chain_pem)

    @staticmethod
    def private_ca(pem: bytes) -> Credential:
        """The only roots for its prefix, and trusted nowhere else."""
        return Credential("private_ca", pem)

    def storable(self) -> Credential:
        """Lets what is discovered with it be stored."""
        return replace(self, _is_storable=True)


@dataclass(frozen=True, slots=True)
class ConfiguredAgent:
    """An agent that needs no discovery.

    It needs a `card`, which is a card or the URL of one, or else a `protocol` and `endpoints`.
    """

    id: str
    card: str | Mapping[str, object] | None = field(default=None, repr=False)
    _: KW_ONLY
    target: str | None = None
    endpoint: str | None = field(default=None, repr=False)
    endpoints: Sequence[str] | None = field(default=None, repr=False)
    """Replicas of equal priority."""
    protocol: str | None = None
    realm: str | None = None
    jurisdiction: str | None = None
    credentials: Credential | Sequence[Credential] = ()


class ScopeSettings(TypedDict, total=False):
    """What each tenant has to itself."""

    allow: str | Sequence[str] | None
    credentials: Mapping[str, Credential | Sequence[Credential]] | None
    """By URL prefix."""
    agents: Sequence[ConfiguredAgent] | None


class Settings(ScopeSettings, total=False):
    """Each outranks its `LOCUS_*` variable and the `config` file. `None` changes nothing."""

    config: StrPath | None
    store: StrPath | Literal[False] | None
    """A folder or a `redis://` URL. `False` is memory only."""
    seed: StrPath | None
    no_store: bool | None
    scope: str | None
    view: str | None
    host_name: str | None
    dns: str | Sequence[str] | None
    proxy: str | None
    """A URL, `"env"` for the proxy that `HTTPS_PROXY` and its like name, or `"none"`."""
    ca_file: StrPath | None
    dnssec: bool | None
    trust_anchor: StrPath | None
    negative_trust_anchors: str | Sequence[str] | None
    trust_resolver: bool | None
    aid_policy: str | None
    card_keys: StrPath | None
    registries: str | Sequence[str] | None
    allow_list: StrPath | None
    model: StrPath | None
    semantic: bool | None
    https_port: int | None
    default_sources: bool | None
    send_hints: bool | None
    walk_budget: Duration | None
    stale_limit: Duration | None
    stale_if_error: Duration | None
    strikes: int | None
    ejection_time: Duration | None
    max_ejection_time: Duration | None
    retries: int | None
    warm_bytes: Size | None
    hot_bytes: Size | None
    store_bytes: Size | None
    scope_bytes: Size | None
    max_scopes: int | None


_PATHS = {keyword for keyword, _, is_path in SETTINGS if is_path}
_PATH_VARIABLES = {variable for _, variable, is_path in SETTINGS if is_path}


def frozen(settings: Mapping[str, object]) -> dict[str, object]:
    """A copy that means the same to a forked child, whatever its working directory."""

    def copy(name: str, value: object) -> object:
        if name in _PATHS and isinstance(value, str | os.PathLike):
            return _absolute(value)
        if name == "registries" and isinstance(value, str):
            return _absolute_registry(value)
        if name == "registries" and isinstance(value, list | tuple | Iterator):
            return tuple(map(_absolute_registry, value))
        if isinstance(value, Mapping):
            return dict(value)
        return tuple(value) if isinstance(value, list | Iterator) else value

    return {name: copy(name, value) for name, value in settings.items()}


def variables() -> dict[str, str]:
    def copy(name: str, value: str) -> str:
        if name == "LOCUS_REGISTRY":
            return " ".join(map(_absolute_registry, value.split()))
        return _absolute(value) if name in _PATH_VARIABLES else value

    return {name: copy(name, it) for name, it in os.environ.items() if name.startswith("LOCUS_")}


def _absolute_registry(registry: str) -> str:
    kind, equals, place = registry.partition("=")
    return f"{kind}{equals}{_absolute(place)}"


def _absolute(path: StrPath) -> str:
    text = os.fspath(path)
    return text if not text or "://" in text else str(Path(text).absolute())
