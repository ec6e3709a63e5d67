"""The testbed's BIND and nginx, seen from inside it."""

import os
import re
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Traffic:
    """What reached the servers. `packets` needs the relay."""

    questions: list[tuple[str, str]] = field(default_factory=list)
    requests: list[str] = field(default_factory=list)
    packets: list[bytes] = field(default_factory=list)


@dataclass(frozen=True)
class Servers:
    folder: Path

    @contextmanager
    def watch(self) -> Iterator[Traffic]:
        """The traffic is filled in when the block ends."""
        seen = {log: len(self._lines(log)) for log in ("dns.log", "http.log", "dns.hex")}
        traffic = Traffic()
        yield traffic
        dns, http, packets = (self._lines(log)[count:] for log, count in seen.items())
        traffic.questions = [_question_in(line) for line in dns]
        traffic.requests = http
        traffic.packets = [bytes.fromhex(line) for line in packets]

    def update(self, *changes: str) -> None:
        script = "\n".join(["server 127.0.0.1", *changes, "send", ""])
        subprocess.run(["nsupdate"], input=script, text=True, check=True, timeout=30)

    def stop(self) -> None:
        for server, port in (("named", 53), ("nginx", 443)):
            os.kill(int((self.folder / f"{server}.pid").read_text()), signal.SIGTERM)
            _await_closing(port)

    def _lines(self, log: str) -> list[str]:
        file = self.folder / log
        # Only the relay's log is optional: a missing one must not pass for silence.
        return [] if log == "dns.hex" and not file.exists() else file.read_text().splitlines()


def _question_in(line: str) -> tuple[str, str]:
    match = re.search(r"query: (\S+) IN (\S+)", line)
    assert match, line
    return match[1].lower(), match[2]


def _await_closing(port: int) -> None:
    for _ in range(200):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)):
                return
        time.sleep(0.05)
    raise TimeoutError(f"port {port} is still open")
