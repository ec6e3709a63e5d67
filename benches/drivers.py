"""Jobs inside the testbed that start processes of their own. Each prints one JSON object."""

import json
import os
import re
import signal
import socket
import ssl
import struct
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any

TESTBED = Path(os.environ["TESTBED"])
LOGS = [(TESTBED / name).open("rb") for name in ("dns.log", "http.log")]
RUNS = 41
FLEET_SIZE = 1000
TXT, SVCB = 16, 64
Figures = dict[str, Any]


def timed(command: Sequence[str | Path]) -> tuple[float, str]:
    start = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
    return (time.perf_counter() - start) * 1000, done.stdout


def traffic() -> list[int]:
    """DNS queries and HTTP requests since the last call."""
    return [log.read().count(b"\n") for log in LOGS]


def processes(locus: str, commands: str) -> Figures:
    """Each run is a new process, with an empty store if it has one."""

    def run(command: str) -> Figures:
        with tempfile.TemporaryDirectory() as home:
            os.environ["LOCUS_STORE"] = home
            traffic()
            process_ms, output = timed([locus, *os.path.expandvars(command).split(), "--json"])
        answer = json.loads(output)
        if answer["tier"] != "cold" or answer["problems"]:
            sys.exit(f"{command}: {output[:1000]}")
        dns, http = traffic()
        return {
            "median_ms": answer["elapsed_ms"],
            "process_ms": process_ms,
            "agents": len(answer["agents"]),
            "dns_queries": dns,
            "http_requests": http,
        }

    rounds = [[run(command) for command in json.loads(commands)] for _ in range(RUNS)]
    return {
        "runs": [
            {name: median(run[name] for run in runs) for name in runs[0]}
            for runs in zip(*rounds, strict=True)
        ]
    }


def first(jobs: str, domain: str) -> Figures:
    """The library's first discovery, each time in a new process."""
    runs = [json.loads(timed([jobs, "--job", "first", domain])[1]) for _ in range(RUNS)]
    return {name: median(run[name] for run in runs) for name in runs[0]}


def listed(locus: str) -> Figures:
    """One process that discovers all the domains of the fleet by their AID records."""
    command = [locus, "discover", "--from", str(fleet_list()), "--source", "aid"]
    times = []
    for _ in range(RUNS):
        millis, output = timed([*command, "--no-store", "--json"])
        found = sum(len(json.loads(line)["agents"]) for line in output.splitlines())
        if found != FLEET_SIZE:
            sys.exit(f"found {found} of {FLEET_SIZE} agents")
        times.append(millis)
    return {"process_ms": median(times)}


def fleet_list() -> Path:
    path = TESTBED / "domains.txt"
    path.write_text("\n".join(f"d{n}.fleet.test" for n in range(FLEET_SIZE)))
    return path


def floors() -> Figures:
    """The round trips that no client can do without, one after another."""
    context, host = ssl.create_default_context(), "agents.org20.test"

    def ask(name: str, kind: int) -> None:
        labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
        with socket.socket(type=socket.SOCK_DGRAM) as server:
            server.sendto(
                struct.pack("!6H", 1, 0, 1, 0, 0, 0) + labels + struct.pack("!BHH", 0, kind, 1),
                ("127.0.0.1", 53),
            )
            server.recv(4096)

    def walk() -> None:
        ask("_index._agents.org20.test", TXT)
        ask("a0.org20.test", SVCB)
        with socket.create_connection(("127.0.0.1", 443)) as plain:
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with context.wrap_socket(plain, server_hostname=host) as server:
                server.sendall(f"GET /cap/a0.json HTTP/1.1\r\nHost: {host}\r\n\r\n".encode())
                server.recv(4096)

    def millis(work: Callable[[], None]) -> float:
        start = time.perf_counter()
        work()
        return (time.perf_counter() - start) * 1000

    return {
        "walk_ms": median(millis(walk) for _ in range(RUNS)),
        "query_ms": median(millis(lambda: ask("_agent.aid.test", TXT)) for _ in range(RUNS)),
    }


def stored(locus: str, bare_sled: str, count: str) -> Figures:
    domains = [f"d{n}.crowd.test" for n in range(int(count))]
    with tempfile.TemporaryDirectory() as store:
        resolve = [locus, "resolve", "--store", store, "--source", "aid", "--json"]
        subprocess.run(
            [*resolve, "--from", "-"],
            input="\n".join(domains),
            text=True,
            stdout=subprocess.DEVNULL,
            check=True,
        )
        keys = timed([bare_sled, "--keys", store])[1].split()
        if len(keys) != len(domains):
            sys.exit(f"the store holds {len(keys)} of {count} skills")
        ours, bare = [], []
        for at in range(0, len(keys), len(keys) // RUNS):
            millis, answer = timed([*resolve, domains[at]])
            if json.loads(answer)["tier"] != "hot":
                sys.exit(f"not hot: {answer}")
            ours.append(millis)
            bare.append(timed([bare_sled, "--get", store, keys[at]])[0])
    return {"ms": median(ours), "sled_ms": median(bare)}


def fleet(locus: str, count: str) -> Figures:
    """A walk is counted for each time that the most repeated question about a domain is asked."""
    domains = fleet_list()
    subprocess.Popen(["redis-server", "--save", ""], stdout=subprocess.DEVNULL)
    while subprocess.call(
        ["redis-cli", "ping"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ):
        time.sleep(0.05)

    def walk(*options: str) -> Figures:
        timed(["redis-cli", "flushall"])
        traffic()
        start = time.perf_counter()
        command = [
            locus,
            "discover",
            "--store",
            "redis://127.0.0.1",
            "--from",
            str(domains),
            *options,
        ]
        running = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(int(count))]
        if any([process.wait() for process in running]):  # noqa: C419 - all are waited for
            sys.exit("a process found nothing for some domain")
        millis = (time.perf_counter() - start) * 1000
        asked = LOGS[0].read().decode()
        questions = Counter(re.findall(r"query: (\S+)\.d\d+\.fleet\.test IN (TXT|SVCB)", asked))
        return {"walks": max(questions.values()), "ms": millis}

    return {"walks": {"`--source aid`": walk("--source", "aid"), "all sources": walk()}}


def soak(jobs: str, minutes: str) -> Figures:
    """Every 5 s an agent moves. Once a minute DNS, or else HTTPS, is frozen for 10 s."""
    running = subprocess.Popen(
        [jobs, "--job", "soak", minutes], stdout=(TESTBED / "soak.json").open("w")
    )
    turn = outages = 0
    while running.poll() is None:
        turn += 1
        name = f"a{turn % 200}.org200.test"
        record = f"{name} 60 SVCB 1 agents.org200.test. alpn=mcp port={1000 + turn}"
        update = f"server 127.0.0.1\nupdate delete {name} SVCB\nupdate add {record}\nsend\n"
        subprocess.run(["nsupdate"], input=update, text=True, check=True)
        if turn % 10 == 0:
            outages += 1
            server = "named" if outages % 2 else "nginx"
            subprocess.run(["pkill", f"-{signal.SIGSTOP.value}", "-x", server], check=True)
            time.sleep(10)
            subprocess.run(["pkill", f"-{signal.SIGCONT.value}", "-x", server], check=True)
        with suppress(subprocess.TimeoutExpired):
            running.wait(5)
    figures: Figures = json.loads((TESTBED / "soak.json").read_text())
    return {"outages": outages} | figures


if __name__ == "__main__":
    os.environ["LOCUS_ALLOW"] = "127.0.0.0/8"
    drivers: list[Callable[..., Figures]] = [processes, first, listed, floors, stored, fleet, soak]
    print(json.dumps({it.__name__: it for it in drivers}[sys.argv[1]](*sys.argv[2:])))
