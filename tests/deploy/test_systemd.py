"""The unit's command, variables and settings file, run without systemd."""

import configparser
import shlex
import shutil
import subprocess

import pytest

from tests.deploy.shipped import DEPLOY, Network, get

pytestmark = pytest.mark.slow

UNIT = DEPLOY / "systemd/streamfim.service"
_parser = configparser.ConfigParser(interpolation=None)
_parser.read(UNIT)
SERVICE = _parser["Service"]


def service(network, folder, **environment_file):
    host = network.host("machine", folder)
    assert SERVICE["LoadCredential"] == "streamfim.toml:/etc/streamfim/streamfim.toml"
    host.mount("/run/credentials", [DEPLOY / "systemd/streamfim.toml"])
    command = SERVICE["ExecStart"].replace("${CREDENTIALS_DIRECTORY}", "/run/credentials")
    variables = dict(word.split("=", 1) for word in shlex.split(SERVICE["Environment"]))
    # With DynamicUser, only these two folders can be written and last.
    assert variables["NUMBA_CACHE_DIR"] == f"/var/cache/{SERVICE['CacheDirectory']}"
    assert SERVICE["WorkingDirectory"] == f"/var/lib/{SERVICE['StateDirectory']}"
    return host.program(shlex.split(command), variables | environment_file, 8377)


def test_the_service_publishes_and_stops_cleanly(tmp_path, broker, redis_server):
    network = Network({("machine", 9092): broker.port, ("machine", 6379): redis_server.port}, broker.create_topic())
    broker.send(network.topic, [{"items": ["gin", "tonic"]}] * 7)
    with service(network, tmp_path) as worker:
        worker.until(lambda: (get(f"{worker.url}/api/v1/status").json()["snapshot"] or {})["baskets"] == 7)
        assert redis_server.client.zscore("streamfim:{default}:items", "gin") == 7
        assert worker.stops_cleanly(), worker.log


def test_the_service_is_restarted_even_after_bad_settings(tmp_path):
    worker = service(Network(), tmp_path, STREAMFIM_EVERY="often")
    done = subprocess.run(worker.command(), cwd=tmp_path, capture_output=True, text=True)
    assert "'often' is not a duration" in done.stderr
    assert done.returncode == 2  # as after a denied login, which may be mended on the server
    assert SERVICE["Restart"] == "on-failure" and "RestartPreventExitStatus" not in SERVICE
    assert _parser["Unit"]["StartLimitIntervalSec"] == "0"


def test_only_root_can_read_the_installed_settings():
    manual = (DEPLOY.parent / "docs/deployment.md").read_text()
    assert "--mode 600 deploy/systemd/streamfim.toml" in manual


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="this machine has no systemd")
def test_systemd_accepts_the_unit(tmp_path):
    (tmp_path / UNIT.name).write_text(Network().host("machine", tmp_path).here(UNIT.read_text()))
    done = subprocess.run(["systemd-analyze", "verify", tmp_path / UNIT.name], capture_output=True, text=True)
    # An unknown key is only a warning.
    assert (done.returncode, [line for line in done.stderr.splitlines() if UNIT.name in line]) == (0, [])
