"""Redis as it is deployed: alone, behind Sentinel, or as a cluster. The last two can fail over and lose writes.

Each has the `url` of its store, and `shards`. Their own failure detection is set so slow that a busy test machine
cannot set it off; `fail_over` promotes a replica with the command that an operator would use.
"""

import signal
from contextlib import ExitStack

import redis
from redis.crc import key_slot

from tests.support.proxy import Proxy
from tests.support.servers import HOST, RedisServer, free_port, wait_until

_DURABLE = {"appendonly": "yes", "appendfsync": "no", "repl_diskless_sync_delay": 0}


def _eventually(condition, what):
    return wait_until(condition, 120, ignoring=(redis.RedisError, LookupError), what=what)


class Shard:
    def __init__(self, primary, replica=None):
        self.primary = primary
        self.replica = replica

    def wait_in_step(self):
        """Until the replica has everything that the primary has now."""
        _eventually(lambda: self.replica.client.info("replication")["master_link_status"] == "up", "the link")
        offset = self.primary.client.info("replication")["master_repl_offset"]
        _eventually(lambda: self.replica.client.info("replication")["slave_repl_offset"] >= offset, "the replica")

    def cut_replication(self):
        """The primary goes on acknowledging writes that its replica never gets."""
        self.wait_in_step()
        self.replica.client.config_set("masterauth", "wrong")
        self.replica.client.client_kill_filter(_type="master")

    def swap(self):
        self.primary, self.replica = self.replica, self.primary
        self.primary.client.config_set("masterauth", "")


class Single(ExitStack):
    """One server, reached through a proxy."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.shards = []

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.close()
            raise
        return self

    def _server(self, name, **settings):
        return self.enter_context(RedisServer(self.folder / name, **_DURABLE, **settings))

    def _start(self):
        self.shards = [Shard(self._server("redis"))]
        self.proxy = self.enter_context(Proxy(self.shards[0].primary.port))
        self.url = f"redis://{HOST}:{self.proxy.port}"

    def shard_of(self, key):
        return self.shards[0]


class SentinelServer(RedisServer):
    def __init__(self, folder, primary, password=None):
        super().__init__(folder)
        lines = [f"bind {HOST}", f"port {self.port}", f"sentinel monitor shop {HOST} {primary.port} 1"]
        lines += ["sentinel down-after-milliseconds shop 120000", "sentinel failover-timeout shop 10000"]
        lines += [f"requirepass {password}"] if password else []
        (self.folder / "sentinel.conf").write_text("\n".join(lines) + "\n")
        self.client = redis.Redis(HOST, self.port, password=password)

    def command(self):
        return ["redis-server", "sentinel.conf", "--sentinel"]


class BehindSentinel(Single):
    def _start(self):
        primary = self._server("first")
        self.shards = [Shard(primary, self._server("second", replicaof=f"{HOST} {primary.port}"))]
        self.shards[0].wait_in_step()
        self.sentinel = self.enter_context(SentinelServer(self.folder / "sentinel", primary))
        self.url = f"redis+sentinel://{HOST}:{self.sentinel.port}/shop"

    def fail_over(self, shard):
        old = shard.primary
        sentinel = self.sentinel.client

        def is_promoted():
            if sentinel.sentinel_master("shop")["port"] == shard.replica.port:
                return True
            sentinel.sentinel_failover("shop")  # refused while one is under way
            return False

        _eventually(lambda: [one for one in sentinel.sentinel_slaves("shop") if one["flags"] == "slave"], "Sentinel")
        old.stop(signal.SIGKILL)
        _eventually(is_promoted, "the fail-over")
        shard.swap()
        shard.primary.settings.pop("replicaof", None)
        old.settings["replicaof"] = f"{HOST} {shard.primary.port}"
        old.start()


class Cluster(Single):
    """Three shards."""

    _STARTS = (0, 5461, 10923, 16384)

    def __init__(self, folder, replicas=True):
        super().__init__(folder)
        self._has_replicas = replicas

    def _start(self):
        settings = {"cluster_enabled": "yes", "cluster_node_timeout": 120_000, "cluster_allow_replica_migration": "no"}
        count = 6 if self._has_replicas else 3
        self.nodes = nodes = [self._server(f"node-{n}", cluster_port=free_port(), **settings) for n in range(count)]
        self.shards = [Shard(*nodes[number::3]) for number in range(3)]
        for number, node in enumerate(nodes):
            _cluster(node, "SET-CONFIG-EPOCH", number + 1)
            if number < 3:
                _cluster(node, "ADDSLOTSRANGE", self._STARTS[number], self._STARTS[number + 1] - 1)
        for number, node in enumerate(nodes):
            for other in nodes[:number]:
                _cluster(node, "MEET", HOST, other.port, other.settings["cluster_port"])
        for shard in self.shards if self._has_replicas else ():
            name = _cluster(shard.primary, "MYID")
            _eventually(lambda shard=shard, name=name: _cluster(shard.replica, "REPLICATE", name), "the replica")
        self._wait_for_agreement(nodes)
        self.url = "redis+cluster://" + ",".join(f"{HOST}:{node.port}" for node in nodes)

    def _wait_for_agreement(self, nodes):
        wanted = {start: shard.primary.port for start, shard in zip(self._STARTS, self.shards, strict=False)}

        def agrees(node):
            owners = {slots[0]: slots[2][1] for slots in _cluster(node, "SLOTS")}
            return owners == wanted and "cluster_state:ok" in str(_cluster(node, "INFO"))

        _eventually(lambda: all(map(agrees, nodes)), "the cluster")

    def shard_of(self, key):
        return self.shards[sum(key_slot(key.encode()) >= start for start in self._STARTS[1:])]

    def fail_over(self, shard):
        old = shard.primary
        old.stop(signal.SIGKILL)
        _cluster(shard.replica, "FAILOVER", "TAKEOVER")
        shard.swap()
        self._wait_for_agreement([node for node in self.nodes if node is not old])
        old.start()
        _eventually(lambda: old.client.info("replication")["role"] == "slave", "the old primary")


def _cluster(node, *words):
    return node.client.execute_command("CLUSTER", *words)
