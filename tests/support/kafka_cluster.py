"""Three Kafka brokers with replicated topics, which workers reach through a proxy each.

Every broker has two listeners. Replication and the tests' own clients use the direct one. The other is advertised
with its proxy's port, so a client that starts from `url` never goes round the proxies.
"""

import signal
from contextlib import ExitStack
from typing import NamedTuple

from kafka import TopicPartition, errors

from tests.support.proxy import Proxy
from tests.support.servers import HOST, KafkaClients, KafkaNode, free_port, wait_until

GROUPS = TopicPartition("__consumer_offsets", 0)  # its leader coordinates every consumer group
_PREFERRED_ELECTION = 0
_UNCLEAN_ELECTION = 1
_SETTINGS = {
    "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,DIRECT:PLAINTEXT,PROXIED:PLAINTEXT",
    "offsets.topic.replication.factor": 3,
    "transaction.state.log.replication.factor": 3,
    "auto.create.topics.enable": "false",
    "auto.leader.rebalance.enable": "false",
    "broker.session.timeout.ms": 4000,
    "replica.fetch.backoff.ms": 200,
    "file.delete.delay.ms": 1000,
    "log.index.size.max.bytes": 2**16,
    "num.network.threads": 1,
    "num.io.threads": 2,
}


class Controller(KafkaNode):
    """The KRaft controller. It is no broker, so leaders are elected however many brokers are down."""

    def __init__(self, folder):
        super().__init__(folder)
        self.address = f"{HOST}:{self.port}"
        properties = {
            "process.roles": "controller",
            "node.id": 100,
            "controller.quorum.bootstrap.servers": self.address,
            "listeners": f"CONTROLLER://{self.address}",
            "advertised.listeners": f"CONTROLLER://{self.address}",
        }
        self.configure(_SETTINGS | properties)
        self.cluster_id = self.found_cluster()


class Member(KafkaNode):
    """One broker of the cluster, and the proxy in front of it."""

    def __init__(self, folder, number, controller):
        super().__init__(folder)
        self.number = number
        self.proxy = Proxy(free_port())
        direct = f"DIRECT://{HOST}:{self.port}"
        properties = {
            "process.roles": "broker",
            "node.id": number,
            "controller.quorum.bootstrap.servers": controller.address,
            "listeners": f"{direct},PROXIED://{HOST}:{self.proxy.target_port}",
            "advertised.listeners": f"{direct},PROXIED://{HOST}:{self.proxy.port}",
            "inter.broker.listener.name": "DIRECT",
        }
        self.configure(_SETTINGS | properties)
        # This file is all that formatting gives a broker, and Kafka's tool takes seconds to write it.
        self.data.mkdir()
        (self.data / "meta.properties").write_text(f"version=1\ncluster.id={controller.cluster_id}\nnode.id={number}\n")


class Replicas(NamedTuple):
    """The brokers that hold one partition."""

    leader: Member | None
    assigned: list[Member]
    in_sync: set[Member]


class KafkaCluster(ExitStack, KafkaClients):
    """Entering it starts the controller, the brokers and their proxies."""

    replication_factor = 3

    def __init__(self, folder):
        super().__init__()
        self._controller = Controller(folder / "controller")
        self.brokers = [Member(folder / f"broker-{number}", number, self._controller) for number in range(3)]

    def __enter__(self):
        try:
            for node in (self._controller, *self.brokers):
                self.callback(node.stop, signal.SIGKILL)
                node.launch()
            for broker in self.brokers:
                self.enter_context(broker.proxy)
                broker.wait_until_up()
            self._eventually(lambda admin: len(admin.describe_cluster()["brokers"]) == 3, "the brokers to register")
        except BaseException:
            self.close()
            raise
        return self

    @property
    def servers(self):
        """The direct addresses of the brokers that run."""
        return ",".join(f"{HOST}:{broker.port}" for broker in self.brokers if broker.process.poll() is None)

    def url(self, topic):
        proxies = ",".join(f"{HOST}:{broker.proxy.port}" for broker in self.brokers)
        return f"kafka://{proxies}/{topic}"

    def delete_topic(self, topic):
        with self.admin() as admin:
            admin.delete_topics([topic])

    def leader(self, partition):
        return self._eventually(lambda admin: self._replicas(admin, partition).leader, f"a leader of {partition}")

    def assign(self, partition, brokers):
        """Keep a partition on just these brokers, and wait until all are in sync and the first leads."""

        def is_assigned(admin):
            replicas = self._replicas(admin, partition)
            if replicas.assigned != brokers:
                admin.alter_partition_reassignments({partition: [broker.number for broker in brokers]})
            elif replicas.leader is not brokers[0]:
                admin.elect_leaders(_PREFERRED_ELECTION, {partition.topic: [partition.partition]})
            return replicas == Replicas(brokers[0], brokers, set(brokers))

        self._eventually(is_assigned, f"the assignment of {partition}")

    def wait_in_sync(self, partition, brokers):
        """Wait until just these brokers are in sync."""
        self._eventually(lambda admin: self._replicas(admin, partition).in_sync == set(brokers), "the replicas")

    def elect_unclean(self, partition, broker):
        """Wait until a partition's dead leader is given up, and have a broker lead it that is not in sync."""

        def is_elected(admin):
            admin.elect_leaders(_UNCLEAN_ELECTION, {partition.topic: [partition.partition]})
            return self._replicas(admin, partition).leader is broker

        self._eventually(is_elected, f"an unclean election of {partition}")

    def _replicas(self, admin, partition):
        (topic,) = admin.describe_topics([partition.topic])
        described = {one["partition_index"]: one for one in topic["partitions"]}[partition.partition]
        return Replicas(
            self.brokers[described["leader_id"]] if described["leader_id"] >= 0 else None,
            [self.brokers[number] for number in described["replica_nodes"]],
            {self.brokers[number] for number in described["isr_nodes"]},
        )

    def _eventually(self, condition, what):
        """Ask with an admin client until the answer is true, and take a new client after each failure."""

        def ask():
            with self.admin() as admin:
                return wait_until(lambda: condition(admin), 10)

        return wait_until(ask, 120, ignoring=(errors.KafkaError, OSError, KeyError), what=what)
