"""Times `locus serve` inside the testbed, and prints one JSON object.

Usage: serve.py LOCUS UPSTREAM_JS STREAMS_JS
"""

import json
import os
import re
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

FOLDER = Path(os.environ["TESTBED"])
LOCUS, MCP_AGENT, STREAMS_AGENT, NGINX = 7420, 7500, 7501, 7502
TOKEN = "a-token-for-the-benchmark"
ROUNDS = 5
STARTS = 21
Process = subprocess.Popen[bytes]


def write(name: str, text: str) -> str:
    (FOLDER / name).write_text(text)
    return str(FOLDER / name)


@contextmanager
def running(command: Sequence[str], port: int) -> Iterator[Process]:
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            while not is_listening(port):
                if process.poll() is not None:
                    sys.exit(f"{command[0]} did not start")
                time.sleep(0.0005)
            yield process
        finally:
            process.terminate()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def get(path: str) -> None:
    headers = {"Authorization": f"Bearer {TOKEN}"}
    request = urllib.request.Request(f"http://127.0.0.1:{LOCUS}{path}", headers=headers)
    with urllib.request.urlopen(request) as reply:
        reply.read()


def locus_command(locus: str) -> list[str]:
    """With a store and a token, as it would be deployed."""
    agents = [
        {"agent_id": name, "protocol": protocol, "endpoints": [f"http://127.0.0.1:{port}{path}"]}
        for name, protocol, port, path in (
            ("tools", "mcp", MCP_AGENT, "/mcp"),
            ("files", "https", STREAMS_AGENT, "/bytes"),
        )
    ]
    settings = {"agents": agents, "allow": ["127.0.0.0/8"], "store": str(FOLDER / "store")}
    config = write("locus.json", json.dumps(settings))
    return [locus, "serve", "--config", config, "--token-file", write("token", TOKEN)]


def nginx_command() -> list[str]:
    """It passes bodies on as they come, where by default it would write them to files."""
    config = f"""daemon off; master_process off; pid {FOLDER}/proxy.pid; events {{ }}
    http {{
      access_log off; proxy_request_buffering off; proxy_buffering off; proxy_buffer_size 64k;
      proxy_busy_buffers_size 64k; proxy_buffers 4 64k; client_body_buffer_size 64k;
      proxy_http_version 1.1; proxy_set_header Connection "";
      upstream tools {{ server 127.0.0.1:{MCP_AGENT}; keepalive 64; }}
      upstream files {{ server 127.0.0.1:{STREAMS_AGENT}; keepalive 64; }}
      server {{
        listen {NGINX};
        location /agents/tools {{ proxy_pass http://tools/mcp; }}
        location /agents/files {{ proxy_pass http://files/bytes; }}
      }}
    }}"""
    return ["nginx", "-e", "/dev/null", "-c", write("proxy.conf", config)]


def per_second(port: int, path: str, script: str = "") -> float:
    command = ["wrk", "-t1", "-c32", "-d1", f"-HAuthorization: Bearer {TOKEN}"]
    command += ["-s", script] if script else []
    output = subprocess.check_output([*command, f"http://127.0.0.1:{port}{path}"], text=True)
    if "Non-2xx" in output or "Socket errors" in output:
        sys.exit(output)
    return float(re.findall(r"Requests/sec:\s+([\d.]+)", output)[0])


def beside_nginx(path: str, script: str = "") -> dict[str, float]:
    rounds = [[per_second(port, path, script) for port in (LOCUS, NGINX)] for _ in range(ROUNDS)]
    ours, theirs = zip(*rounds, strict=True)
    return {"locus": median(ours), "nginx": median(theirs)}


def large_call() -> str:
    """A script for wrk."""
    params = {"name": "work", "arguments": {"text": "word " * (256 * 1024 // 5)}}
    call = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    header = 'wrk.headers["Content-Type"] = "application/json"'
    return write("large.lua", f'wrk.method = "POST"; {header}; wrk.body = [[{call}]]')


def ready_ms(command: Sequence[str]) -> float:
    start = time.perf_counter()
    with running(command, LOCUS):
        get("/readyz")
        return (time.perf_counter() - start) * 1000


def memory_mb(process: Process, field: str) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) * 1024 / 1e6


def drop_from_page_cache(program: str) -> None:
    """Linux maps a file that has just been written in large pieces, which all count as resident."""
    with Path(program).open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def main(locus: str, upstream: str, streams: str) -> None:
    drop_from_page_cache(locus)
    command = locus_command(locus)
    resolve = "/v1/resolve?target=org20.test&transport=mcp"
    figures: dict[str, object] = {}
    with ExitStack() as servers:
        servers.enter_context(running(["node", upstream, str(MCP_AGENT)], MCP_AGENT))
        servers.enter_context(running(["node", streams, str(STREAMS_AGENT)], STREAMS_AGENT))
        servers.enter_context(running(nginx_command(), NGINX))
        figures["ready_ms"] = median(ready_ms(command) for _ in range(STARTS))

        process = servers.enter_context(running(command, LOCUS))
        get(resolve)
        time.sleep(5)
        figures["idle_mb"] = memory_mb(process, "VmRSS")
        figures["own_mb"] = memory_mb(process, "RssAnon")
        figures["resolves"] = median(per_second(LOCUS, resolve) for _ in range(ROUNDS))
        figures["large_requests"] = beside_nginx("/agents/tools", large_call())
        figures["large_replies"] = beside_nginx(f"/agents/files/{1 << 20}")
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
