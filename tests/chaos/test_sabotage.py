"""The harness can fail: when a plugin takes a safeguard out of the workers, the harness objects."""

import pytest

from tests.chaos.faults import truncation, workers
from tests.chaos.plans import Plan
from tests.chaos.rounds import play
from tests.chaos.witness import Objection
from tests.support.kafka_cluster import KafkaCluster
from tests.support.topologies import Single

pytestmark = pytest.mark.slow

NO_COMPARE_AND_SET = """
from streamfim.store.redis.store import RedisStore

compare_and_set = RedisStore.compare_and_set

def set_without_comparing(self, key, change):
    if change.expect.get("cursor"):
        change = change._replace(expect={})
    return compare_and_set(self, key, change)

RedisStore.compare_and_set = set_without_comparing
"""
NO_LEASE_CHECK = """
from streamfim.store.redis import scripts as redis_scripts

for name in ("BEGIN_STAGING", "PUBLISH"):
    setattr(redis_scripts, name, getattr(redis_scripts, name).replace("holder_of(lease) ~= token", "false"))
"""
NO_EPOCH_CHECK = """
from kafka import OffsetAndMetadata
from kafka.consumer import fetcher

fetcher.OffsetAndMetadata = lambda offset, metadata, leader_epoch: OffsetAndMetadata(offset, metadata, -1)
"""


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    with KafkaCluster(tmp_path_factory.mktemp("kafka")) as cluster:
        yield cluster


@pytest.mark.parametrize(
    "sabotage, fault, objection",
    [
        (NO_COMPARE_AND_SET, workers.freeze_ingester, "stored twice|the store counts|and the oracle"),
        (NO_LEASE_CHECK, workers.freeze_miner, "published after its lease had passed on"),
        (NO_EPOCH_CHECK, truncation.lose_log_tail, "read on past lost records"),
    ],
    ids=["compare-and-set", "lease", "leader epoch"],
)
def test_the_harness_objects(sabotage, fault, objection, kafka, tmp_path):
    plugin = tmp_path / "sabotage.py"
    plugin.write_text(
        f"{sabotage}\nfrom streamfim.plugins import hookimpl\n\n@hookimpl\ndef streamfim_measures():\n    return []\n"
    )
    with pytest.raises(Objection, match=objection):
        play(tmp_path, kafka, Plan(0, Single, [fault] * 3, plugins=[plugin]))
