"""What one process leaves for the next, on disks good and bad."""

import errno
import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import pytest

from support.binary import Locus, urls
from support.servers import Servers, Traffic

DISK_MIB = 16


@pytest.fixture
def small_disk(tmp_path: Path, servers: Servers) -> Iterator[Path]:
    """It asks for `servers` so as to mount only in the testbed's own namespace."""
    disk = tmp_path / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK_MIB}m", "tmpfs", disk], check=True)
    yield disk
    subprocess.run(["umount", disk], check=True)


def test_a_second_process_sends_no_packet(locus: Locus, servers: Servers) -> None:
    with servers.watch() as first_traffic:
        first = locus.answer("discover", "org200.test")
    assert min(len(first_traffic.questions), len(first_traffic.requests)) >= 200

    with servers.watch() as traffic:
        second = locus.answer("discover", "org200.test")
        filtered = locus.answer("discover", "org200.test", "--realm", "staging")
    assert (second["tier"], second["agents"]) == ("warm", first["agents"])
    assert (filtered["tier"], len(filtered["agents"])) == ("warm", 50)
    assert traffic == Traffic()


def test_a_full_disk_is_a_warning_and_loses_nothing(locus: Locus, small_disk: Path) -> None:
    store, ballast = small_disk / "store", small_disk / "ballast"
    locus = locus.with_settings(LOCUS_STORE=str(store))
    learned = locus.answer("resolve", "org20.test")
    with pytest.raises(OSError, match=f"Errno {errno.ENOSPC}"):
        ballast.write_bytes(bytes(DISK_MIB << 20))

    start = time.monotonic()
    done = locus.run("discover", "org200.test", "--json")
    seconds = time.monotonic() - start
    assert len(json.loads(done.stdout)["agents"]) == 200
    assert "warning: the store" in done.stderr

    ballast.unlink()
    recalled = locus.answer("resolve", "org20.test")
    assert (recalled["tier"], urls(recalled)) == ("hot", urls(learned))
    assert not (store / "damaged").exists()
    assert seconds < 10, "a full disk must not hold the command up"


def test_an_export_seeds_a_read_only_host(locus: Locus, small_disk: Path, servers: Servers) -> None:
    learned = locus.answer("resolve", "org20.test")
    seed = small_disk / "skills.json"
    seed.write_text(locus.run("skills", "export").stdout, encoding="utf-8")
    subprocess.run(["mount", "-o", "remount,ro", small_disk], check=True)

    seeded = Locus(small_disk, locus.settings).with_settings(LOCUS_SEED=str(seed))
    with servers.watch() as traffic:
        done = seeded.run("resolve", "org20.test", "--json")
    answer = json.loads(done.stdout)
    assert (answer["tier"], urls(answer), answer["problems"]) == ("hot", urls(learned), [])
    assert (done.stderr, traffic) == ("", Traffic())
