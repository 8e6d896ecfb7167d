"""Redis as providers run it: with a policy of eviction, users, and restarts."""

import re
from pathlib import Path

import pytest

from tests.service.running import DAY, running, sales, stored_partitions, to_end, written
from tests.support.servers import HOST, RedisServer

pytestmark = pytest.mark.slow

START = 1_700_000_000


def test_a_miner_frees_a_full_server_that_evicts(redis_server, tmp_path):
    store = redis_server.url
    old = written(tmp_path / "old.jsonl", sales("a", 5, time=START))
    later = [{"items": ["b"], "time": START + 3 * DAY + 10 * number} for number in range(2_000)]
    new = written(tmp_path / "new.jsonl", later)
    to_end(store, old, new, window="7d")
    redis_server.client.config_set("maxmemory-policy", "volatile-lru")
    redis_server.client.config_set("maxmemory", 1)
    with running(store, window="1d", retention="1d") as miner:
        miner.until(lambda: sum(bool(partition.state().chunks) for partition in stored_partitions(store)) == 1)
        assert redis_server.client.info("stats")["evicted_keys"] == 0
        redis_server.client.config_set("maxmemory", 0)
        miner.until_counts({"b": 2_000})


def test_the_manuals_users_are_there_after_a_restart(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()
    users = tmp_path / "users.acl"
    users.write_text("".join(re.findall(r"^user \w+ on .*\n", manual, re.MULTILINE)))
    orders = written(tmp_path / "orders.jsonl", sales("a", 2))
    redis = RedisServer(tmp_path, aclfile=users)
    for _ in range(2):
        with redis:
            assert to_end(f"redis://streamfim:PASSWORD@{HOST}:{redis.port}", orders).item_counts() == {"a": 2}
