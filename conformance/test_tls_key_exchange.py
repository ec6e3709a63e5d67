"""Our TLS key exchanges, against an OpenSSL server that allows only one of them."""

import json
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from support.binary import Locus, urls

ENDPOINT = "https://shop.test/rpc"


class Card(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        card = json.dumps({"name": "Ledger", "url": ENDPOINT, "skills": []}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(card)))
        self.end_headers()
        self.wfile.write(card)


@pytest.fixture(scope="module")
def keys(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """An RSA certificate, which leaves the choice of curve to the key exchange."""
    folder = tmp_path_factory.mktemp("keys")
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=ledger"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    command += ["-keyout", "key.pem", "-out", "certificate.pem"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=60)
    return folder


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
@pytest.mark.parametrize("curve", ["X25519", "prime256v1", "secp384r1"])
def test_a_card_is_fetched(version: ssl.TLSVersion, curve: str, keys: Path, tmp_path: Path) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(keys / "certificate.pem", keys / "key.pem")
    context.minimum_version = context.maximum_version = version
    context.set_ecdh_curve(curve)
    with HTTPServer(("127.0.0.1", 0), Card) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"https://127.0.0.1:{server.server_port}/card.json"
        options = ["--source", "a2a", "--allow", "127.0.0.1", "--no-store"]
        try:
            answer = Locus(tmp_path).answer(
                "discover", url, *options, "--ca-file", keys / "certificate.pem"
            )
        finally:
            server.shutdown()
    assert urls(answer) == [ENDPOINT]
