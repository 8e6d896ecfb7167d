"""A file that is loaded again with other content: what is replaced, what stays, and when the worker must ask."""

import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest

import streamfim
from streamfim.core.errors import InputError
from streamfim.store import open_store
from streamfim.store.protocol import CompareAndSet
from streamfim.store.redis.store import RedisStore
from streamfim.store.sqlite import SqliteStore
from tests.service.exports import holds, mended, order_lines, random_baskets, with_ids, without_ids
from tests.service.running import append, jsonl, new_worker, running, stored_partitions, stream_of, to_end, written
from tests.store.specimen import IN_FILE, SETTINGS

pytestmark = pytest.mark.slow
ASKS = r"orders\.jsonl: it has changed.*--replace.*--append"


@pytest.fixture
def db(tmp_path):
    return tmp_path / "store.db"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "orders.jsonl"


def saved(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def test_newer_content_replaces_the_orders_that_it_holds_and_going_back_works(store, tmp_path):
    path = tmp_path / "orders.csv"
    first = "order,item,quantity\n1,tea,1\n1,jma,1\n2,milk,1\n3,rolls,1\n"
    second = "order,item,quantity\n1,tea,1\n1,jam,1\n2,milk,0\n4,eggs,1\n"
    assert holds(to_end(store, saved(path, first)), [["tea", "jma"], ["milk"], ["rolls"]])
    for _ in range(2):
        assert holds(to_end(store, saved(path, second)), [["tea", "jam"], ["rolls"], ["eggs"]])
        assert holds(to_end(store, saved(path, first)), [["tea", "jma"], ["milk"], ["rolls"], ["eggs"]])
    assert len(stored_partitions(store)) == 2


def test_going_back_to_before_a_file_grew_takes_back_the_lines_of_its_orders(db, tmp_path):
    path = saved(tmp_path / "orders.csv", order_lines([["tea"], ["jam"]]))
    to_end(db, path)
    append(path, "o1,wrong\no2,eggs\n")
    to_end(db, path)
    assert holds(to_end(db, saved(path, order_lines([["tea"], ["jam"]]))), [["tea"], ["jam"], ["eggs"]])


def test_a_mended_copy_that_was_loaded_first_still_replaces_when_it_takes_the_name(db, path, tmp_path):
    to_end(db, written(path, with_ids([["tae"], ["jam"]])))
    to_end(db, written(tmp_path / "fixed.jsonl", with_ids([["tea"], ["jam"]])))
    assert holds(to_end(db, (tmp_path / "fixed.jsonl").replace(path)), [["tea"], ["jam"]])


def test_a_name_is_known_from_another_working_directory(db, tmp_path, monkeypatch):
    path = saved(tmp_path / "exports/orders.csv", order_lines([["tae"]]))
    monkeypatch.chdir(tmp_path)
    to_end(db, "exports/orders.csv")
    monkeypatch.chdir(path.parent)
    saved(path, order_lines([["tea"]]))
    assert holds(to_end(db, "orders.csv"), [["tea"]])


@pytest.mark.parametrize("is_relative", [True, False])
def test_a_name_is_known_on_another_machine_by_its_path_or_its_rows(db, tmp_path, monkeypatch, is_relative):
    baskets = random_baskets(1 if is_relative else 50, seed=1)
    for machine, content in (("first", baskets), ("second", mended(baskets, 0))):
        path = saved(tmp_path / machine / "exports/orders.csv", order_lines(content))
        monkeypatch.chdir(tmp_path / machine)
        client = to_end(db, "exports/orders.csv" if is_relative else path)
        monkeypatch.chdir(tmp_path)
        shutil.rmtree(tmp_path / machine)
    assert holds(client, mended(baskets, 0))


@pytest.mark.parametrize("flags", [{}, {"replace": True}])
@pytest.mark.parametrize("how", ["together", "in turn", "from their folders", "and then deleted"])
def test_two_shops_files_of_one_name_leave_each_other_alone(db, tmp_path, monkeypatch, how, flags):
    for typo in ("tae", "tea"):
        paths = [
            saved(tmp_path / "shop1/orders.csv", order_lines([[typo], ["jam"]])),
            saved(tmp_path / "shop2/orders.csv", order_lines([["milk"], ["rolls"], [typo]])),
        ]
        if how == "together":
            to_end(db, *paths, **flags)
            continue
        for path in paths:
            monkeypatch.chdir(path.parent)
            to_end(db, path.name if how == "from their folders" else path, **flags)
            if how == "and then deleted":
                path.unlink()
    assert holds(streamfim.Client(db), [["tea", "milk"], ["jam", "rolls"], ["tea"]])  # the same ids are one order


def test_a_partition_of_version_1_is_an_earlier_content_of_its_name(tmp_path):
    old_store = shutil.copy(Path(__file__).parents[1] / "store/fixtures/version-1/store.sqlite", tmp_path)
    before = to_end(old_store, **SETTINGS).item_counts()
    lines = [event for event in IN_FILE if event.get("id") == "order-251"]
    path = written(tmp_path / "orders.jsonl", [lines[0] | {"items": ["mended"]}])
    after = to_end(old_store, path, **SETTINGS).item_counts()
    old_items = {item for line in lines for item in line["items"]}
    assert after == {item: count - (item in old_items) for item, count in before.items()} | {"mended": 1}


def test_without_ids_a_mended_file_asks_and_stores_nothing(store, path):
    baskets = random_baskets(500, seed=1)
    to_end(store, written(path, without_ids(baskets)))
    written(path, without_ids(mended(baskets, 250)))
    for _ in range(2):
        with pytest.raises(InputError, match=ASKS):
            to_end(store, path)
    assert len(stored_partitions(store)) == 1
    assert holds(to_end(store, path, append=True), baskets + mended(baskets, 250))
    assert holds(to_end(store, path), baskets + mended(baskets, 250))
    assert holds(to_end(store, path, replace=True), mended(baskets, 250))
    assert holds(to_end(store, written(path, without_ids(baskets)), replace=True), baskets)


def cafe_day(size, seed, coffees=20):
    """Return the baskets of a shop with four items, which sells little but coffee."""
    rng = random.Random(seed)
    weights = [coffees, 2, 3, 1]
    sizes = rng.choices([1, 2], [3, 1], k=size)
    return [sorted(set(rng.choices(["coffee", "tea", "bun", "cake"], weights, k=items))) for items in sizes]


def renamed(baskets, old, new):
    return [[new if item == old else item for item in basket] for basket in baskets]


CAFE = cafe_day(500, seed=0)
BASKETS = random_baskets(400, seed=2, items=200)
CHANGES = {
    "its first row mended": (BASKETS, mended(BASKETS, 0)),
    "sorted anew": (BASKETS, random.Random(0).sample(BASKETS, len(BASKETS))),
    "a common item renamed": (BASKETS, [[item.replace("item19", "new") for item in basket] for basket in BASKETS]),
    "cut short": (BASKETS, BASKETS[:200]),
    "a sliding period": (BASKETS[:300], BASKETS[150:]),
    "three rows": ([["tea"], ["jma"], ["milk"]], [["tea"], ["jam"], ["milk"]]),
    "a cafe's row mended": (CAFE, mended(CAFE, 250)),
    "a cafe's first row removed": (CAFE, CAFE[1:]),
    "a cafe's item renamed": (CAFE, renamed(CAFE, "bun", "roll")),
    "a cafe's best seller renamed": (CAFE, renamed(CAFE, "coffee", "espresso")),
    "two of a cafe's items merged": (CAFE, renamed(CAFE, "bun", "cake")),
    "rows all alike": ([["tea"]] * 100, mended([["tea"]] * 100, 50)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_every_kind_of_correction_asks(db, path, change):
    old, new = CHANGES[change]
    to_end(db, written(path, without_ids(old)), role="ingest")
    with pytest.raises(InputError, match=ASKS):
        to_end(db, written(path, without_ids(new)), role="ingest")


@pytest.mark.parametrize("items, size", [(5, 300), (12, 1_000), (40, 30), (200, 2_000)])
def test_a_new_days_export_goes_on_unasked(db, path, items, size):
    days = [random_baskets(size, seed, items) for seed in range(4)]
    for day in [*days, days[0]]:
        to_end(db, written(path, without_ids(day)), role="ingest")
    assert holds(to_end(db), [basket for day in days for basket in day])


@pytest.mark.parametrize("coffees, size", [(1, 500), (20, 60), (20, 500), (20, 5_000), (200, 500)])
def test_a_cafes_new_day_goes_on_unasked_and_its_correction_asks(db, path, coffees, size):
    days = [cafe_day(size, seed, coffees) for seed in range(4)]
    for day in days:
        to_end(db, written(path, without_ids(day)), role="ingest")
    with pytest.raises(InputError, match=ASKS):
        to_end(db, written(path, without_ids(mended(days[-1], size // 2))), role="ingest")
    assert holds(to_end(db), [basket for day in days for basket in day])


def test_the_same_baskets_on_another_date_are_new_and_a_file_saved_again_is_not(db, path):
    for date in ("2026-03-01", "2026-03-02"):
        to_end(db, written(path, [{"items": basket, "time": date} for basket in BASKETS]))
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert holds(to_end(db, path), BASKETS * 2)


def test_replace_drops_nothing_for_a_file_that_cannot_be_read(db, path):
    to_end(db, written(path, without_ids(BASKETS)))
    with pytest.raises(InputError):
        to_end(db, written(path, [{"items": ["tea"], "time": "never"}] * 3), replace=True)
    assert holds(to_end(db), BASKETS)


def test_a_running_miner_loses_what_is_replaced_and_its_wrong_dates(store, path):
    def of_year(year):
        return [{"items": basket, "time": f"{year}-03-01"} for basket in BASKETS]

    to_end(store, written(path, of_year(2021)), role="ingest")
    with running(store) as miner:
        miner.until(lambda: holds(miner.client, BASKETS))
        to_end(store, written(path, of_year(2011)[:300]), role="ingest", replace=True)
        miner.until(lambda: holds(miner.client, BASKETS[:300]))


class CrashError(Exception):
    pass


def crashing_at(write_number, monkeypatch):
    """Make the file reader die just before its write of this number. Returns the list of its writes."""
    writes = []

    def guarded(method):
        def write(self, key, *arguments):
            if not key.endswith(":workers"):
                writes.append(key)
                if len(writes) == write_number:
                    raise CrashError
            return method(self, key, *arguments)

        return write

    for kind in (SqliteStore, RedisStore):
        for name in ("compare_and_set", "delete"):
            monkeypatch.setattr(kind, name, guarded(getattr(kind, name)))
    return writes


def test_replace_is_exact_whichever_write_it_dies_at(store, path, monkeypatch):
    old = random_baskets(50, seed=1)
    new = mended(old, 20)
    stream = stream_of(store)
    for write_number in count(1):
        stream.reset()
        to_end(store, written(path, without_ids(old)), role="ingest")
        (old_partition,) = stored_partitions(store)
        path.write_text(jsonl(without_ids(new)).rstrip())
        with monkeypatch.context() as patch:
            crashing_at(write_number, patch)
            try:
                to_end(store, path, role="ingest", replace=True)
                break
            except CrashError:
                assert len(stored_partitions(store)) == 1
        assert holds(to_end(store, path, replace=True), new)
        assert open_store(store).get_all(stream.keys.partition(old_partition.generation, old_partition.name)) == {}
        assert stream.manifest().dropped == []
    assert write_number > 6


def test_two_workers_load_each_content_once(store, path):
    baskets = random_baskets(300, seed=1)
    for position in range(4):
        baskets = mended(baskets, position)
        written(path, without_ids(baskets))
        workers = [new_worker(store, path, role="ingest", until_end=True, replace=True) for _ in range(2)]
        with ThreadPoolExecutor(2) as pool:
            for job in [pool.submit(worker.run) for worker in workers]:
                job.result()
        assert len(stored_partitions(store)) == 1
        assert holds(to_end(store), baskets)


def test_a_partition_whose_listing_was_lost_is_not_taken_for_another_file(store, path, tmp_path):
    stream = stream_of(store)
    stream.open()
    empty = stream.store.get_all(stream.keys.manifest)
    to_end(store, written(path, without_ids(BASKETS[:10])), role="ingest")
    listed = stream.store.get_all(stream.keys.manifest)
    stream.store.compare_and_set(stream.keys.manifest, CompareAndSet(put=empty, drop=list(listed)))
    other = written(tmp_path / "other.jsonl", without_ids(BASKETS[10:]))
    assert holds(to_end(store, other, path), BASKETS)


def test_versions_and_lines_on_both_sides_of_a_large_files_head_are_stored(db, path):
    events = [{"id": number, "items": ["old"], "padding": "x" * 100} for number in range(2_000)]
    edits = [{"id": number, "version": 1, "items": ["new"]} for number in range(0, 2_000, 2)]
    added_line = {"id": 0, "line": "b", "items": ["jam"]}
    client = to_end(db, written(path, [*events, *edits, added_line]), version_field="version", line_field="line")
    assert client.item_counts() == {"old": 1_000, "new": 1_000, "jam": 1}
