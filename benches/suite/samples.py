"""Large documents for the benchmarks. Each has exactly `size` capabilities."""

import json
from collections.abc import Callable, Iterator
from typing import Any


def description(size: int) -> dict[str, Any]:
    """Most of a real description's bytes are schemas, so each operation has one of 40 fields."""

    def operation(number: int) -> dict[str, Any]:
        field = {"type": "string", "description": f"One of the fields of record {number}"}
        schema = {"type": "object", "properties": {f"field{n}": field for n in range(40)}}
        reply = {"description": "Found", "content": {"application/json": {"schema": schema}}}
        return {"get": {"operationId": f"getRecord{number}", "responses": {"200": reply}}}

    return {
        "openapi": "3.1.0",
        "info": {"title": "Records", "version": "1"},
        "paths": {f"/records/{number}": operation(number) for number in range(size)},
    }


def yaml_lines(mapping: dict[str, Any], indent: str = "") -> Iterator[str]:
    for key, value in mapping.items():
        if isinstance(value, dict):
            yield f"{indent}{json.dumps(key) if key.isdigit() else key}:\n"
            yield from yaml_lines(value, indent + " ")
        else:
            yield f"{indent}{key}: {json.dumps(value)}\n"


def catalog(size: int) -> dict[str, Any]:
    def entry(number: int) -> dict[str, Any]:
        name = f"agent{number}"
        card = {"name": name, "url": f"https://shop.example/{name}", "skills": [{"id": name}]}
        return {
            "identifier": f"urn:air:shop.example:{name}",
            "displayName": name,
            "type": "application/a2a-agent-card+json",
            "data": card,
        }

    return {"specVersion": "1.0", "entries": [entry(number) for number in range(size)]}


# The usual size of each kind, and how to write it.
KINDS: dict[str, tuple[int, Callable[[int], str]]] = {
    "OpenAPI in JSON": (300, lambda size: json.dumps(description(size))),
    "OpenAPI in YAML": (250, lambda size: "".join(yaml_lines(description(size)))),
    "A catalog": (100, lambda size: json.dumps(catalog(size))),
}
