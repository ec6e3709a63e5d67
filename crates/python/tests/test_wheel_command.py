"""The `locus` command that the wheel installs."""

import json
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from agent_locus import __version__

SCRIPTS = Path(sys.executable).parent


def run(*arguments: str) -> subprocess.CompletedProcess[str]:
    command = [str(SCRIPTS / "locus"), *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)


@pytest.mark.parametrize(
    "command",
    [[SCRIPTS / "locus"], [SCRIPTS / "agent-locus"], [sys.executable, "-m", "agent_locus"]],
)
def test_it_has_the_packages_version(command: list[str | Path]) -> None:
    assert subprocess.check_output([*command, "--version"], text=True) == f"locus {__version__}\n"


def test_output_and_exit_codes_are_the_programs() -> None:
    decoded = run("hint", "decode", "0001010470726f64", "--json")
    assert (decoded.returncode, json.loads(decoded.stdout)) == (0, {"realm": "prod"})
    refused = run("discover", "not a domain", "--no-store")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert refused.stderr.startswith("error: ")


def test_an_interrupt_ends_a_look_up() -> None:
    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.1", 0))
        silent.settimeout(30)
        server = "{}:{}".format(*silent.getsockname())
        with subprocess.Popen(
            [SCRIPTS / "locus", "discover", "shop.test", "--no-store", "--dns", server],
            stderr=subprocess.PIPE,
            # A shell ignores the signal in its background jobs, and their children inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as command:
            silent.recv(512)
            command.send_signal(signal.SIGINT)
            _, errors = command.communicate(timeout=30)
    assert (command.returncode, errors) == (-signal.SIGINT, b"")
