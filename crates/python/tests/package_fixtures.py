"""The fixtures that the package's tests share. The root pyproject.toml loads them."""

import json
import socket
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class CardHandler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        url = f"http://{self.headers['host']}/a2a"
        body = json.dumps({"name": "Ledger", "url": url, "skills": [{"id": "post"}]}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


@pytest.fixture(scope="module")
def card_url() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), CardHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/.well-known/agent-card.json"
        server.shutdown()


@pytest.fixture
def silent_dns() -> Iterator[str]:
    """A DNS server that never answers."""
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        yield "{}:{}".format(*server.getsockname())
