"""A short soak. `make chaos` runs a longer one, through Kafka."""

import pytest

from tests.chaos.soak import check_flat, soak

pytestmark = pytest.mark.slow


def test_memory_and_keys_stay_flat_over_twenty_one_turnovers(tmp_path):
    # This algorithm keeps the most between refreshes. `auto` might turn to it late, and compiling it looks like a leak.
    check_flat(soak(tmp_path, turnovers=21, events_each=4_000, algorithm="incremental"))
