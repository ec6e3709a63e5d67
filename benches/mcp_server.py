"""Round trips through `locus mcp`, over raw standard input and output.

It times a cached `discover`, and a repeated call to a server that takes 20 ms for each request.
Run it inside the testbed: `mcp_server.py PATH-TO-LOCUS`. It prints one JSON object.
`MCP_WWW` may name the `index.js` of an installed mcp-www, whose `discover` is then timed too.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

WARM_UP, CALLS = 200, 2000
REMOTE_CALLS, REQUEST_SECONDS = 100, 0.02
HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "bench", "version": "1"},
}
DISCOVER = {"name": "discover", "arguments": {"domain": "mcp.test"}}
DONE = [{"type": "text", "text": "done"}]

# Takes the params of `tools/call`, and gives the milliseconds that it took, and its result.
CallTool = Callable[[object], tuple[float, Any]]


def line(**message: object) -> bytes:
    return json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n"


@contextmanager
def stdio_client(command: list[str]) -> Iterator[CallTool]:
    """Only the write and the read are timed."""
    environment = {name: it for name, it in os.environ.items() if not name.startswith("LOCUS_")}
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment) as server:
        requests, replies = server.stdin, server.stdout
        assert requests
        assert replies
        ids = iter(range(sys.maxsize))

        def exchange(method: str, params: object) -> tuple[float, Any]:
            request = line(id=next(ids), method=method, params=params)
            began = time.perf_counter()
            requests.write(request)
            requests.flush()
            reply = replies.readline()
            return (time.perf_counter() - began) * 1000, json.loads(reply)["result"]

        exchange("initialize", HELLO)
        requests.write(line(method="notifications/initialized"))
        yield lambda params: exchange("tools/call", params)


def discover(command: list[str]) -> dict[str, float]:
    """Every reply must hold both of the domain's records."""
    times = []
    with stdio_client(command) as call_tool:
        for _ in range(WARM_UP + CALLS):
            elapsed_ms, result = call_tool(DISCOVER)
            assert len(json.loads(result["content"][0]["text"])["records"]) == 2, result
            times.append(elapsed_ms)
    times = times[WARM_UP:]
    return {"median_ms": statistics.median(times), "p99_ms": statistics.quantiles(times, n=100)[-1]}


class SlowServer(BaseHTTPRequestHandler):
    """An MCP server with sessions, whose handshake takes three requests."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        time.sleep(REQUEST_SECONDS)
        results = {
            "initialize": HELLO | {"serverInfo": HELLO["clientInfo"]},
            "tools/call": {"content": DONE},
        }
        if request["method"] in results:
            self.reply(200, line(id=request["id"], result=results[request["method"]]))
        else:
            self.reply(400 if "id" in request else 202, b"")

    def do_DELETE(self) -> None:
        self.reply(200, b"")

    def reply(self, status: int, body: bytes) -> None:
        self.send_response_only(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.send_header("mcp-session-id", "bench")
        self.end_headers()
        self.wfile.write(body)


def median_ms(call_tool: CallTool, params: object) -> float:
    times = []
    for _ in range(REMOTE_CALLS):
        elapsed_ms, result = call_tool(params)
        assert result["content"] == DONE, result
        times.append(elapsed_ms)
    return statistics.median(times)


def direct_call(port: int) -> float:
    with closing(HTTPConnection("127.0.0.1", port)) as connection:

        def call_tool(params: object) -> tuple[float, Any]:
            request = line(id=1, method="tools/call", params=params)
            began = time.perf_counter()
            connection.request("POST", "/mcp", request)
            reply = connection.getresponse().read()
            return (time.perf_counter() - began) * 1000, json.loads(reply)["result"]

        return median_ms(call_tool, {"name": "work"})


def remote_call(command: list[str], folder: Path) -> dict[str, float]:
    with ThreadingHTTPServer(("127.0.0.1", 0), SlowServer) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        origin = f"http://127.0.0.1:{server.server_port}"
        url = f"{origin}/mcp"
        config = folder / "mcp.json"
        config.write_text(json.dumps({"mcpServers": {"slow": {"url": url}}}))
        figures = {"direct_ms": direct_call(server.server_port)}
        with stdio_client([*command, "--config", str(config), "--allow", origin]) as call_tool:
            for name, value in (("agent", "slow"), ("url", url)):
                params = {"name": "call_remote_tool", "arguments": {name: value, "tool": "work"}}
                figures[f"{name}_ms"] = median_ms(call_tool, params)
        server.shutdown()
    return figures


def main() -> None:
    if len(sys.argv) != 2 or "TESTBED" not in os.environ:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.argv[1], "mcp", "--store", f"{folder}/store"]
        ours = discover(command)
        remote = remote_call(command, Path(folder))
    peer = os.environ.get("MCP_WWW")
    theirs = discover(["node", peer]) if peer else None
    print(json.dumps({"calls": CALLS, "locus": ours, "mcp_www": theirs, "remote_call": remote}))


if __name__ == "__main__":
    main()
