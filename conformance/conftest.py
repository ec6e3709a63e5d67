import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support.binary import Locus  # noqa: E402 - its assertions are rewritten on import
from support.servers import Servers  # noqa: E402

# test_in_testbed.py runs these, each folder in a testbed of its own.
collect_ignore = [] if "TESTBED" in os.environ else ["in_testbed"]


@pytest.fixture
def offline(tmp_path: Path) -> Locus:
    """For commands that need no network."""
    return Locus(tmp_path)


@pytest.fixture(scope="session")
def servers() -> Servers:
    assert "TESTBED" in os.environ, "this test runs inside the testbed: see test_in_testbed.py"
    return Servers(Path(os.environ["TESTBED"]))


@pytest.fixture
def guarded(offline: Locus, servers: Servers) -> Locus:
    """With the default address policy. It asks for `servers` so as to exist only among them."""
    return offline


@pytest.fixture
def locus(guarded: Locus) -> Locus:
    """Allowed to reach the testbed's hosts, which are all on loopback."""
    return guarded.with_settings(LOCUS_ALLOW="127.0.0.0/8")
