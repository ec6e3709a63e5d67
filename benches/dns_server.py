"""The DNS server's jobs, inside the testbed. Each prints one JSON object."""

import json
import os
import random
import re
import socket
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import Any

from drivers import timed, traffic

BIND = "127.0.0.1"
ADDRESSES = {"locus": "127.0.0.40", "unbound": "127.0.0.41", "dnsdist": "127.0.0.42"}
HINT, TXT, SVCB = 65430, 16, 64
ROUNDS, SECONDS, RUNS = 5, 3, 21
UNBOUND = f"""
server:
  interface: {ADDRESSES["unbound"]}
  username: ""
  chroot: ""
  pidfile: ""
  do-ip6: no
  do-not-query-localhost: no
  module-config: "iterator"
  local-zone: "test." nodefault
forward-zone:
  name: "."
  forward-addr: {BIND}
"""
# By default dnsdist has no cache, and one that is added keeps a query's options in its key.
DNSDIST = f"""
setLocal("{ADDRESSES["dnsdist"]}:53")
setSecurityPollSuffix("")
newServer({{address="{BIND}"}}):setUp()
getPool(""):setCache(newPacketCache(100000, {{skipOptions={{{HINT}}}}}))
"""
Figures = dict[str, Any]


def query(name: str, kind: int, deadline_ms: int) -> bytes:
    deadline = str(deadline_ms).encode()
    hint = b"\x00\x02\x01\x04prod\x13" + bytes([len(deadline)]) + deadline
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    question = struct.pack("!6H", 1, 0x100, 1, 0, 0, 1) + labels + struct.pack("!BHH", 0, kind, 1)
    return question + struct.pack("!BHHIHHH", 0, 41, 1232, 0, 4 + len(hint), HINT, len(hint)) + hint


@contextmanager
def running(command: Sequence[str | Path], address: str) -> Iterator[int]:
    """Gives its process id once it answers."""
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdout=quiet, stderr=quiet) as server:
        try:
            with socket.socket(type=socket.SOCK_DGRAM) as client:
                client.settimeout(0.1)
                while server.poll() is None:
                    with suppress(OSError):
                        client.sendto(query("a0.org1.test", SVCB, 1), (address, 53))
                        client.recv(4096)
                        break
                else:
                    sys.exit(f"{command[0]} did not start")
            yield server.pid
        finally:
            server.kill()


def forwarder(locus: str) -> list[str]:
    return [locus, "serve", "--no-store", "--dns", BIND, "--dns-listen", f"{ADDRESSES['locus']}:53"]


def cpu_seconds(process: int) -> float:
    fields = Path(f"/proc/{process}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def cached(locus: str) -> Figures:
    """The same queries to each server in turn: agents that match and that do not, and an index."""
    chance = random.Random(1)
    questions = [(f"a{n}.org200.test", SVCB) for n in range(200)] + [
        ("_index._agents.org20.test", TXT)
    ] * 20
    queries = (query(*chance.choice(questions), chance.randint(1, 30_000)) for _ in range(200_000))
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as stack:
        folder = Path(temporary)
        (folder / "queries").write_bytes(
            b"".join(struct.pack("!H", len(it)) + it for it in queries)
        )
        (folder / "unbound.conf").write_text(UNBOUND)
        (folder / "dnsdist.conf").write_text(DNSDIST)
        commands: dict[str, Sequence[str | Path]] = {
            "locus": forwarder(locus),
            "unbound": ["unbound", "-d", "-c", folder / "unbound.conf"],
            "dnsdist": [
                "dnsdist",
                "--supervised",
                "--disable-syslog",
                "-C",
                folder / "dnsdist.conf",
            ],
        }
        processes = {
            name: stack.enter_context(running(it, ADDRESSES[name])) for name, it in commands.items()
        }

        def run(name: str) -> tuple[float, float]:
            load = [
                "dnsperf",
                "-s",
                ADDRESSES[name],
                "-B",
                "-d",
                str(folder / "queries"),
                "-l",
                str(SECONDS),
            ]
            before = cpu_seconds(processes[name])
            report = timed(load)[1]
            answers = re.search(r"Response codes: +NOERROR (\d+) \(100.00%\)", report)
            rate = re.search(r"Queries per second: +([\d.]+)", report)
            if not answers or not rate:
                sys.exit(f"{name}: {report}")
            return float(rate[1]), (cpu_seconds(processes[name]) - before) * 1e6 / int(answers[1])

        for name in processes:
            run(name)
        traffic()
        rounds = [{name: run(name) for name in processes} for _ in range(ROUNDS)]
        if traffic()[0]:
            sys.exit("some answers did not come from a cache")
    return {
        name: {
            "per_s": median(it[name][0] for it in rounds),
            "cpu_us": median(it[name][1] for it in rounds),
        }
        for name in processes
    }


def udp_datagrams_received() -> int:
    """By every socket in the testbed."""
    rows = [
        line.split()
        for line in Path("/proc/net/snmp").read_text().splitlines()
        if line.startswith("Udp:")
    ]
    return int(rows[1][rows[0].index("InDatagrams")])


def narrowed(locus: str) -> Figures:
    """A new process each time, with and without a forwarder that an earlier client has warmed."""
    wanted = [locus, "discover", "org200.test", "--realm", "staging", "--no-store", "--json"]
    through = ["--send-hints", "--dns", ADDRESSES["locus"]]

    def run(options: list[str]) -> tuple[float, float, float]:
        traffic()
        before = udp_datagrams_received()
        answer = json.loads(timed([*wanted, *options])[1])
        if len(answer["agents"]) != 50 or answer["problems"]:
            sys.exit(f"{options}: {len(answer['agents'])} agents, {answer['problems']}")
        upstream = traffic()[0]
        # A question to the forwarder is two datagrams, and one through the relay four more.
        own = (udp_datagrams_received() - before - 4 * upstream) / 2 if options else upstream
        return answer["elapsed_ms"], own, upstream

    with running(forwarder(locus), ADDRESSES["locus"]):
        first = run(through)
        rounds = [(run([]), run(through)) for _ in range(RUNS)]
    names = ("median_ms", "dns_queries", "authority_queries")
    direct, warm = (
        {name: median(it[n] for it in runs) for n, name in enumerate(names)}
        for runs in zip(*rounds, strict=True)
    )
    return {"direct": direct, "warm": warm, "first_ms": first[0]}


def watch(locus: str, folder: str) -> Figures:
    """`dcv watch --once` of the list in `folder`, with a new store and then with that one."""
    command = [
        locus,
        "dcv",
        "watch",
        "--once",
        "--from",
        f"{folder}/list",
        "--store",
        f"{folder}/store",
    ]
    figures = {}
    for name in ("first", "restart"):
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            events = sum(1 for _ in process.stdout or ())
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit("not every domain was verified")
        figures[name] = {
            "seconds": time.perf_counter() - start,
            "events": events,
            "mb": usage.ru_maxrss / 1000,
        }
    floor = timed(["dnsperf", "-s", BIND, "-d", f"{folder}/questions", "-n", "1", "-q", "128"])[0]
    return {**figures, "dnsperf_seconds": floor / 1000}


if __name__ == "__main__":
    os.environ["LOCUS_ALLOW"] = "127.0.0.0/8"
    jobs: dict[str, Any] = {job.__name__: job for job in (cached, narrowed, watch)}
    print(json.dumps(jobs[sys.argv[1]](*sys.argv[2:])))
