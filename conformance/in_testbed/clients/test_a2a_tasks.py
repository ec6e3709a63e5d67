"""Tasks of the A2A SDKs, which only the replica that made them knows."""

import re
from pathlib import Path

import pytest

from support.clients import KINDS, Client, Kind, connected
from support.deployment import Deployment, wait_for
from support.recipes import CallFailedError
from support.served import SERVED, TS_A2A, TypeScript, serving
from support.servers import Servers

START_TASKS = """
import asyncio

async def start():
    message = helpers.new_text_message("tides", role=types.Role.ROLE_USER)
    events = [it async for it in agent.send_message(types.SendMessageRequest(message=message))]
    return events[0].task.id

result = " ".join(await asyncio.gather(*(start() for _ in range(8))))
"""
START_TASKS_IN_TYPESCRIPT = f"""
const start = async () => {{ {TS_A2A.call} return result[0].payload.value.id }};
const result = (await Promise.all(Array.from({{ length: 8 }}, start))).join(" ")
"""


def start_tasks(client: Client) -> list[str]:
    is_typescript = isinstance(client.kind.recipe, TypeScript)
    started = client.run(START_TASKS_IN_TYPESCRIPT if is_typescript else START_TASKS)
    return started.strip('"').split()


def owner(client: Client, task: str) -> str:
    if isinstance(client.kind.recipe, TypeScript):
        found = client.run(f"const result = await agent.getTask({{ id: {task!r} }})")
    else:
        found = client.run(f"result = await agent.get_task(types.GetTaskRequest(id={task!r}))")
    (address,) = re.findall(r"tides ran at ([\d.]+)", found)
    return str(address)


def assert_tasks_stay(servers: Servers, tmp_path: Path, kind: Kind) -> None:
    """`kind` spreads its calls, so a task is found only if the router remembers where it is."""
    # A card's interfaces are in order of preference, but SVCB records can be equals.
    with Deployment(servers, "a2a", "example.com", in_dns=True) as agent:
        lost, kept = agent.move(2)
        with connected(kind, tmp_path) as client:
            tasks: list[str] = []

            def both_have_tasks() -> bool:
                tasks.extend(start_tasks(client))
                return len(set(agent.ledger.runs("tides"))) == 2

            wait_for(both_have_tasks, "the calls to be spread")
            owners = {task: owner(client, task) for task in tasks}
            assert sorted(owners.values()) == sorted(agent.ledger.runs("tides"))

            agent.kill(lost)
            for task, address in owners.items():
                if address == kept.address:
                    assert owner(client, task) == kept.address
                else:
                    with pytest.raises(CallFailedError, match="TaskNotFound"):
                        owner(client, task)


@pytest.mark.parametrize("streaming", [True, False], ids=["streamed", "whole"])
@pytest.mark.parametrize("name", ["a2a-jsonrpc", "a2a-rest"])
def test_a_task_stays_with_its_replica(
    servers: Servers, tmp_path: Path, name: str, streaming: bool
) -> None:
    kind = KINDS[name].edit('capability="draft"', 'capability="draft", balance="least-loaded"')
    kind = kind.edit("ClientConfig(", f"ClientConfig(streaming={streaming}, ")
    assert_tasks_stay(servers, tmp_path, kind)


@pytest.mark.parametrize("name", ["serve-a2a", "serve-ts-a2a", "serve-ts-a2a-rest"])
def test_a_task_stays_with_its_replica_behind_locus_serve(
    servers: Servers, tmp_path: Path, name: str
) -> None:
    kind = SERVED[name].edit("capability=draft", "capability=draft,balance=least-loaded")
    with serving(tmp_path):
        assert_tasks_stay(servers, tmp_path, kind)
