"""The `locus` command that the wheel installs."""

import json
import os
import signal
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


def test_an_interrupt_ends_a_command_that_is_waiting(tmp_path: Path) -> None:
    pipe = tmp_path / "card.json"
    os.mkfifo(pipe)
    command = subprocess.Popen(
        [SCRIPTS / "locus", "inspect", pipe],
        stderr=subprocess.PIPE,
        # A shell ignores the signal in its background jobs, and their children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    # Opening it waits until the command has done so too.
    with command, pipe.open("w"):
        command.send_signal(signal.SIGINT)
        _, errors = command.communicate(timeout=30)
    assert (command.returncode, errors) == (-signal.SIGINT, b"")
