"""The agent-hint vectors, and the options that ask for each."""

from support.binary import Json
from support.shared import vectors

CASES: dict[str, Json] = {case["name"]: case for case in vectors("agent-hint.json")}


def options_for(selectors: Json) -> list[str]:
    flags = {name: "--" + name.removeprefix("client_").replace("_", "-") for name in selectors}
    return [flags[name] + ("" if it is True else f"={it}") for name, it in selectors.items()]
