"""A running `locus serve`."""

import json
import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Self

from support.binary import Json, Locus


class Server:
    """Listens on a free port, unless `listen` says where. With None, the arguments or defaults do.

    Leaving the `with` block stops it with SIGTERM, and checks that it ends well.
    """

    def __init__(
        self, locus: Locus, *arguments: str | Path, listen: str | None = "127.0.0.1:0"
    ) -> None:
        self._locus = locus
        self._arguments = arguments
        self._output = Path(tempfile.mkdtemp(dir=locus.home))
        self._start(listen)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def route(self, target: str) -> str:
        return f"{self.url}/agents/{target}"

    def messages(self) -> str:
        """Its standard error so far."""
        return (self._output / "stderr").read_text()

    def calls(self) -> list[Json]:
        """What `--log-calls` has printed so far."""
        lines = (self._output / "stdout").read_text().split("\n")[:-1]
        return [json.loads(line) for line in lines]

    def wait_for_message(self, pattern: str) -> re.Match[str]:
        give_up = time.monotonic() + 60
        while not (found := re.search(pattern, self.messages())):
            assert self.process.poll() is None, self.messages()
            assert time.monotonic() < give_up, f"no message has {pattern}:\n{self.messages()}"
            time.sleep(0.01)
        return found

    def stop(self) -> None:
        self.process.terminate()
        try:
            assert self.process.wait(timeout=60) == 0, self.messages()
        finally:
            self.process.kill()
        assert "panicked" not in self.messages()

    def start_again(self) -> None:
        """At the same address, once it has ended."""
        self._start(self.url.removeprefix("http://"))

    def _start(self, listen: str | None) -> None:
        address = ["--listen", listen] if listen else []
        with (self._output / "stdout").open("w") as out, (self._output / "stderr").open("w") as err:
            self.process = subprocess.Popen(
                [self._locus.program, "serve", *address, *self._arguments],
                env=self._locus.environment,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
            )
        try:
            self.url = self.wait_for_message(r"listening on (\S+)\s")[1]
        except AssertionError:
            self.process.kill()
            raise
