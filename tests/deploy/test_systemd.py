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
    host.mount("/etc/streamfim", [DEPLOY / "systemd/streamfim.toml"])
    variables = dict(word.split("=", 1) for word in shlex.split(SERVICE["Environment"]))
    # With DynamicUser, only these two folders can be written and last.
    assert variables["NUMBA_CACHE_DIR"] == f"/var/cache/{SERVICE['CacheDirectory']}"
    assert SERVICE["WorkingDirectory"] == f"/var/lib/{SERVICE['StateDirectory']}"
    return host.program(shlex.split(SERVICE["ExecStart"]), variables | environment_file, 8377)


def test_the_service_publishes_and_stops_cleanly(tmp_path, broker, redis_server):
    network = Network({("machine", 9092): broker.port, ("machine", 6379): redis_server.port}, broker.create_topic())
    broker.send(network.topic, [{"items": ["gin", "tonic"]}] * 7)
    with service(network, tmp_path) as worker:
        worker.until(lambda: (get(f"{worker.url}/api/v1/status").json()["snapshot"] or {})["baskets"] == 7)
        assert redis_server.client.zscore("streamfim:{default}:items", "gin") == 7
        assert worker.stops_cleanly(), worker.log


def test_bad_settings_end_with_the_status_that_prevents_a_restart(tmp_path):
    worker = service(Network(), tmp_path, STREAMFIM_EVERY="often")
    done = subprocess.run(worker.command(), cwd=tmp_path, capture_output=True, text=True)
    assert "'often' is not a duration" in done.stderr
    assert done.returncode == int(SERVICE["RestartPreventExitStatus"])


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="this machine has no systemd")
def test_systemd_accepts_the_unit(tmp_path):
    (tmp_path / UNIT.name).write_text(Network().host("machine", tmp_path).here(UNIT.read_text()))
    done = subprocess.run(["systemd-analyze", "verify", tmp_path / UNIT.name], capture_output=True, text=True)
    # An unknown key is only a warning.
    assert (done.returncode, [line for line in done.stderr.splitlines() if UNIT.name in line]) == (0, [])
