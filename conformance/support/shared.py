"""The vectors and the testbed, which live outside the project."""

import json
import os
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parents[2]
VARIABLE = "AGENT_LOCUS_SHARED"


def shared(path: str) -> Path:
    found = Path(os.environ.get(VARIABLE, CHECKOUT.parent / "shared"), path).resolve()
    if not found.exists():
        raise FileNotFoundError(f"{found} is missing; {VARIABLE} names the shared folder")
    return found


def vectors(path: str) -> Any:  # noqa: ANN401 - each file has a shape of its own
    return json.loads(shared(f"vectors/{path}").read_bytes())
