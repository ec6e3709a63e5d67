"""Asking `locus serve` through its JSON API."""

from pathlib import Path

import httpx

from support.serve import Server

TOKEN = "a-token-that-only-these-tests-use"
AUTHORIZATION = {"Authorization": f"Bearer {TOKEN}"}


def token_options(folder: Path) -> list[str | Path]:
    file = folder / "token"
    file.touch(mode=0o600)
    file.write_text(TOKEN)
    return ["--token-file", file]


def get(server: Server, path: str, **parameters: str) -> httpx.Response:
    return httpx.get(server.url + path, params=parameters, headers=AUTHORIZATION, timeout=60)
