"""The systemd unit and the Kubernetes pod of docs/serve-clients.md.

Neither systemd nor a kubelet runs here, so each test does their part with folders of its own.
"""

import re
import secrets
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest
import yaml

from support.binary import BINARY, Locus
from support.deployment import ALLOW, CLIENT_ADDRESS, Deployment
from support.serve import Server
from support.served import CURL_WITH_TOKEN, examples
from support.servers import Servers

(UNIT,) = examples("systemd")
(POD,) = examples("Kubernetes")
(SIDECAR,) = yaml.safe_load(POD)["spec"]["initContainers"]
TOKEN = secrets.token_hex(16)
CONFIG = f"allow = {ALLOW.split(',')}\n"


@pytest.fixture(scope="module")
def agent(servers: Servers) -> Iterator[Deployment]:
    with Deployment(servers, "fastapi", "example.com") as deployment:
        deployment.move()
        yield deployment


def confined(home: Path, store: Path, **settings: str) -> Locus:
    """A `locus` that has no home, and in a mount namespace of its own can write only to `store`."""
    store.mkdir(parents=True)
    program = home / "confined"
    program.write_text(f"""#!/usr/bin/env -S unshare --mount sh -e
mount --bind {store} {store}
for mount in / $(findmnt --noheadings --output TARGET --target {home}); do
  mount --options remount,bind,ro $mount
done
exec env --unset HOME {BINARY} "$@"
""")
    program.chmod(0o755)
    return Locus(home, settings, program)


def assert_serves_and_stores(server: Server, agent: Deployment, store: Path) -> None:
    (replica,) = agent.running
    answer = subprocess.check_output(["sh", "-c", f"LOCUS_TOKEN={TOKEN}; {CURL_WITH_TOKEN}"])
    assert f"tides ran at {replica.address}" in answer.decode()
    without_token = ["curl", "--silent", "--include", server.route("example.com")]
    assert subprocess.check_output(without_token).startswith(b"HTTP/1.1 401")

    server.stop()
    assert "warning" not in server.messages()
    stored = Locus(store).run("skills", "list", "--store", store, "--allow", ALLOW)
    assert replica.host in stored.stdout


def test_systemd_accepts_the_unit(tmp_path: Path) -> None:
    def complaints(text: str) -> list[str]:
        """A key that it does not know is only a warning."""
        unit = tmp_path / "locus.service"
        unit.write_text(text.replace("/usr/local/bin/locus", str(BINARY)))
        done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, check=True)
        return [line for line in done.stderr.decode().splitlines() if unit.name in line]

    assert complaints(UNIT) == []
    assert complaints(UNIT.replace("DynamicUser", "DynamicUsers"))


def test_the_units_commands_work(agent: Deployment, tmp_path: Path) -> None:
    unit = re.sub(r"%([ESd])", rf"{tmp_path}/\1", UNIT)
    settings = dict(re.findall(r"(?m)^(\w+)=(.*)", unit))
    credential, _ = settings["LoadCredential"].split(":")
    for path, text in {"E/locus/locus.toml": CONFIG, f"d/{credential}": f"{TOKEN}\n"}.items():
        file = tmp_path / path
        file.parent.mkdir(parents=True)
        file.write_text(text)
        file.chmod(0o440)
    store = tmp_path / "S" / settings["StateDirectory"]

    _, command, *arguments = shlex.split(settings["ExecStart"])
    assert command == "serve"
    with Server(confined(tmp_path, store), *arguments, listen=None) as server:
        subprocess.run(shlex.split(settings["ExecStartPost"]), check=True)
        assert_serves_and_stores(server, agent, store)


@pytest.mark.parametrize("version", ["1.29", "1.37"])
def test_the_pod_fits_the_schema(tmp_path: Path, version: str) -> None:
    def verdict(text: str) -> str:
        file = tmp_path / "pod.yaml"
        file.write_text(text)
        validate = [sys.executable, "-m", "kubernetes_validate", "--strict", "-k", version]
        return subprocess.run(
            [*validate, file], stdout=subprocess.PIPE, text=True, check=False
        ).stdout

    passed = f"passed for resource pod/writer against version {version}"
    assert passed in verdict(POD)
    assert passed not in verdict(POD.replace("startupProbe", "startProbe"))


def publish_config_map(folder: Path, version: int, text: str) -> None:
    """As the kubelet does: each file is a link through `..data`, which is swapped."""
    (folder / f"..{version}").mkdir(parents=True)
    (folder / f"..{version}/locus.toml").write_text(text)
    (folder / "..data_tmp").symlink_to(f"..{version}")
    (folder / "..data_tmp").replace(folder / "..data")
    if version == 1:
        (folder / "locus.toml").symlink_to("..data/locus.toml")


@pytest.mark.parametrize("on_every_address", [False, True], ids=["exec", "httpGet"])
def test_the_sidecars_commands_work(
    agent: Deployment, tmp_path: Path, on_every_address: bool
) -> None:
    mounts = {it["name"]: Path(f"{tmp_path}{it['mountPath']}") for it in SIDECAR["volumeMounts"]}
    publish_config_map(mounts["config"], 1, "")
    (variable,) = SIDECAR["env"]
    locus = confined(tmp_path, mounts["store"], **{variable["name"]: TOKEN})

    _, command, *arguments = (re.sub("^/", f"{tmp_path}/", word) for word in SIDECAR["command"])
    assert command == "serve"
    with Server(locus, *arguments, listen="0.0.0.0:7420" if on_every_address else None) as server:
        for probe in ("startupProbe", "livenessProbe"):
            *curl, url = SIDECAR[probe]["exec"]["command"]
            subprocess.run([*curl, url], check=True)
            at_pods_address = subprocess.call([*curl, url.replace("127.0.0.1", CLIENT_ADDRESS)])
            assert (at_pods_address == 0) == on_every_address

        # Only the new settings allow the agent's address.
        publish_config_map(mounts["config"], 2, CONFIG)
        server.wait_for_message("was reloaded")
        server.url = server.url.replace("0.0.0.0", "127.0.0.1")
        assert_serves_and_stores(server, agent, mounts["store"])
