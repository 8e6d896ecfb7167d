"""What every store must do, on SQLite, Redis and Redis Cluster alike."""

import json
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest.mock import patch

import numpy as np
import pytest

from streamfim.core.errors import DamageError, NewerFormatError, UnavailableError
from streamfim.formats.item_counts import ItemCounts, Scores
from streamfim.formats.item_rules import PackedArrays
from streamfim.formats.snapshot import Snapshot, View
from streamfim.formats.state import ChunkName, Cursor, Heartbeat, Origin, RejectionStreak, Report
from streamfim.store import open_store
from streamfim.store.file_list import FileList
from streamfim.store.partition import Partition, Retention, read_cursors
from streamfim.store.protocol import MAX_CHANGED_SCORES, CompareAndSet, Lease, SnapshotWrite
from streamfim.store.stream import FencedError, Stream
from tests.support.servers import wait_until

LONG_MS = 600_000
FIRST = ChunkName(0, 5, 5, 10, 20)
SECOND = ChunkName(5, 9, 4, -30, 40)


def take_lease(stream, milliseconds=LONG_MS):
    return stream.acquire_lease(stream.open().generation, milliseconds)


def snapshot(fields, counts, view=View(), packed=PackedArrays()):  # noqa: B008
    if isinstance(counts, dict):
        counts = ItemCounts(list(counts), np.array(list(counts.values())))
    meta = {"id": secrets.token_hex(8), "window": view.window or "30d", "segment": view.segment, "baskets": 9}
    return Snapshot(view, meta, fields, counts, packed)


def cursor_at(position):
    return Cursor(position, position, RejectionStreak(position))


def filled_partition(stream, name="p"):
    partition = Partition(stream, stream.open().generation, name, Origin(name))
    partition.create(cursor_at(0))
    assert partition.commit(cursor_at(0), cursor_at(5), {FIRST: b"first"})
    assert partition.commit(cursor_at(5), cursor_at(9), {SECOND: b"second"})
    return partition


def test_fields_are_any_text_and_values_any_bytes(stream):
    store = stream.store
    key = stream.keys.miner
    fields = {"a": bytes(range(256)), "empty": b"", 'item:{"面包":,}': b"x" * 3_000_000}
    assert store.compare_and_set(key, CompareAndSet(put=fields))
    assert store.get_all(key) == fields
    assert store.get(key, ["empty", "absent", "a"]) == [b"", None, fields["a"]]
    names, values = store.get_with_names(key, ["absent", "a"])
    assert (sorted(names), values) == (sorted(fields), [None, fields["a"]])
    assert store.get_each([key, stream.keys.partition("g", "p")], ["a"]) == [[fields["a"]], [None]]
    store.delete(key)
    assert (store.get_all(key), store.get_with_names(key, ["a"])) == ({}, ([], [None]))


@pytest.mark.parametrize(
    "condition",
    [
        {"expect": {"n": b"9007199254740992"}},  # equal as doubles
        {"expect": {"n": None}},
        {"expect": {"absent": b""}},
        {"expect": {"empty": None}},
        {"require": ["n", "absent"]},
    ],
)
def test_a_compare_and_set_whose_condition_fails_changes_nothing(stream, condition):
    store = stream.store
    key = stream.keys.miner
    fields = {"n": b"9007199254740993", "empty": b""}
    store.compare_and_set(key, CompareAndSet(put=fields))
    assert not store.compare_and_set(key, CompareAndSet(put={"new": b"1"}, drop=["empty"], **condition))
    assert store.get_all(key) == fields


def test_a_compare_and_set_drops_before_it_puts_and_takes_many_fields(stream):
    store = stream.store
    key = stream.keys.miner
    many = {f"f{n}": b"1" for n in range(9_000)}
    assert store.compare_and_set(key, CompareAndSet({"f0": None}, many))
    assert store.compare_and_set(key, CompareAndSet({"f1": b"1"}, {"f0": b"2"}, list(many), list(many)))
    assert store.get_all(key) == {"f0": b"2"}


def test_racing_compare_and_sets_never_both_win(stream, address):
    key = stream.keys.miner
    stream.store.compare_and_set(key, CompareAndSet(put={"n": b"0"}))

    def increment(store):
        [seen] = store.get(key, ["n"])
        return store.compare_and_set(key, CompareAndSet(expect={"n": seen}, put={"n": b"%d" % (int(seen) + 1)}))

    def wins(_):
        with closing(open_store(address, create=True)) as store:
            return sum(increment(store) for _ in range(40))

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(wins, range(4))) == int(stream.store.get(key, ["n"])[0]) >= 40


def test_a_lease_has_one_holder_until_it_is_given_up(stream):
    lease = take_lease(stream)
    assert take_lease(stream) is None
    assert not stream.store.renew(Lease(lease.key, "another"), 0)
    assert stream.store.renew(lease, LONG_MS)
    assert stream.store.renew(lease, 0)
    assert stream.acquire_lease("another generation", LONG_MS) is None
    assert take_lease(stream) not in (None, lease)


def test_a_miner_whose_lease_has_expired_writes_nothing(stream):
    old = take_lease(stream, 50)
    new = wait_until(lambda: take_lease(stream))
    key = stream.keys.view("rules", View())
    stream.publish("rules", [snapshot({"meta": b"new"}, {"a": 1})], new)
    for write in (
        lambda: stream.publish("rules", [snapshot({"meta": b"old"}, {"a": 2})], old),
        lambda: stream.withdraw(stream.views()[key], old),
        lambda: stream.write_report(Report(1, {}, []), old),
        lambda: stream.set_retention(stream.open().generation, 1, old),
    ):
        with pytest.raises(FencedError):
            write()
    assert not stream.store.renew(old, LONG_MS)
    assert (stream.store.get_all(key), stream.report(), stream.open().retention) == ({"meta": b"new"}, None, None)
    assert stream.store.score(stream.keys.view("items", View()), "a") == 1


def test_a_snapshot_replaces_the_whole_of_the_last(stream):
    lease = take_lease(stream)
    store = stream.store
    view = View("1d", "a:{b}")
    rules = stream.keys.view("rules", view)
    items = stream.keys.view("items", view)
    stream.publish("rules", [snapshot({f"f{n}": b"1" for n in range(1_200)}, {"gone": 9}, view)], lease)
    stream.publish("rules", [snapshot({"meta": b"2"}, {"a": 2, "b": 2, "é": 2**32 - 1}, view)], lease)
    assert store.get_all(rules) == {"meta": b"2"}
    assert store.top_scores(items, None) == [("é", 2**32 - 1), ("b", 2), ("a", 2)]
    assert (store.top_scores(items, 1), store.top_scores(items, 0)) == ([("é", 2**32 - 1)], [])
    assert store.score(items, "gone") == 0
    stream.publish("rules", [snapshot({"meta": b"3"}, {}, view)], lease)
    assert store.top_scores(items, None) == []
    stream.withdraw(stream.views()[rules], lease)
    assert (store.get_all(rules), stream.views()) == ({}, {})


@pytest.mark.parametrize("interference", [None, "another snapshot came between", "the counts were deleted"])
def test_item_counts_that_are_amended_equal_those_written_whole(stream, interference):
    lease = take_lease(stream)
    names = ["a", "b", "c"]
    key = stream.keys.view("items", View())
    stream.publish("rules", [snapshot({"meta": b"1"}, ItemCounts(names, np.array([3, 2, 1])))], lease)
    if interference == "the counts were deleted":
        stream.store.delete(key)
    elif interference:
        Stream(stream.store, stream.name).publish("rules", [snapshot({"meta": b"x"}, {"a": 9, "x": 9, "y": 9})], lease)
    names.append("d")
    with patch.object(stream.store, "publish", wraps=stream.store.publish) as store_publish:
        stream.publish("rules", [snapshot({"meta": b"2"}, ItemCounts(names, np.array([3, 0, 5, 1])))], lease)
    assert stream.store.top_scores(key, None) == [("c", 5), ("a", 3), ("d", 1)]
    assert stream.store.get_all(stream.keys.view("rules", View())) == {"meta": b"2"}
    [first_write] = store_publish.call_args_list[0].args[0]
    assert dict(zip(*first_write.scores, strict=True)) == {"b": 0, "c": 5, "d": 1}
    assert store_publish.call_count == (2 if interference else 1)


@pytest.mark.parametrize("changed", [0, MAX_CHANGED_SCORES, MAX_CHANGED_SCORES + 1])
def test_many_item_counts_arrive_whether_they_are_amended_or_not(stream, changed):
    lease = take_lease(stream)
    names = [str(number) for number in range(2_500)]
    counts = np.arange(2_500)
    stream.publish("rules", [snapshot({"meta": b"1"}, ItemCounts(names, counts))], lease)
    counts[:changed] += 1
    stream.publish("rules", [snapshot({"meta": b"2"}, ItemCounts(names, counts))], lease)
    stored = dict(stream.store.top_scores(stream.keys.view("items", View()), None))
    assert stored == {name: count for name, count in zip(names, counts.tolist(), strict=True) if count}


def test_a_score_may_exceed_32_bits(stream):
    keys = stream.keys
    items = keys.view("items", View())
    write = SnapshotWrite(keys.views, b"{}", keys.view("rules", View()), {}, items, Scores(["é"], [2**40]))
    assert stream.store.publish([write], keys.staging("rules"), take_lease(stream)) == [True]
    assert stream.store.top_scores(items, None) == [("é", 2**40)]


def test_packed_fields_are_stored_as_their_json(stream):
    lengths = {f"item:%s é{number}": length for number, length in enumerate([1, 500, 501, 2, *[1] * 600])}
    rows = {field: [{"%d": f"{field}\0,", "n": [n]} for n in range(length)] for field, length in lengths.items()}
    arrays = {
        field: [b"%s\0[%d]\0" % (json.dumps(row["%d"]).encode(), *row["n"]) for row in rows[field]] for field in rows
    }
    packed = PackedArrays([b'{"%d":', b',"n":'], arrays)
    stream.publish("rules", [snapshot({"meta": b"1"}, {}, packed=packed)], take_lease(stream))
    stored = stream.store.get_all(stream.keys.view("rules", View()))
    assert {field: json.loads(value) for field, value in stored.items()} == {"meta": 1, **rows}


def test_views_that_are_published_together_each_get_their_own(stream):
    lease = take_lease(stream)
    names = ["a", "b"]
    views = [View(segment=str(number)) for number in range(4)]
    for turn in (1, 2):
        snapshots = [
            snapshot({f"{turn}-{number}": b"1"}, ItemCounts(names, np.array([number, turn])), view)
            for number, view in enumerate(views)
        ]
        stream.store.delete(stream.keys.view("items", views[1]))
        stream.publish("rules", snapshots, lease)
    for number, view in enumerate(views):
        assert stream.store.get_all(stream.keys.view("rules", view)) == {f"2-{number}": b"1"}
        counts = dict(stream.store.top_scores(stream.keys.view("items", view), None))
        assert counts == {"b": 2} | ({"a": number} if number else {})


def test_the_directory_lists_each_snapshot_in_the_stored_format(stream):
    lease = take_lease(stream)
    partners = snapshot({"meta": b"1"}, {})
    rules = snapshot({"meta": b"1"}, {"a": 1}, View("1d", "UK"))
    rules.meta["rules"] = 4
    stream.publish("partners", [partners], lease)
    stream.publish("rules", [rules], lease)

    partners_key = stream.keys.view("partners", View())
    rules_key = stream.keys.view("rules", rules.view)
    items_key = stream.keys.view("items", rules.view)
    entries = {key: entry.decode() for key, entry in stream.store.get_all(stream.keys.views).items()}
    assert entries == {
        partners_key: f'{{"id":"{partners.meta["id"]}","kind":"partners","keys":["{partners_key}"],'
        '"facts":{"window":"30d","segment":null,"baskets":9,"rules":null}}',
        rules_key: f'{{"id":"{rules.meta["id"]}","kind":"rules","keys":["{rules_key}","{items_key}"],'
        '"facts":{"window":"1d","segment":"UK","baskets":9,"rules":4}}',
    }


def test_a_reader_never_sees_two_snapshots_at_once(stream):
    lease = take_lease(stream)
    key = stream.keys.view("rules", View())
    names = [f"f{n}" for n in range(1_100)]

    def publish(numbers):
        for number in numbers:
            stream.publish("rules", [snapshot(dict.fromkeys(names, b"%d" % number), {"a": 1})], lease)

    publish([0])
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(publish, range(1, 20))
        while not job.done():
            assert len(set(stream.store.get(key, names))) == 1
        job.result()
    assert set(stream.store.get(key, names)) == {b"19"}


def test_a_commit_happens_once(stream):
    partition = filled_partition(stream)
    assert not partition.commit(cursor_at(5), cursor_at(7), {ChunkName(5, 7, 2, 0, 0): b"a zombie's"})
    partition.create(cursor_at(0))  # a second worker's first start
    assert partition.state() == (cursor_at(9), Retention(0), [FIRST, SECOND])
    assert partition.read([SECOND, ChunkName(5, 7, 2, 0, 0)]) == [b"second", None]


def test_a_rewrite_needs_its_chunks_and_the_retention_that_it_saw(stream):
    partition = filled_partition(stream)
    both = ChunkName(0, 9, 9, -30, 40)
    assert partition.rewrite(Retention(0), Retention(0, 99))
    assert not partition.rewrite(Retention(0), Retention(5), [FIRST])
    assert partition.rewrite(Retention(0, 99), Retention(0, 99), [FIRST, SECOND], {both: b"both"})
    assert not partition.rewrite(Retention(0, 99), Retention(5, 99), [FIRST])
    assert partition.state() == (cursor_at(9), Retention(0, 99), [both])


@pytest.mark.parametrize(
    "damage, message",
    [
        (CompareAndSet(drop=[FIRST.field]), "offsets 0 to 5 is missing"),
        (CompareAndSet(drop=[SECOND.field]), "offsets 5 to 9 is missing"),
        (CompareAndSet(put={ChunkName(5, 7, 2, 0, 0).field: b""}), "offsets 5 to 7 are stored twice"),
        (CompareAndSet(put={"chunk:x": b""}), "name of a chunk is damaged"),
        (CompareAndSet(put={"cursor": b"{"}), "cursor is damaged"),
        (CompareAndSet(drop=["keeping"]), "keeping is damaged"),
        (CompareAndSet(drop=["cursor", "keeping", FIRST.field, SECOND.field]), "lost this partition"),
    ],
)
def test_damage_is_never_taken_for_a_first_start(stream, damage, message):
    partition = filled_partition(stream)
    stream.store.compare_and_set(stream.keys.partition(partition.generation, "p"), damage)
    with pytest.raises(DamageError, match=f"{message}.*streamfim reset"):
        partition.state()


def test_of_two_workers_that_each_find_a_file_new_only_one_lists_it(stream):
    def labels():
        return [origin.label for origin in stream.open().partitions.values()]

    first = FileList(stream, stream.open())
    second = FileList(stream, stream.open())
    listed = first.add(Origin("a"), cursor_at(1), {}, [])
    with pytest.raises(FencedError):
        second.add(Origin("b"), cursor_at(1), {}, [])
    assert labels() == ["a"]
    assert [partition.origin for partition in second.read_additions()] == [listed.origin]
    second.add(Origin("b"), cursor_at(1), {}, [])
    assert labels() == ["a", "b"]

    replacing = second.add(Origin("c"), cursor_at(1), {}, [listed.name])
    assert (labels(), first.read_additions()) == (["b", "c"], None)
    assert read_cursors([replacing, replacing]) == [cursor_at(1)] * 2
    assert stream.store.get_all(stream.keys.partition(listed.generation, listed.name)) == {}


def test_reset_deletes_everything_however_damaged_and_revokes_every_writer(stream):
    partition = filled_partition(stream)
    lease = take_lease(stream)
    keys = stream.keys
    store = stream.store
    view = View(None, "UK")
    for kind in ("rules", "partners"):
        stream.publish(kind, [snapshot({"meta": b"1"}, {"a": 1} if kind == "rules" else {}, view)], lease)
    stream.write_heartbeats({"w": Heartbeat("host", [], 0, 0, 0, {}, [])})
    store.compare_and_set(keys.views, CompareAndSet(put={keys.view("rules", view): b"damaged"}))
    store.compare_and_set(keys.manifest, CompareAndSet(put={"version": b"99"}))
    with pytest.raises(NewerFormatError, match="version 99; upgrade"):
        stream.open()
    stream.reset()

    late = Partition(stream, partition.generation, "late", Origin("late"))
    assert not partition.commit(cursor_at(9), cursor_at(10))
    for write in (
        partition.cursor,
        lambda: late.create(cursor_at(0)),
        lambda: stream.write_report(Report(1, {}, []), lease),
    ):
        with pytest.raises(FencedError):
            write()
    records = [keys.manifest, keys.views, keys.workers, keys.miner, keys.view("rules", view)]
    records += [keys.view("partners", view), *(keys.partition(partition.generation, name) for name in ("p", "late"))]
    assert not any(map(store.get_all, records))
    assert store.top_scores(keys.view("items", view), None) == []
    assert stream.open().generation != partition.generation


def test_a_reset_that_was_cut_short_holds_workers_back_until_it_is_repeated(stream, monkeypatch):
    partition = filled_partition(stream)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(stream.store, "delete", lambda key: 1 / 0)
        stream.reset()
    with pytest.raises(UnavailableError, match="reset again"):
        stream.open()
    stream.reset()
    assert stream.store.get_all(stream.keys.partition(partition.generation, "p")) == {}
    assert stream.open().partitions == {}
