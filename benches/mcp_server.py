"""The round trip of a cached `discover`, over raw standard input and output.

Run it inside the testbed: `mcp_server.py PATH-TO-LOCUS`. It prints one JSON object.
`MCP_WWW` may name the `index.js` of an installed mcp-www, which is then timed too.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from typing import Any

WARM_UP, CALLS = 200, 2000
HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "bench", "version": "1"},
}
DISCOVER = {"name": "discover", "arguments": {"domain": "mcp.test"}}


def line(**message: object) -> bytes:
    return json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n"


def measure(command: list[str]) -> dict[str, float]:
    """Only the write and the read are timed. Every reply must hold both of the domain's records."""
    environment = {name: it for name, it in os.environ.items() if not name.startswith("LOCUS_")}
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment) as server:
        requests, replies = server.stdin, server.stdout
        assert requests
        assert replies

        def exchange(request: bytes) -> tuple[float, Any]:
            began = time.perf_counter()
            requests.write(request)
            requests.flush()
            reply = replies.readline()
            return (time.perf_counter() - began) * 1000, json.loads(reply)["result"]

        exchange(line(id=0, method="initialize", params=HELLO))
        requests.write(line(method="notifications/initialized"))
        times = []
        for number in range(1, WARM_UP + CALLS + 1):
            elapsed_ms, result = exchange(line(id=number, method="tools/call", params=DISCOVER))
            assert len(json.loads(result["content"][0]["text"])["records"]) == 2, result
            times.append(elapsed_ms)
    times = times[WARM_UP:]
    return {"median_ms": statistics.median(times), "p99_ms": statistics.quantiles(times, n=100)[-1]}


def main() -> None:
    if len(sys.argv) != 2 or "TESTBED" not in os.environ:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as store:
        ours = measure([sys.argv[1], "mcp", "--store", store])
    peer = os.environ.get("MCP_WWW")
    theirs = measure(["node", peer]) if peer else None
    print(json.dumps({"calls": CALLS, "locus": ours, "mcp_www": theirs}))


if __name__ == "__main__":
    main()
