"""What only Redis does to a store: addresses, a full server, lost replies, fail-overs and clusters."""

from unittest import mock

import numpy as np
import pytest
from redis.client import Pipeline
from redis.connection import AbstractConnection, Connection

from streamfim.core.errors import DamageError, InputError, UnavailableError
from streamfim.formats.item_counts import ItemCounts
from streamfim.formats.item_rules import PackedArrays
from streamfim.formats.snapshot import View
from streamfim.store import open_store
from streamfim.store.partition import Retention
from streamfim.store.protocol import CompareAndSet
from streamfim.store.redis import scripts
from streamfim.store.stream import FencedError, Stream
from tests.store.test_contract import FIRST, LONG_MS, cursor_at, filled_partition, snapshot, take_lease
from tests.support.proxy import Proxy
from tests.support.servers import HOST, RedisServer, free_port, wait_until
from tests.support.topologies import Cluster, SentinelServer

_EXECUTE = Pipeline.execute


def stream_at(url):
    return Stream(open_store(url), "default")


@pytest.mark.parametrize(
    "address",
    [
        "redis://user:hunter2/x@localhost",
        "redis://:hunter2#@localhost",
        "redis://:hunter2@localhost:port",
        "redis://:hunter2@a:1,b:2",
        "redis+sentinel://:hunter2@localhost:26379",
        "redis+sentinel://localhost/shop?hunter2=1",
        "redis+cluster://:hunter2@localhost/3",
        "redis://localhost?socket_timeout=hunter2",
        "mysql://user:hunter2@localhost",
    ],
)
def test_a_bad_address_is_refused_without_being_quoted(address):
    with pytest.raises(InputError, match="--store") as refusal:
        open_store(address)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "form",
    ["redis://u:hunter2@{}", "redis+cluster://{}?password=hunter2", "redis+sentinel://{}/s?sentinel_password=hunter2"],
)
def test_a_server_that_is_down_is_named_without_its_password(form):
    where = f"{HOST}:{free_port()}"
    with pytest.raises(UnavailableError, match=where) as outage:
        open_store(form.format(where)).check()
    assert "hunter2" not in str(outage.value)


def test_a_server_that_quotes_an_unknown_command_does_not_show_the_password(tmp_path):
    with RedisServer(tmp_path, rename_command="AUTH OTHER") as server:
        with pytest.raises(UnavailableError, match="unknown command") as outage:
            open_store(f"redis://:hunter2@{HOST}:{server.port}?protocol=2").check()
        assert "hunter2" not in str(outage.value)


def test_sentinel_has_a_password_of_its_own(redis_server, tmp_path):
    with SentinelServer(tmp_path / "sentinel", redis_server, "hunter2") as sentinel:
        address = f"redis+sentinel://{HOST}:{sentinel.port}/shop/2?sentinel_password="
        with pytest.raises(InputError, match=r"denies access.*sentinel_password"):
            stream_at(address + "wrong").open()
        stream_at(address + "hunter2").open()
    assert list(redis_server.client.info("keyspace")) == ["db2"]


def test_a_full_server_refuses_commits_but_can_be_freed(redis_server):
    stream = stream_at(redis_server.url)
    partition = filled_partition(stream)
    redis_server.client.config_set("maxmemory", 1)
    lease = take_lease(stream)
    assert stream.store.renew(lease, LONG_MS)
    for write in (
        lambda: partition.commit(cursor_at(9), cursor_at(10)),
        lambda: stream.publish("rules", [snapshot({"meta": b"1"}, {"a": 1})], lease),
    ):
        with pytest.raises(UnavailableError, match="is full; raise its maxmemory"):
            write()
    assert partition.rewrite(Retention(0), Retention(5), [FIRST])
    stream.reset()
    assert redis_server.client.keys() == []


def test_a_command_whose_reply_is_lost_runs_once(redis_server):
    with Proxy(redis_server.port) as proxy:
        partition = filled_partition(stream_at(f"redis://{HOST}:{proxy.port}"))
        redis_server.client.config_resetstat()
        proxy.lose_reply_to(b'"position":10')
        with pytest.raises(UnavailableError):
            partition.commit(cursor_at(9), cursor_at(10))
        assert redis_server.client.info("commandstats")["cmdstat_eval"]["calls"] == 1
        assert partition.cursor() == cursor_at(10)


def execute_until_the_swap(pipeline):
    """Run the scripts that stage a snapshot, and leave the others in the pipeline."""
    calls = pipeline.command_stack
    swap = [arguments[1] for arguments, _ in calls].index(scripts.PUBLISH)
    pipeline.command_stack = calls[:swap]
    replies = _EXECUTE(pipeline)
    pipeline.command_stack = calls[swap:]
    return replies


def die_while_publishing(stream, lease, monkeypatch):
    """Leave a snapshot staged, as a miner does that is killed just before it would move it into place."""
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Pipeline, "execute", lambda pipeline: (execute_until_the_swap(pipeline), 1 / 0))
        stream.publish("rules", [snapshot({"meta": b"2", "half": b"2"}, {"half": 2})], lease)


@pytest.mark.parametrize("policy", ["volatile-lru", "volatile-lfu", "volatile-random", "volatile-ttl"])
def test_a_full_server_finds_nothing_to_evict(redis_server, monkeypatch, policy):
    stream = stream_at(redis_server.url)
    partition = filled_partition(stream)
    lease = take_lease(stream)
    stream.publish("rules", [snapshot({"meta": b"1"}, {"a": 1})], lease)
    die_while_publishing(stream, lease, monkeypatch)
    assert redis_server.client.info("keyspace")["db0"]["expires"] == 0
    redis_server.client.config_set("maxmemory-policy", policy)
    redis_server.client.config_set("maxmemory", 1)
    with pytest.raises(UnavailableError, match="is full"):
        stream.publish("rules", [snapshot({"meta": b"3"}, {"a": 3})], lease)
    assert stream.store.renew(lease, LONG_MS)
    assert take_lease(stream) is None
    stream.set_retention(partition.generation, 1, lease)
    assert partition.rewrite(Retention(0), Retention(5), [FIRST])
    assert redis_server.client.info("stats")["evicted_keys"] == 0
    assert redis_server.client.keys("*:staging:*") == []
    assert stream.store.get_all(stream.keys.view("rules", View())) == {"meta": b"1"}


@pytest.mark.parametrize("sequel", ["next snapshot", "next miner", "reset"])
def test_a_half_written_snapshot_does_not_stay(redis_server, monkeypatch, sequel):
    stream = stream_at(redis_server.url)
    lease = take_lease(stream)
    die_while_publishing(stream, lease, monkeypatch)
    assert redis_server.client.keys("*:staging:*")
    if sequel == "next snapshot":
        stream.publish("rules", [snapshot({"meta": b"3"}, {"a": 3})], lease)
        assert stream.store.get_all(stream.keys.view("rules", View())) == {"meta": b"3"}
    elif sequel == "next miner":
        stream.store.renew(lease, 0)
        assert take_lease(stream)
    else:
        stream.reset()
    assert redis_server.client.keys("*:staging:*") == []


def test_a_miner_that_wakes_does_not_write_into_its_successors_snapshot(redis_server, monkeypatch):
    stream = stream_at(redis_server.url)
    lease = take_lease(stream)

    def execute_after_a_takeover(pipeline):
        monkeypatch.setattr(Pipeline, "execute", _EXECUTE)
        begin, *rest = pipeline.command_stack
        pipeline.command_stack = [begin]
        replies = pipeline.execute()
        stream.store.renew(lease, 0)
        die_while_publishing(stream, take_lease(stream), monkeypatch)
        pipeline.command_stack = rest
        return replies + pipeline.execute()

    monkeypatch.setattr(Pipeline, "execute", execute_after_a_takeover)
    with pytest.raises(FencedError):
        stream.publish("rules", [snapshot({"meta": b"old"}, {"old": 1})], lease)
    assert stream.store.get_all(f"{stream.keys.staging('rules')}:fields") == {"meta": b"2", "half": b"2"}


def test_a_lease_of_the_first_release_is_respected_until_it_expires(redis_server):
    stream = stream_at(redis_server.url)
    redis_server.client.set(stream.keys.lease, "0123456789abcdef" * 2, px=LONG_MS)
    assert take_lease(stream) is None
    assert redis_server.client.pexpire(stream.keys.lease, 1)
    wait_until(lambda: take_lease(stream))


def test_a_lease_expires_for_a_user_who_may_not_ask_the_time(redis_server):
    redis_server.client.execute_command("ACL", "SETUSER", "u", "on", ">pw", "~*", "+@all", "-time")
    stream = stream_at(f"redis://u:pw@{HOST}:{redis_server.port}")
    lease = take_lease(stream)
    assert take_lease(stream) is None
    assert take_lease(stream_at(redis_server.url)) is None
    assert stream.store.renew(lease, 1)
    wait_until(lambda: take_lease(stream))


@pytest.mark.parametrize("part", ["fields", "scores"])
def test_a_snapshot_that_lost_a_staged_part_is_not_published(redis_server, monkeypatch, part):
    stream = stream_at(redis_server.url)
    lease = take_lease(stream)
    stream.publish("rules", [snapshot({"meta": b"1"}, {"a": 1})], lease)
    second = snapshot({"meta": b"2"}, {"a": 2})

    def execute_and_lose(pipeline):
        replies = execute_until_the_swap(pipeline)
        redis_server.client.delete(f"{stream.keys.staging('rules')}:{part}")
        return replies + _EXECUTE(pipeline)

    monkeypatch.setattr(Pipeline, "execute", execute_and_lose)
    with pytest.raises(UnavailableError, match="lost part of a snapshot"):
        stream.publish("rules", [second], lease)
    assert stream.store.get_all(stream.keys.view("rules", View())) == {"meta": b"1"}
    assert redis_server.client.keys("*:staging:*") == []


def test_many_views_take_one_round_trip(redis_server):
    stream = stream_at(redis_server.url)
    lease = take_lease(stream)
    snapshots = [snapshot({"meta": b"1"}, {"a": 1}, View(segment=str(number))) for number in range(50)]
    with mock.patch.object(Connection, "send_packed_command", autospec=True) as send:
        send.side_effect = AbstractConnection.send_packed_command
        stream.publish("rules", snapshots, lease)
    assert (send.call_count, len(stream.views())) == (1, 50)


def test_the_acl_of_the_first_release_allows_publishing(redis_server):
    commands = "info eval get set pexpire persist rename unlink hget hmget hgetall hkeys hlen hexists hset hdel"
    allowed = [f"+{command}" for command in f"{commands} zadd zrem zcard zscore zrevrange select".split()]
    redis_server.client.execute_command("ACL", "SETUSER", "u", "on", ">pw", "~streamfim:*", *allowed)
    stream = stream_at(f"redis://u:pw@{HOST}:{redis_server.port}")
    lease = take_lease(stream)
    names = ["a", "b"]
    packed = PackedArrays([b'{"n":'], {"item:a": [b"1\0"]})
    for counts in ([1, 1], [2, 0]):
        stream.publish("rules", [snapshot({}, ItemCounts(names, np.array(counts)), packed=packed)], lease)
    assert stream.store.get_all(stream.keys.view("rules", View())) == {"item:a": b'[{"n":1}]'}
    assert stream.store.top_scores(stream.keys.view("items", View()), None) == [("a", 2)]


def test_an_address_that_moves_to_a_new_primary_is_followed(redis_server, tmp_path):
    with RedisServer(tmp_path / "new") as new, Proxy(redis_server.port) as proxy:
        store = open_store(f"redis://{HOST}:{proxy.port}")
        store.check()
        proxy.target_port = new.port
        redis_server.client.replicaof(HOST, new.port)
        with pytest.raises(UnavailableError):
            store.compare_and_set("key", CompareAndSet(put={"a": b"1"}))
        assert store.compare_and_set("key", CompareAndSet(put={"a": b"1"}))
        assert new.client.hgetall("key") == {b"a": b"1"}


@pytest.mark.parametrize("denied", ["-hset", "-hget", "-eval"])
def test_a_denied_command_stops_a_script_before_it_writes(redis_server, denied):
    redis_server.client.execute_command("ACL", "SETUSER", "u", "on", ">pw", "~*", "+@all", denied)
    redis_server.client.hset("key", "a", "1")
    with pytest.raises(InputError, match="denies access"):
        open_store(f"redis://u:pw@{HOST}:{redis_server.port}").compare_and_set(
            "key", CompareAndSet({"a": b"1"}, {"b": b"2"}, ["a"])
        )
    assert redis_server.client.hgetall("key") == {b"a": b"1"}


def test_another_programs_key_is_damage(redis_server):
    redis_server.client.set("streamfim:{default}:manifest", "text")
    with pytest.raises(DamageError, match="another program"):
        stream_at(redis_server.url).open()


def test_a_cluster_spreads_partitions_and_is_checked_on_every_shard(redis_server, tmp_path):
    with pytest.raises(InputError, match="is no cluster"):
        stream_at(redis_server.url.replace("redis", "redis+cluster")).open()
    with Cluster(tmp_path, replicas=False) as cluster:
        stream = stream_at(cluster.url)
        for number in range(60):
            filled_partition(stream, f"p{number}")
        assert all(node.client.dbsize() > 3 for node in cluster.nodes)
        other_shard = next(shard for shard in cluster.shards if shard is not cluster.shard_of(stream.keys.manifest))
        with pytest.raises(InputError, match=r"write its address as redis\+cluster://"):
            stream_at(other_shard.primary.url).open()
        assert stream.store.check() == []
        other_shard.primary.client.config_set("maxmemory-policy", "allkeys-lru")
        with pytest.raises(InputError, match="allkeys-lru"):
            stream.store.check()
