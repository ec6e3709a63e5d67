"""Finds an A2A agent by its card, calls it, and has it hot after a restart. It runs by itself."""

import json
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.request import urlopen

from agent_locus import Locus, Query


class Greeter(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        card = {"name": "Greeter", "url": f"{origin}/a2a", "skills": [{"id": "greet"}]}
        self.reply(card if self.path == "/.well-known/agent-card.json" else None)

    def do_POST(self) -> None:
        self.reply({"result": "hello"})

    def reply(self, document: object) -> None:
        self.send_response(200 if document else 404)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


server = HTTPServer(("127.0.0.1", 0), Greeter)
origin = f"http://127.0.0.1:{server.server_port}"
threading.Thread(target=server.serve_forever, daemon=True).start()

greeting = Query(origin, capability="greet")
with tempfile.TemporaryDirectory() as store:
    for expected_tier in ("cold", "hot"):
        with Locus(store=store, allow=[origin]) as locus:
            skill = locus.resolve(greeting)
            reply = locus.invoke(greeting, lambda skill: json.load(urlopen(skill.url, b"")))
            print(skill.tier, skill.url, reply)
            assert (skill.tier, reply) == (expected_tier, {"result": "hello"})
