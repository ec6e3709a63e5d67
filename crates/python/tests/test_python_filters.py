"""Every keyword that `Filters` declares reaches the query."""

from typing import Any

import pytest

from agent_locus import Filters, Query

EXAMPLES: dict[str, tuple[Any, str]] = {
    "name": ("Till", "name=till"),
    "transport": ("MCP", "transport=mcp"),
    "binding": ("rest", "binding=HTTP+JSON"),
    "realm": ("prod", "realm=prod"),
    "capability": ({"a", "b"}, "capability=a capability=b"),
    "intent": ("pay", "intent=pay"),
    "auth": ("none", "auth=none"),
    "text": ("pay", "text=pay"),
    "jurisdiction": ("EU", "jurisdiction=eu"),
    "policy_required": (True, "policy-required=true"),
    "min_trust": ("signed+dnssec", "min-trust=signed+dnssec"),
    "source": ("aid, a2a", "source=a2a source=aid"),
    "also": (["sitemap"], "also=sitemap"),
    "probe": (True, "also=mcp-probe"),
    "or_anywhere": (True, "or=anywhere"),
    "replica_servers": (True, "servers=replicas"),
    "max_age": (1.5, ""),
    "deadline": (0.5, ""),
}


@pytest.mark.parametrize("keyword", Filters.__annotations__)
def test_a_keyword_changes_the_query_unless_it_is_none(keyword: str) -> None:
    value, shown = EXAMPLES[keyword]
    given: dict[str, Any] = {keyword: value}
    query = Query("a.test", **given)
    assert query != Query("a.test")
    assert str(query) == f"a.test {shown}".strip()

    given[keyword] = None
    assert Query("a.test", **given) == Query("a.test")
