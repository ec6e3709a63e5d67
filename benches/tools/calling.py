"""`call` through each front end, beside the same request by itself. Usage: calling ORIGIN LOCUS"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import httpx2
from mcp_server import stdio_client

from agent_locus import Locus
from tools.fixtures import mcp_server, millis, publish

CALLS, PROCESSES = 2000, 41
SCHEMA = {"type": "object", "properties": {"message": {"type": "string"}}, "required": ["message"]}
ARGUMENTS = {"message": "hello"}
MESSAGE = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "hello"}]}
RPC = {"jsonrpc": "2.0", "id": 1}
# The path and body that each agent's tool comes to.
REQUESTS = {
    "mcp": ("/mcp/mcp", RPC | {"method": "tools/call", "params": {"name": "work"}}),
    "a2a": ("/a2a", RPC | {"method": "SendMessage", "params": {"message": MESSAGE}}),
    "openapi": ("/work", ARGUMENTS),
}


def configuration(origin: str) -> object:
    interface = {"url": f"{origin}/a2a", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
    card = {"name": "a2a", "supportedInterfaces": [interface], "skills": [{"id": "work"}]}
    body = {"content": {"application/json": {"schema": SCHEMA}}}
    paths = {"/work": {"post": {"operationId": "work", "requestBody": body}}}
    api = {"openapi": "3.1.0", "info": {"title": "api"}, "paths": paths}
    description = publish(origin, "api.json", json.dumps(api).encode())
    endpoints = mcp_server(origin, "mcp", {"work": "Does the work"}, SCHEMA).endpoints
    agents = [
        {"agent_id": "mcp", "protocol": "mcp", "endpoints": endpoints},
        {"agent_id": "a2a", "agent_card": card},
        {"agent_id": "openapi", "protocol": "openapi", "agent_card": description},
    ]
    return {"store": "store", "agents": agents}


def in_turns(ours: Callable[[], str], direct: Callable[[], str], times: int) -> dict[str, float]:
    def timed(call: Callable[[], str]) -> float:
        texts = []
        elapsed_ms = millis(lambda: texts.append(call()))
        assert "done" in texts[0], texts
        return elapsed_ms

    pairs = [(timed(ours), timed(direct)) for _ in range(times)]
    return {"ms": median(it for it, _ in pairs), "direct_ms": median(it for _, it in pairs)}


def main(origin: str, binary: str, config: Path) -> dict[str, object]:
    config.write_text(json.dumps(configuration(origin)))
    figures: dict[str, object] = {}
    output_of = partial(subprocess.check_output, text=True)
    with httpx2.Client(base_url=origin, trust_env=False) as client, Locus(config=config) as locus:

        def post(agent: str) -> str:
            path, body = REQUESTS[agent]
            return json.dumps(client.post(path, json=body).json())

        def call(agent: str) -> str:
            return locus.call("work", ARGUMENTS, agent=agent).text

        for agent in REQUESTS:
            figures[agent] = in_turns(partial(call, agent), partial(post, agent), CALLS)

        with stdio_client([binary, "mcp", "--config", str(config)]) as call_tool:
            arguments = {"agent": "mcp", "tool": "work", "arguments": ARGUMENTS}
            params = {"name": "call_tool", "arguments": arguments}
            figures["stdio"] = in_turns(
                lambda: call_tool(params)[1]["content"][0]["text"], partial(post, "mcp"), CALLS
            )

    command = [binary, "call", "mcp", "work", json.dumps(ARGUMENTS), "--config", str(config)]
    path, body = REQUESTS["mcp"]
    curl = ["curl", "--silent", "--noproxy", "*", "--json", json.dumps(body), origin + path]
    figures["command"] = in_turns(partial(output_of, command), partial(output_of, curl), PROCESSES)
    return figures


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(main(sys.argv[1], sys.argv[2], Path(folder, "locus.json"))))
