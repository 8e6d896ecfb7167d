"""A miner whose shards read the store, and come and go, beside a miner with one. The shards are in this process."""

import itertools
import random

import pytest

from streamfim.analysis.shards.members import LocalMembers
from streamfim.analysis.shards.windows import ShardedWindows
from streamfim.miner import stored_shard
from streamfim.miner.stored_shard import StoredShard
from tests.service.running import append, jsonl, running, sales, to_end, written
from tests.shards.shop import all_features, are_partners_up_to_date, hours_of_orders, is_published, published_bytes


class Crew:
    """Gives the miner so many shards, and lets a test change them between or during its reads."""

    def __init__(self, monkeypatch, count):
        self.shards = {}
        self._count = count
        self._names = map(str, itertools.count())
        self._wishes = []
        monkeypatch.setattr("streamfim.miner.loop.open_windows", self._open_windows)

    def change(self, leave=0, join=0):
        self._wishes.append((leave, join))

    def _open_windows(self, config, lease, context, _):
        settings = config.shard_settings(compare=True, retention=context.settings.retention or 0)
        members = LocalMembers(self.shards)
        gather = members.gather

        def gather_after_changes():
            while self._wishes:
                leave, join = self._wishes.pop(0)
                for name in list(self.shards)[:leave]:
                    del self.shards[name]
                self.shards |= {next(self._names): StoredShard(settings, context.stream, lease) for _ in range(join)}
            return gather()

        members.gather = gather_after_changes
        self.change(leave=len(self.shards), join=self._count)
        return ShardedWindows(settings, members)


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["incremental", "apriori"])
def test_shards_that_come_and_go_publish_the_bytes_of_one_miner(tmp_path, monkeypatch, algorithm):
    store = tmp_path / "store.db"
    settings = all_features(tmp_path) | {"algorithm": algorithm}
    orders = written(tmp_path / "orders.jsonl", hours_of_orders(0, 26))
    with monkeypatch.context() as patched:
        crew = Crew(patched, 3)
        with running(store, orders, **settings) as worker:
            for hour, (leave, join) in enumerate([(0, 0), (1, 1), (0, 0), (0, 2), (2, 0), (0, 0), (0, 0)], 26):
                crew.change(leave, join)
                append(orders, jsonl(hours_of_orders(hour, 1)))
                worker.until(lambda: is_published(orders, worker.client))
                worker.until_checked()
            worker.until(lambda: are_partners_up_to_date(store))
            baskets = worker.client.meta()["baskets"]
        assert len(crew.shards) == 3
        assert all(
            0.3 < shard.windows.by_period[30 * 3_600_000].size / baskets < 0.37 for shard in crew.shards.values()
        )
    followed = published_bytes(store)

    client = to_end(store, **settings)
    assert published_bytes(store) == followed
    assert min(len(client.rules()), len(client.changes()), len(client.segments())) > 0
    assert len(followed) == 2 * 2 * (1 + len(client.segments()))


@pytest.mark.slow
def test_no_event_is_counted_twice_or_missed_when_buckets_move_in_the_middle_of_a_read(tmp_path, monkeypatch):
    store = tmp_path / "store.db"
    for number in range(12):
        written(tmp_path / f"{number}.jsonl", sales(f"item{number}", 50) + sales("tea", 30))
    to_end(store, tmp_path / "*.jsonl")
    monkeypatch.setattr(stored_shard, "_SLICE_S", -1)  # one chunk at a time
    crew = Crew(monkeypatch, 2)
    chance = random.Random(0)
    read = StoredShard.read
    changes = iter([(0, 1), (1, 0), (0, 2), (1, 1), (2, 0), (0, 1)])

    def read_and_change(shard, *arguments):
        if chance.random() < 0.3:
            crew.change(*next(changes, (0, 0)))
        return read(shard, *arguments)

    monkeypatch.setattr(StoredShard, "read", read_and_change)
    assert to_end(store).item_counts() == {"tea": 360} | {f"item{number}": 50 for number in range(12)}
    assert next(changes, None) is None


@pytest.mark.slow
def test_a_half_written_row_is_taken_back_in_whichever_shard_it_lies(tmp_path, monkeypatch):
    crew = Crew(monkeypatch, 2)
    orders = tmp_path / "orders.csv"
    orders.write_text("order,item\n0,tea\n")
    with running(tmp_path / "store.db", orders) as worker:
        for order in range(1, 7):
            append(orders, f"{order},te")
            worker.until_counts({"tea": order, "te": 1})
            crew.change(leave=order % 2, join=1 - order % 2)
            worker.until_checked()
            assert worker.client.item_counts() == {"tea": order, "te": 1}
            append(orders, "a\n")
            worker.until_counts({"tea": order + 1})
