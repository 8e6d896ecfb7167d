"""A few rounds of the fault harness. `make chaos` runs every fault on every topology."""

import pytest

from tests.chaos import faults
from tests.chaos.rounds import play
from tests.support.topologies import BehindSentinel, Cluster, Single

pytestmark = pytest.mark.slow

ROUNDS = {
    Single: [faults.lose_reply, faults.freeze_ingester, faults.freeze_miner, faults.kill_at_commit],
    BehindSentinel: [faults.fail_over_busy, faults.abort_transactions, faults.reset],
    Cluster: [faults.fail_over_quiet, faults.kill_miner],
}


@pytest.mark.parametrize("topology", ROUNDS)
def test_the_counts_equal_the_oracles(topology, broker, tmp_path):
    figures = play(tmp_path, broker, topology, ROUNDS[topology], seed=list(ROUNDS).index(topology))
    assert figures.counts["snapshots equal to the oracle's"] > len(ROUNDS[topology])
    assert figures.counts["events with a version"] > 400
    assert len(figures.codecs) == 5
