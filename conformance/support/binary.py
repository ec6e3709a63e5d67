"""Running the `locus` binary as a user would."""

import json
import os
import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from support.shared import CHECKOUT

Json = dict[str, Any]
BINARY = Path(os.environ.get("AGENT_LOCUS_BINARY", CHECKOUT / "target/debug/locus")).resolve()
EXAMPLES = BINARY.parent / "examples"
MATCH, NO_MATCH, FAILURE = 0, 1, 2


@dataclass(frozen=True)
class Locus:
    """Each call is a new process. Calls share the default store, which is under `home`."""

    home: Path
    settings: dict[str, str] = field(default_factory=dict)
    program: Path = BINARY

    def with_settings(self, **settings: str) -> Self:
        return replace(self, settings=self.settings | settings)

    @property
    def environment(self) -> dict[str, str]:
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("LOCUS_", "XDG_"))}
        return inherited | {"HOME": str(self.home)} | self.settings

    def run(self, *arguments: str | Path, status: int = MATCH) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            [self.program, *arguments],
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
            check=False,
        )
        assert done.returncode == status, f"{done.stdout[:2000]}\n{done.stderr[:2000]}"
        return done

    def answers(self, *arguments: str | Path, status: int = MATCH) -> list[Json]:
        lines = self.run(*arguments, "--json", status=status).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def answer(self, *arguments: str | Path, status: int = MATCH) -> Json:
        (only,) = self.answers(*arguments, status=status)
        return only


def urls(answer: Json) -> list[str]:
    return [endpoint["url"] for agent in answer["agents"] for endpoint in agent["endpoints"]]


def problem_kinds(answer: Json) -> set[str]:
    return {problem["kind"] for problem in answer["problems"]}


def problem_text(answer: Json) -> str:
    return "\n".join(problem["message"] for problem in answer["problems"])
