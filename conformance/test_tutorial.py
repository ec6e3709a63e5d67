"""Follows docs/tutorial.md as a reader would, with the page's own files and commands.

Only the ports are changed, so that the test can run beside others.
"""

import os
import random
import re
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pytest

from support import binary
from support.binary import FAILURE
from support.official_server import is_listening
from support.shared import CHECKOUT

ADDRESS = "127.0.0.1"
PORTS_ON_THE_PAGE = ("7420", "8101", "8102")
PATIENCE = 120


class Page:
    """The fenced blocks. Each is taken once and in order, so that none goes untested."""

    def __init__(self, text: str) -> None:
        self.blocks: list[tuple[str, str, str]] = re.findall(r"(?s)(.*?)```(\w+)\n(.*?)```", text)

    def command(self) -> str:
        return self._take("sh")[1].strip()

    def output(self) -> str:
        return self._take("text")[1]

    def save_file(self, folder: Path) -> None:
        prose, body = self._take("python", "json")
        name = re.search(r"as\s+`([\w.]+)`:\s*$", prose)
        assert name, f"the page does not say where to save this:\n{body}"
        # Renamed into place, so that `locus serve` cannot read half of it.
        draft = folder / "draft"
        draft.write_text(body)
        draft.replace(folder / name[1])

    def _take(self, *languages: str) -> tuple[str, str]:
        prose, language, body = self.blocks.pop(0)
        assert language in languages, f"expected {languages}, but the page has:\n{body}"
        return prose, body


class Terminal:
    """One bash, whose variables and background jobs last from one command to the next."""

    def __init__(self, folder: Path, environment: dict[str, str], screen: Path) -> None:
        self._screen = screen
        self._status = screen.with_suffix(".status")
        with screen.open("w") as out:
            self._shell = subprocess.Popen(
                ["bash"],
                cwd=folder,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=out,
                stderr=out,
                text=True,
                start_new_session=True,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # The shell has no job control, so all that it has started is in its process group.
        os.killpg(self._shell.pid, signal.SIGKILL)
        self._shell.communicate()

    def text(self) -> str:
        return self._screen.read_text()

    def start(self, command: str) -> None:
        self._status.write_text("")
        line = f"{{ {command}\n}} </dev/null; echo $? >{shlex.quote(str(self._status))}"
        print(line, file=self._shell.stdin, flush=True)

    def is_busy(self) -> bool:
        return not self._status.read_text()

    def run(self, command: str, status: int | None = 0) -> str:
        """Gives what was printed until the prompt came back. With None, any status will do."""
        before = self.text()
        self.start(command)
        self.wait_until(lambda: not self.is_busy())
        assert status in (None, int(self._status.read_text())), self.text()
        return self.text().removeprefix(before)

    def wait_until(self, is_ready: Callable[[], bool]) -> None:
        give_up = time.monotonic() + PATIENCE
        while not is_ready():
            assert time.monotonic() < give_up, f"gave up waiting at:\n{self.text()}"
            time.sleep(0.02)

    def wait_for(self, text: str) -> None:
        self.wait_until(lambda: text in self.text())


@dataclass(frozen=True)
class Reader:
    page: Page
    folder: Path
    ports: list[int]
    first: Terminal
    second: Terminal


def free_ports(count: int) -> list[int]:
    """They lie below the range from which other tests and outgoing connections get theirs."""
    candidates = random.sample(range(20_000, 30_000), 20)
    return [port for port in candidates if not is_listening(ADDRESS, port)][:count]


@pytest.fixture
def reader(offline: binary.Locus, tmp_path: Path) -> Iterator[Reader]:
    ports = free_ports(len(PORTS_ON_THE_PAGE))
    text = (CHECKOUT / "docs/tutorial.md").read_text()
    ours = dict(zip(PORTS_ON_THE_PAGE, ports, strict=True))
    page = Page(re.sub("|".join(ours), lambda port: str(ours[port[0]]), text))

    folder = tmp_path / "tutorial"
    programs = tmp_path / "bin"
    folder.mkdir()
    programs.mkdir()
    (programs / "locus").symlink_to(offline.program)
    path = os.pathsep.join([str(programs), str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = offline.with_settings(PATH=path, LOCUS_LISTEN=f"{ADDRESS}:{ports[0]}").environment

    with (
        Terminal(folder, environment, tmp_path / "first") as first,
        Terminal(folder, environment, tmp_path / "second") as second,
    ):
        yield Reader(page, folder, ports, first, second)


def words(output: str) -> list[list[str]]:
    """Leaves out what the page cannot promise: timings, scores and the widths of columns."""
    steady = re.sub(r"(?m), [\d.]+[mµ]?s\)$|^ +\d+\.\d+ ", " ", output)
    return [line.split() for line in steady.splitlines()]


def answering_ports(client: Terminal) -> list[int]:
    """One for each call so far. Fails if the client has ended, or has missed a call."""
    assert client.is_busy(), client.text()
    ports = []
    for number, line in enumerate(client.text().split("\n")[:-1], 1):
        answer = re.fullmatch(rf"call {number}: We have 12 of tea \(port (\d+)\)", line)
        assert answer, client.text()
        ports.append(int(answer[1]))
    return ports


def port_after_two_more_calls(client: Terminal) -> int:
    """The first may have been in flight already, so only the second is sure to be new."""
    wanted = len(answering_ports(client)) + 2
    client.wait_until(lambda: len(answering_ports(client)) >= wanted)
    return answering_ports(client)[-1]


def test_the_tutorial_leads_from_mcp_json_to_failover_and_search(reader: Reader) -> None:
    page = reader.page
    terminal = reader.first
    client = reader.second
    _, one, two = reader.ports

    # The environment of these tests has the package already.
    assert page.command().startswith('pip install "mcp')

    # 1. Start an MCP server
    page.save_file(reader.folder)
    terminal.run(page.command())
    terminal.wait_until(lambda: is_listening(ADDRESS, one))

    # 2. Read your mcp.json
    page.save_file(reader.folder)
    assert words(terminal.run(page.command())) == words(page.output())

    # 3. Give the client a URL that never changes
    terminal.run(page.command())
    terminal.wait_for(page.output())
    page.save_file(reader.folder)
    client.start(page.command())
    assert port_after_two_more_calls(client) == one
    assert client.text().startswith(page.output())

    # 4. Add a second replica
    terminal.run(page.command())
    terminal.wait_until(lambda: is_listening(ADDRESS, two))
    page.save_file(reader.folder)
    terminal.wait_for(page.output())

    # 5. Kill a replica. As the page says, it may be either that is answering.
    victim = port_after_two_more_calls(client)
    survivor = two if victim == one else one
    terminal.run(page.command().replace(str(one), str(victim)))
    terminal.wait_until(lambda: not is_listening(ADDRESS, victim))
    assert port_after_two_more_calls(client) == survivor
    shown = re.findall(r"call \d+: We have 12 of tea \(port (\d+)\)", page.output())
    assert [int(port) for port in shown] == [one, one, two, two]
    # The shell's notice of the death must not be taken for the output of the next command.
    terminal.run(f"wait $pid_{victim}", status=128 + signal.SIGKILL)

    # 6. Search for a tool
    assert words(terminal.run(page.command())) == words(page.output())

    # 7. Call the tool
    assert terminal.run(page.command()) == page.output().replace(str(two), str(survivor))
    assert terminal.run(page.command(), status=FAILURE) == page.output()

    # 8. Clean up
    assert answering_ports(client)[-1] == survivor
    terminal.run(page.command(), status=None)
    terminal.wait_until(lambda: not any(is_listening(ADDRESS, port) for port in reader.ports))

    assert not page.blocks
