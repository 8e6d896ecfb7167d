"""A few short rounds of the fault harness, played at once. `make chaos` runs every fault on every topology."""

from collections import Counter

import pytest

from tests.chaos.faults import brokers, inputs, shards, stores, truncation, workers
from tests.chaos.figures import JUDGED, Figures
from tests.chaos.jobs import play_all
from tests.chaos.plans import KINDS, Plan, plan, plans
from tests.support.install import KAFKA_JARS
from tests.support.servers import require
from tests.support.topologies import BehindSentinel, Cluster, Single

ROUNDS = {
    Single: [
        stores.lose_reply,
        workers.freeze_ingester,
        workers.freeze_miner,
        workers.kill_at_commit,
        brokers.change_leader,
        inputs.stop_decoder,
        truncation.lose_log_tail,
        brokers.refuse_route,
    ],
    BehindSentinel: [
        stores.fail_over_busy,
        brokers.abort_transactions,
        stores.reset,
        stores.fill_evicting_redis,
        brokers.restart_coordinator,
        truncation.elect_unclean_leader,
        workers.kill_all_ingesters,
    ],
    Cluster: [
        stores.fail_over_quiet,
        workers.kill_miner,
        brokers.black_hole_route,
        inputs.rename_field,
        shards.lose_dask_worker,
        shards.freeze_dask_worker,
        shards.restart_scheduler,
    ],
}


@pytest.mark.slow
def test_the_counts_equal_the_oracles(tmp_path):
    require("redis-server")
    require("java")
    require("Apache Kafka", KAFKA_JARS.is_dir())
    rounds = [Plan(seed, topology, faults) for seed, (topology, faults) in enumerate(ROUNDS.items())]
    rounds[1] = rounds[1]._replace(kafka_client="confluent")
    rounds[-1] = rounds[-1]._replace(shards=2)
    outcomes = list(play_all(tmp_path, rounds, job_count=len(rounds)))
    failures = [f"seed {outcome.plan.seed}: {outcome.failure}" for outcome in outcomes if outcome.failure]
    assert not failures, "\n".join(failures)

    total = Figures()
    for played, figures, _ in outcomes:
        assert figures.counts[JUDGED] > len(played.faults)
        assert figures.counts["events with a version"] > 400
        assert len(figures.codecs) == 5
        total.add(figures)
    assert total.fault_count == sum(map(len, ROUNDS.values()))
    assert {truncation.lose_log_tail, brokers.black_hole_route, workers.kill_all_ingesters} <= set(total.shown_after)
    assert "\n| a broker loses the tail of its log | 1 | " in total.report()


@pytest.mark.parametrize(("wanted", "shard_count"), [(1_000, 0), (1_500, 3)])
def test_a_seed_fixes_its_round_and_a_long_run_has_every_fault_several_times(wanted, shard_count):
    rounds = list(plans(0, wanted, shard_count))
    assert rounds[7] == plan(7, shard_count)
    times = Counter(fault for one in rounds for fault in one.faults)
    assert times.total() >= wanted
    assert min(times[kind.fault] for kind in KINDS if shard_count or not kind.needs_shards) >= 5
