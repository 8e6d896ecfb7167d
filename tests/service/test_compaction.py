"""Time and the store: merging and expiry keep the counts, and a wrong date deletes nothing."""

import gzip
import random
import threading
from collections import Counter

import numpy as np
import pytest

from streamfim.chunks import ChunkGoneError, read_ahead, read_chunks
from streamfim.core import times
from streamfim.core.errors import InputError
from streamfim.miner import compaction
from streamfim.runtime.clock import Clock
from streamfim.testing import oracle
from tests.service.running import DAY, append, jsonl, running, sales, stored_partitions, to_end, written

pytestmark = pytest.mark.slow

YEAR_2011 = 1_293_840_000
YEAR_2021 = 1_609_459_200


def orders(days, each_day, first_day=0):
    dice = random.Random(first_day)
    for number in range(first_day * each_day, (first_day + days) * each_day):
        late = dice.choice([0, 0, 0, DAY, 9 * DAY])
        event = {"time": YEAR_2011 + number * DAY // each_day - late, "items": dice.sample("abcdefg", 2)}
        event |= dice.choice([{}, {"id": str(number // 3)}]) | dice.choice([{}, {"segment": "UK"}])
        yield event | {"cancel": True} if "id" in event and dice.random() < 0.05 else event


def expected(events, end, days):
    return oracle.itemsets(oracle.baskets(events, end - days * DAY, end), max_length=3)


def in_small_chunks(store, path, events, size=100):
    """Each growth of a file is a chunk of its own."""
    with running(store, written(path, []), role="ingest") as worker:
        for first in range(0, len(events), size):
            append(path, jsonl(events[first : first + size]))
            total = min(first + size, len(events))
            worker.until(lambda total=total: worker.client.status()["events"]["accepted"] == total)


def chunks_in(store):
    return [chunk for partition in stored_partitions(store) for chunk in partition.state().chunks]


def test_merging_and_expiry_keep_the_counts(store, tmp_path):
    events = list(orders(20, 200))
    window = {"window": "3d", "slide": "1d"}
    in_small_chunks(store, tmp_path / "orders.jsonl", events, 200)
    assert len(chunks_in(store)) == 20
    for _ in range(2):  # the second miner has only what the first has left
        client = to_end(store, **window)
        assert oracle.listed_itemsets(client.itemsets()) == expected(events, YEAR_2011 + 20 * DAY, 3)
        assert client.meta()["incomplete"] == []
    assert len(chunks_in(store)) < 12
    assert sum(chunk.events for chunk in chunks_in(store)) < 2_400

    longer = to_end(store, window="30d", slide="1d").meta()
    assert "reaches further back than the store" in longer["incomplete"][0]


def test_merging_keeps_every_event_and_respects_the_size_of_a_chunk(tmp_path, monkeypatch):
    store = tmp_path / "store.db"
    events = list(orders(16, 20))
    in_small_chunks(store, tmp_path / "orders.jsonl", events, 20)

    def contents():
        (partition,) = stored_partitions(store)
        for _, events in read_chunks(partition, chunks_in(store)):
            baskets = map(sorted, events.rows.lists(np.array(events.names, object)))
            segments = [events.segment_names[at] for at in events.metadata.segments]
            metadata = events.metadata
            columns = (events.offsets, metadata.times, metadata.ids, metadata.kinds, metadata.versions, metadata.lines)
            yield from zip(baskets, segments, *(column.tolist() for column in columns), strict=True)

    before = list(contents())
    with monkeypatch.context() as patch:
        patch.setattr(compaction, "_LARGEST_BYTES", 500)
        to_end(store, window="all")
        assert len(chunks_in(store)) == 16
    to_end(store, window="all")
    assert len(chunks_in(store)) < 4
    assert list(contents()) == before


def test_a_turn_without_time_makes_one_merge_and_later_turns_make_the_rest(tmp_path, monkeypatch):
    store = tmp_path / "store.db"
    in_small_chunks(store, tmp_path / "orders.jsonl", list(orders(7, 20)), 20)
    monkeypatch.setattr("streamfim.miner.merge_plan.LARGEST", 60)
    (partition,) = stored_partitions(store)
    for sizes in ([60, 20, 20, 20, 20], [60, 60, 20], [60, 60, 20]):
        compaction.compact(partition, partition.state(), 1_000 * DAY, None, compaction.MergeAllowance(Clock(), 0))
        assert [chunk.events for chunk in chunks_in(store)] == sizes


def test_chunks_that_are_read_ahead_come_in_order_until_one_has_been_merged(tmp_path, monkeypatch):
    store = tmp_path / "store.db"
    in_small_chunks(store, tmp_path / "orders.jsonl", list(orders(8, 20)), 20)
    monkeypatch.setattr("streamfim.chunks._WORTH_A_THREAD", 0)
    monkeypatch.setattr("streamfim.chunks._CHUNKS_AT_ONCE", 2)
    (partition,) = stored_partitions(store)
    names = chunks_in(store)
    assert [events.offsets[0] for _, events in read_ahead(partition, names)] == list(range(1, 161, 20))

    chunks = read_ahead(partition, names)
    assert next(chunks)[0] == names[0]
    compaction.compact(partition, partition.state(), 1_000 * DAY, None)
    assert next(chunks)[0] == names[1]
    with pytest.raises(ChunkGoneError):
        list(chunks)
    assert not any(thread.name.startswith("read-ahead") for thread in threading.enumerate())


def test_expired_events_between_live_ones_leave_no_damage(tmp_path):
    store = tmp_path / "store.db"
    new = YEAR_2011 + 100 * DAY
    events = [*sales("new", 600, time=new), *sales("old", 600, time=YEAR_2011), *sales("new", 600, time=new)]
    in_small_chunks(store, tmp_path / "orders.jsonl", events, 600)
    for _ in range(2):
        assert to_end(store).item_counts() == {"new": 1_200}
    assert sum(chunk.events for chunk in chunks_in(store)) == 1_200


@pytest.mark.parametrize(("typos", "warning"), [(1, "1 order waits"), (30, "--to brings the earlier events back")])
def test_a_wrong_year_in_a_replay_deletes_nothing(store, tmp_path, typos, warning):
    events = list(orders(10, 300))
    rightly_dated = expected(events, YEAR_2011 + 20 * DAY, 30)
    events[1_500:1_500] = [{"time": YEAR_2021, "items": ["typo"]}] * typos
    in_small_chunks(store, tmp_path / "orders.jsonl", events, 500)
    client = to_end(store)
    assert oracle.listed_itemsets(client.itemsets()) == (rightly_dated if typos == 1 else {frozenset(["typo"]): 30})
    assert any("offset 1501 of" in text and warning in text for text in client.status()["warnings"])
    assert sum(chunk.events for chunk in chunks_in(store)) == len(events)
    assert oracle.listed_rules(to_end(store, to="2011-01-21").rules()) == oracle.rules(rightly_dated, 0, 1)


def test_online_retail_outlasts_its_largest_invoice_in_the_wrong_year(data, tmp_path):
    store = tmp_path / "store.db"
    settings = {"min_count": 50, "max_length": 2}
    before = to_end(store, data / "online_retail.csv.gz", **settings).meta()
    with gzip.open(data / "online_retail.csv.gz", "rt", encoding="utf-8") as file:
        header = next(file)
        lines = [line.replace("2011-", "2012-") for line in file if line.lstrip('"').startswith("573585")]
    assert len(lines) == 1_114
    (tmp_path / "typo.csv").write_text("".join([header, *lines]))
    for sources in ([tmp_path / "typo.csv"], []):  # the second miner has only what the first has left
        client = to_end(store, *sources, **settings)
        assert [client.meta()[fact] for fact in ("end", "baskets", "itemsets")] == [
            before[fact] for fact in ("end", "baskets", "itemsets")
        ]
        assert "1 order waits" in client.status()["warnings"][0]


def test_cancels_that_give_only_an_id_neither_empty_a_replay_nor_delete_it(store, tmp_path):
    events = [{"id": number, "time": YEAR_2011 + number * 60, "items": ["a"]} for number in range(3_000)]
    to_end(store, written(tmp_path / "orders.jsonl", events))
    cancels = [{"id": number, "cancel": True} for number in range(1_200)]
    assert to_end(store, written(tmp_path / "cancels.jsonl", cancels)).item_counts() == {"a": 1_800}
    assert to_end(store).item_counts() == {"a": 1_800}
    assert to_end(store, to="2011-01-02").item_counts() == {"a": 1_440 - 1_200}


def test_a_cancel_without_a_time_does_not_keep_its_neighbours_stored(tmp_path):
    store = tmp_path / "store.db"
    old = [*sales("old", 600, time=YEAR_2011), {"id": "late", "cancel": True}]
    new = [*sales("new", 1_000, time=YEAR_2021), {"id": "late", "time": YEAR_2021, "items": ["cancelled"]}]
    in_small_chunks(store, tmp_path / "orders.jsonl", old + new, len(old))
    for _ in range(2):
        assert to_end(store).item_counts() == {"new": 1_000}
    assert sum(chunk.events for chunk in chunks_in(store)) == len(new) + 1


class AdjustableClock(Clock):
    ahead_ms = 0

    def now_ms(self):
        return super().now_ms() + self.ahead_ms


def test_an_event_two_hours_ahead_counts_in_two_hours(tmp_path):
    clock = AdjustableClock()
    now = times.now_ms() // 1000
    events = [*sales("now", time=now), *sales("soon", time=now + 7_200), *sales("never", time=now + 365 * DAY)]
    with running(tmp_path / "store.db", written(tmp_path / "orders.jsonl", events), time_source=clock) as worker:
        worker.until_counts({"now": 1})
        worker.until_checked()
        status = worker.client.status()
        assert status["events"] == {"accepted": 2, "skipped": 0, "rejected": 1}
        assert "1 event from the future" in status["warnings"][0]
        clock.ahead_ms = 7_200_000
        worker.until_counts({"now": 1, "soon": 1})


def test_nothing_is_published_while_nothing_changes(store, tmp_path):
    path = written(tmp_path / "orders.jsonl", sales("a", time=YEAR_2021))
    with running(store, path, takeover="60s") as worker:  # a miner that regains the lease does publish
        worker.until_counts({"a": 1})
        worker.until_checked()
        published = worker.client.meta()["id"]
        for _ in range(3):
            worker.until_checked()
        assert worker.client.meta()["id"] == published
        append(path, jsonl(sales("a", time=YEAR_2021)))
        worker.until_counts({"a": 2})


def test_a_shorter_window_deletes_nothing_until_retention_says_so(store, tmp_path):
    events = list(orders(7, 500))
    in_small_chunks(store, tmp_path / "orders.jsonl", events, 500)
    counts = to_end(store, window="7d").item_counts()
    with pytest.raises(InputError, match=r"keeps 7d.*7m would delete.*--retention 7d to keep.*--retention 7m to"):
        to_end(store, window="7m")
    assert Counter(to_end(store, window="7m", retention="7d").item_counts()) < Counter(counts)
    assert to_end(store, window="7d").item_counts() == counts

    assert to_end(store, window="7m", retention="7m").status()["retention"] == "7m"
    assert sum(chunk.events for chunk in chunks_in(store)) <= 2_000
