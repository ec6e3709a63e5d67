"""Building the programs, running jobs and peers, and the rows that come of them."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
TESTBED = Path(os.environ.get("AGENT_LOCUS_SHARED", ROOT.parent / "shared")) / "testbed"
UPSTREAM = TESTBED / "upstream.js"
PEERS_PYTHON = os.environ.get("AGENT_LOCUS_PEERS_PYTHON", sys.executable)
CROWD_ZONE = "crowd.test"

Command = Sequence[str | Path]
Figures = dict[str, Any]


class BrokenError(Exception):
    """A benchmark gave no figure that can be trusted."""


@dataclass
class Row:
    name: str
    figure: str
    peer: str = ""
    ratio: float | None = None
    goal: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        ratio = "" if self.ratio is None else f"{self.ratio:,.{int(self.ratio < 100)}f}x"
        met = {None: "", True: "yes", False: "**no**"}[self.met]
        return f"| {self.name} | {self.figure} | {self.peer} | {ratio} | {self.goal} | {met} |"


def output_of(command: Command) -> str:
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        raise BrokenError(f"exit {done.returncode} from {' '.join(map(str, command))}")
    return done.stdout


def figures_of(command: Command) -> Figures:
    figures: Figures = json.loads(output_of(command))
    print(json.dumps(figures)[:500], file=sys.stderr)
    return figures


@cache
def programs() -> dict[str, str]:
    """The command is `locus`, and the jobs that use the library are `jobs`.

    The command and the Python module have the profile that installing gives them. The jobs have
    Cargo's defaults, like a program that depends on the library.
    """
    build = "env PYO3_BUILD_EXTENSION_MODULE=1 cargo build --message-format=json-render-diagnostics"
    installed = "--release --package agent-locus-cli --package agent-locus-python"
    jobs = "--profile bench --package agent-locus --features redis"
    lines = output_of(f"{build} {installed}".split())
    lines += output_of(f"{build} {jobs} --bench jobs --bench allocations --bench bare_sled".split())
    built = (message for message in map(json.loads, lines.splitlines()) if "filenames" in message)
    return {it["target"]["name"]: it["executable"] or it["filenames"][0] for it in built}


@contextmanager
def python_package() -> Iterator[Command]:
    """What to put before a Python command, so that it imports this checkout's `agent_locus`."""
    with tempfile.TemporaryDirectory() as folder:
        package = Path(folder, "agent_locus")
        shutil.copytree(ROOT / "crates/python/python/agent_locus", package)
        shutil.copy(programs()["agent_locus_native"], package / "_native.abi3.so")
        yield ["env", f"PYTHONPATH={folder}"]


@contextmanager
def node_server(script: Path) -> Iterator[str]:
    """Runs `node SCRIPT PORT`, and gives its origin."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    with subprocess.Popen(["node", script, str(address[1])]) as server:
        try:
            while not is_listening(address):
                if server.poll() is not None:
                    raise BrokenError(f"{script} did not start")
                time.sleep(0.01)
            yield "http://{}:{}".format(*address)
        finally:
            server.kill()


def is_listening(address: tuple[str, int]) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0


def job(*arguments: object, within: Command = ()) -> Figures:
    return figures_of([*within, programs()["jobs"], "--job", *map(str, arguments)])


def driver(*arguments: object, within: Command) -> Figures:
    """A job that starts processes of its own: see drivers.py."""
    return figures_of([*within, sys.executable, ROOT / "benches/drivers.py", *map(str, arguments)])


def testbed(*options: str) -> Command:
    return [TESTBED / "run", *options, "--"]


@contextmanager
def testbed_with_crowd(records: str) -> Iterator[Command]:
    """A testbed that has one more zone."""
    with tempfile.TemporaryDirectory() as extra:
        zone = Path(extra, "zones", f"{CROWD_ZONE}.zone")
        zone.parent.mkdir()
        zone.write_text(records)
        yield testbed("--extra", extra)


@cache
def peer(workload: str, *options: str) -> Figures:
    command = [*testbed(*options), PEERS_PYTHON, TESTBED / "peers.py", workload]
    figures: Figures = figures_of(command)[workload]
    return figures


def duration(millis: float) -> str:
    if millis >= 0.1:
        return f"{millis:,.1f} ms" if millis >= 1 else f"{millis:.2f} ms"
    return f"{millis * 1e3:.1f} µs" if millis >= 0.005 else f"{millis * 1e6:,.0f} ns"


def described(run: Figures) -> str:
    traffic = f"{run['dns_queries']:,.0f} DNS, {run['http_requests']:,.0f} HTTP"
    whole = f"; whole process {duration(run['process_ms'])}" if "process_ms" in run else ""
    return f"{duration(run['median_ms'])} ({traffic}){whole}"


def race(name: str, agents: int, ours: Figures, sdk: str, theirs: Figures) -> Row:
    if ours["agents"] != agents:
        raise BrokenError(f"{name}: found {ours['agents']} of {agents} agents")
    row = Row(name, described(ours), f"{sdk}: {described(theirs)}")
    row.peer += f", finds only {theirs['agents']}" if theirs["agents"] < agents else ""
    row.ratio = theirs["median_ms"] / ours["median_ms"]
    return row


def beside(name: str, millis: float, other: str, other_millis: float) -> Row:
    return Row(name, duration(millis), f"{other}: {duration(other_millis)}", other_millis / millis)


def at_least(times: float, row: Row) -> Row:
    row.goal, row.met = f"{times:,}x", row.ratio is not None and row.ratio >= times
    return row


def within(times: float, row: Row) -> Row:
    """For a floor: the row says how many times as long we take."""
    taken = 1 / row.ratio if row.ratio else float("inf")
    row.figure += f", {taken:.2f} times as long"
    row.ratio, row.goal, row.met = None, f"Within {times}x", taken <= times
    return row


def at_most_more(millis: float, ours: float, theirs: float, row: Row) -> Row:
    row.ratio, row.goal, row.met = None, f"At most {millis} ms more", ours - theirs <= millis
    return row
