"""Real Redis and Kafka servers on free loopback ports."""

import base64
import os
import shutil
import signal
import socket
import subprocess
import time
import uuid
from contextlib import closing, suppress
from pathlib import Path

import msgspec
import pytest
import redis
from kafka import KafkaAdminClient, KafkaProducer

from tests.support.install import KAFKA_JARS

HOST = "127.0.0.1"
_handed_out = set()


def require(what, is_there=None):
    """In CI a missing server is a failure. Elsewhere its tests are skipped."""
    if not (shutil.which(what) if is_there is None else is_there):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is missing; run `make test` to install it")


def free_port():
    """Below the ports that the system gives to clients, so that one stays free while its server restarts."""
    while True:
        port = 10_000 + int.from_bytes(os.urandom(2)) % 22_000
        with socket.socket() as probe, suppress(OSError):
            probe.bind((HOST, port))
            if port not in _handed_out:
                _handed_out.add(port)
                return port


def wait_until(condition, seconds=60, ignoring=(), what=None):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    last = None
    while time.monotonic() < deadline:
        try:
            if last := condition():
                return last
        except ignoring as error:
            last = error
        time.sleep(0.05)
    raise TimeoutError(f"{what() if callable(what) else what or 'the condition'}: still {last!r} after {seconds} s")


class Server:
    """A process that can be stopped and started again on the same port and folder."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.port = free_port()
        self.process = None
        self.folder.mkdir(parents=True, exist_ok=True)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)

    def start(self):
        with (self.folder / "output.log").open("ab") as log:
            self.process = subprocess.Popen(self.command(), cwd=self.folder, stdout=log, stderr=log)
        try:
            wait_until(self._is_up, 120, ignoring=(OSError, redis.RedisError))
        except BaseException:
            self.stop(signal.SIGKILL)
            raise
        return self

    def _is_up(self):
        assert self.process.poll() is None, (self.folder / "output.log").read_text()[-3000:]
        return self.answers()

    def answers(self):
        socket.create_connection((HOST, self.port), 1).close()
        return True

    def stop(self, how=signal.SIGTERM):
        if self.process:
            self.process.send_signal(how)
            self.process.wait()


class RedisServer(Server):
    """`settings` are those of redis.conf, with underscores for dashes."""

    def __init__(self, folder, **settings):
        require("redis-server")
        super().__init__(folder)
        self.settings = {"bind": HOST, "port": self.port, "save": "", **settings}
        self.url = f"redis://{HOST}:{self.port}"
        self.client = redis.Redis.from_url(self.url)

    def command(self):
        pairs = ([f"--{name.replace('_', '-')}", *str(value).split(" ")] for name, value in self.settings.items())
        return ["redis-server", *(word for pair in pairs for word in pair)]

    def answers(self):
        return self.client.ping()


class KafkaBroker(Server):
    """One Apache Kafka node. `listeners` adds ports by name; `settings` go into server.properties."""

    def __init__(self, folder, listeners=(), settings=()):
        require("java")
        require("Apache Kafka", KAFKA_JARS.is_dir())
        super().__init__(folder)
        self.servers = f"{HOST}:{self.port}"
        controller = f"{HOST}:{free_port()}"
        public = ",".join(
            f"{name}://{HOST}:{port}" for name, port in {"PLAINTEXT": self.port, **dict(listeners)}.items()
        )
        properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.bootstrap.servers": controller,
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{public},CONTROLLER://{controller}",
            "advertised.listeners": f"{public},CONTROLLER://{controller}",
            "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL",
            "log.dirs": self.folder / "data",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 6000,
            "log.cleaner.dedupe.buffer.size": 2**22,
            **dict(settings),
        }
        (self.folder / "server.properties").write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        cluster = "A" + base64.urlsafe_b64encode(os.urandom(16)).decode()[1:22]
        formatting = ["kafka.tools.StorageTool", "format", "--standalone", f"--cluster-id={cluster}", "-c"]
        subprocess.run([*self._java(), *formatting, "server.properties"], cwd=folder, check=True, capture_output=True)

    def _java(self):
        # Starting fast matters more here than running fast.
        tuning = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
        return ["java", *tuning, "-cp", f"{KAFKA_JARS}/*"]

    def command(self):
        return [*self._java(), "kafka.Kafka", "server.properties"]

    def answers(self):
        super().answers()
        with self.admin() as admin:
            return admin.describe_cluster()["brokers"]

    def admin(self):
        return closing(KafkaAdminClient(bootstrap_servers=self.servers))

    def producer(self, **options):
        return closing(KafkaProducer(bootstrap_servers=self.servers, **{"linger_ms": 10, **options}))

    def create_topic(self, partitions=1, name=None, configs=()):
        name = name or f"orders-{uuid.uuid4().hex[:8]}"
        with self.admin() as admin:
            admin.create_topics(
                {name: {"num_partitions": partitions, "replication_factor": 1, "configs": dict(configs)}}
            )
            wait_until(lambda: len(admin.describe_topics([name])[0]["partitions"]) == partitions)
        return name

    def url(self, topic):
        return f"kafka://{self.servers}/{topic}"

    def send(self, topic, events, partition=None, **options):
        """Events are dicts, or bytes or None to be sent as they are."""
        with self.producer(**options) as producer:
            payloads = (msgspec.json.encode(event) if isinstance(event, dict) else event for event in events)
            sent = [
                producer.send(topic, payload, b"" if payload is None else None, partition=partition)
                for payload in payloads
            ]
            producer.flush()
            assert all(record.succeeded() for record in sent)
