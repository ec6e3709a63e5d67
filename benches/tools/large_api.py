"""Searching and calling GitHub's API, on a stand-in. Usage: large_api ORIGIN LOCUS DESCRIPTION"""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from agent_locus import Locus
from tools.fixtures import millis, publish

REQUEST, TOOL = "create an issue", "issues/create"
ARGUMENTS = {"owner": "acme", "repo": "site", "title": "It is broken"}


def main(origin: str, binary: str, description: bytes, config: Path) -> dict[str, float]:
    url = publish(origin, "github.json", description)
    agent = {"agent_id": "github", "protocol": "openapi", "agent_card": url, "endpoint": origin}
    config.write_text(json.dumps({"store": "store", "agents": [agent]}))
    figures = {"mb": len(description) / 1e6, "json_ms": millis(lambda: json.loads(description))}
    with Locus(config=config) as locus:

        def search() -> None:
            assert TOOL in [hit.name for hit in locus.search_tools(REQUEST)]

        def call() -> None:
            assert locus.call(TOOL, ARGUMENTS, agent="github").structured_content == "done"

        figures["first_search_ms"] = millis(search)
        figures["search_ms"] = median(millis(search) for _ in range(500))
        figures["first_call_ms"] = millis(call)
        figures["call_ms"] = median(millis(call) for _ in range(500))
        figures["tools"] = len(locus.search_tools("", limit=10_000))

    command = [binary, "call", "github", TOOL, json.dumps(ARGUMENTS), "--config", str(config)]
    run = partial(subprocess.check_output, command)
    return figures | {"command_ms": median(millis(run) for _ in range(11))}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        text = Path(sys.argv[3]).read_bytes()
        print(json.dumps(main(sys.argv[1], sys.argv[2], text, Path(folder, "locus.json"))))
