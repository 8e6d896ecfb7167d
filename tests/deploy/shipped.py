"""The files of deploy/, read as their tools would read them, and run without a container."""

import json
import os
import re
import shlex
import sys
from collections import defaultdict
from pathlib import Path
from string import Template

import httpx
import platformdirs
import yaml

from tests.support.processes import environment
from tests.support.servers import HOST, Server, free_port, require, wait_until

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
TOKEN = "a-token-for-these-tests-only"
# Where the other tests keep their kernels, so that none is compiled again.
KERNELS = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("streamfim")
_ADDRESS = re.compile(r"([\w.-]*):(\d{4,5})\b")
_OWN_NAMES = {"", "0.0.0.0", "127.0.0.1", "localhost"}


def load(path):
    return yaml.safe_load((DEPLOY / path).read_text())


def rules():
    return [rule for group in load("prometheus/alerts.yml")["groups"] for rule in group["rules"]]


def alerts():
    return {rule["alert"]: rule for rule in rules() if "alert" in rule}


def get(url, token=None, **params):
    headers = {"authorization": f"Bearer {token}"} if token else {}
    try:
        return httpx.get(url, headers=headers, params=params, timeout=30, trust_env=False)
    except httpx.TransportError as error:
        raise OSError(f"{url}: {error}") from None


class Stage:
    """One stage of the Dockerfile."""

    def __init__(self, text):
        self._steps = re.findall(r"^([A-Z]+) +(.*)", text.replace("\\\n", " "), re.MULTILINE)

    def all(self, instruction):
        return [rest for name, rest in self._steps if name == instruction]

    def words(self, instruction):
        (rest,) = self.all(instruction)
        return json.loads(rest[rest.index("[") :])

    @property
    def variables(self):
        pairs = [word.split("=", 1) for line in self.all("ENV") for word in shlex.split(line)]
        return {name: Template(value).substitute(PATH=os.environ["PATH"]) for name, value in pairs}


BUILD, IMAGE = map(Stage, re.split(r"^FROM .*", (DEPLOY / "Dockerfile").read_text(), flags=re.MULTILINE)[1:])


class Network:
    """Gives each host and port that a file names a free port on loopback. A misspelt one leads nowhere."""

    def __init__(self, known=(), topic="orders"):
        self.ports = defaultdict(free_port, known)
        self.topic = topic

    def host(self, name, folder, paths=()):
        return Host(self, name, Path(folder), dict(paths))


class Host:
    """A container or a machine. `paths` says where each of its folders is here."""

    def __init__(self, network, name, folder, paths):
        self._network = network
        self._name = name
        self.folder = folder
        self._paths = {"/opt/streamfim": sys.prefix, "/var/cache/streamfim": KERNELS} | paths
        folder.mkdir(parents=True, exist_ok=True)

    def port(self, number, host=""):
        return self._network.ports[self._name if host in _OWN_NAMES else host, int(number)]

    def here(self, text):
        """The text with its addresses and paths replaced."""
        text = re.sub(r"(?<=\d/)orders\b", self._network.topic, text)  # a broker may be shared with other tests
        text = _ADDRESS.sub(lambda found: f"{HOST}:{self.port(found[2], found[1])}", text)
        paths = rf"(?<![\w/])({'|'.join(map(re.escape, self._paths))})(?![\w.-])"
        return re.sub(paths, lambda found: str(self._paths[found[1]]), text)

    def mount(self, target, files=()):
        """A new folder in the place of `target`, with copies of the files."""
        self._paths[target] = folder = self.folder / target.strip("/").replace("/", "-")
        folder.mkdir()
        for file in files:
            (folder / file.name).write_text(self.here(file.read_text()))

    def program(self, command, variables=(), port=None):
        variables = {name: self.here(value) for name, value in dict(variables).items()}
        return Program(self.folder, list(map(self.here, command)), variables, port and self.port(port))

    def container(self, arguments=None, variables=(), port=8377):
        """What the image runs, with the streamfim of this checkout in the place of the one that it installs."""
        command = IMAGE.words("ENTRYPOINT") + (arguments or IMAGE.words("CMD"))
        return self.program(command, IMAGE.variables | dict(variables), port)


class Program(Server):
    """Counts as started once its port is open, or at once if it has none."""

    def __init__(self, folder, command, variables, port):
        super().__init__(folder)
        self.port = port
        self.url = f"http://{HOST}:{port}"
        unset = [f"-u{name}" for name in os.environ.keys() - environment().keys()]
        self.env = ["env", *unset, *(f"{name}={value}" for name, value in variables.items())]
        self._command = command

    def command(self):
        return [*self.env, *self._command]

    def answers(self):
        return not self.port or super().answers()

    @property
    def log(self):
        return (self.folder / "output.log").read_text()[-3000:]

    def until(self, condition, seconds=240):
        def checked():
            assert self.process.poll() is None, self.log
            return condition()

        return wait_until(checked, seconds, ignoring=(LookupError, OSError), what=lambda: self.log)

    def until_ok(self, path):
        self.until(lambda: get(self.url + path).status_code == 200)

    def stops_cleanly(self):
        self.stop()
        return self.process.returncode == 0 and "Traceback" not in self.log


class Prometheus:
    def __init__(self, url):
        require("prometheus")
        self._url = url

    def ask(self, route, **params):
        reply = get(f"{self._url}/api/v1/{route}", **params)
        assert reply.status_code == 200, (params, reply.text)
        return reply.json()["data"]

    def series(self, query):
        """The labels of the series that have a value now."""
        return [one["metric"] for one in self.ask("query", query=query)["result"] if one["value"][1] != "NaN"]
