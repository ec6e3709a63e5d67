"""The manual's recipes while their servers fail. One client of each kind lives through it all."""

from collections.abc import Iterator
from contextlib import nullcontext

import pytest

from support.clients import KINDS, Client, Kind, connected, draft, settle
from support.deployment import Deployment, wait_for
from support.recipes import CallFailedError
from support.replica import STALL, STREAM, Replica
from support.scenarios import Scenario, each_scenario
from support.served import SERVED, serving
from support.servers import Servers


@pytest.fixture(scope="module", params=KINDS | SERVED)
def kind(request: pytest.FixtureRequest) -> Kind:
    return (KINDS | SERVED)[request.param]


@pytest.fixture(scope="module")
def agent(kind: Kind, servers: Servers) -> Iterator[Deployment]:
    with Deployment(servers, kind.server, "example.com") as deployment:
        deployment.move()
        yield deployment
        # A second run could come late, for example once a black hole lets packets through again.
        drafts = deployment.ledger.drafts()
        assert len(drafts) == len(set(drafts))


@pytest.fixture(scope="module")
def client(
    kind: Kind, agent: Deployment, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Client]:
    home = tmp_path_factory.mktemp("home")
    server = serving(home) if kind in SERVED.values() else nullcontext()
    with server, connected(kind, home) as client:
        yield client
        assert client.process.finish() == 0


def test_the_client_speaks_what_it_is_meant_to(client: Client, agent: Deployment) -> None:
    replica = draft(client, agent)
    assert agent.ledger.details("received", replica.address)[-1] == client.kind.request


@each_scenario
def test_no_call_is_lost_or_run_twice(
    client: Client, agent: Deployment, scenario: Scenario, replicas: int
) -> None:
    scenario(client, agent, settle(client, agent, replicas))
    draft(client, agent)


def kill_during(event: str, topic: str, agent: Deployment) -> Replica:
    address, *_ = wait_for(lambda: agent.ledger.details(event, topic), "the call to arrive")
    replica = agent.at(address)
    agent.kill(replica)
    return replica


def test_a_cut_stream_is_one_error(client: Client, agent: Deployment) -> None:
    settle(client, agent, 2)
    topic = client.begin("follow", STREAM)
    killed = kill_during("began", topic, agent)
    with pytest.raises(CallFailedError, match=client.kind.failure or killed.host):
        client.end(topic)
    draft(client, agent)
    assert agent.ledger.runs(topic) == [killed.address]


def test_a_call_that_acts_is_not_repeated_if_killed(client: Client, agent: Deployment) -> None:
    settle(client, agent, 2)
    topic = client.begin("draft", STALL)
    killed = kill_during("ran", topic, agent)
    with pytest.raises(CallFailedError, match=client.kind.failure or killed.host):
        client.end(topic)
    draft(client, agent)
    assert agent.ledger.runs(topic) == [killed.address]


def test_a_safe_call_is_repeated_if_killed(client: Client, agent: Deployment) -> None:
    for tool in ("look_up", "file") if "mcp" in agent.kind else ("look_up",):
        settle(client, agent, 2)
        topic = client.begin(tool, STALL)
        killed = kill_during("ran", topic, agent)
        answered = client.end(topic)
        assert agent.ledger.runs(topic) == [killed.address, answered]
