"""Followed files that grow, are rewritten in place, or are rotated while workers read them."""

import gzip
import io
import logging
import shutil
import time
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamfim.core.errors import InputError
from streamfim.store.protocol import CompareAndSet
from tests.service.exports import holds, mended, order_lines, random_baskets, with_ids, without_ids
from tests.service.running import SkippingClock, append, jsonl, running, sales, stored_partitions, to_end, written

pytestmark = pytest.mark.slow
OLD = random_baskets(600, seed=1)


@pytest.fixture
def db(tmp_path):
    return tmp_path / "store.db"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs/orders.jsonl"


class HurriedClock(SkippingClock):
    """Durations pass five times as fast, so that a pause of 0.6 seconds is one of 3."""

    def monotonic(self):
        return 5 * super().monotonic()


def following(store, *sources, **settings):
    return running(store, *sources, time_source=HurriedClock(), **settings)


def write_slowly(path, content, mode="wb", pause_s=0.25, parts=5):
    step = len(content) // parts + 1
    with path.open(mode, buffering=0) as file:
        for start in range(0, len(content), step):
            file.write(content[start : start + step])
            time.sleep(pause_s)
        file.truncate()


def until_lasting(worker, baskets):
    """Wait for these baskets, and see that they stay once every file has settled."""
    worker.until(lambda: holds(worker.client, baskets))
    time.sleep(1)
    worker.until_checked()
    assert holds(worker.client, baskets)


@pytest.mark.parametrize("pause_s", [0.25, 0.9])
@pytest.mark.parametrize("mode", ["wb", "r+b"])
def test_an_export_with_ids_that_is_rewritten_in_place(db, tmp_path, mode, pause_s):
    path = tmp_path / "orders.csv"
    path.write_text(order_lines(OLD))
    new = [*mended(OLD, 3), ["late"]]
    with following(db, path) as worker:
        worker.until(lambda: holds(worker.client, OLD))
        write_slowly(path, order_lines(new).encode(), mode, pause_s)
        until_lasting(worker, new)


@pytest.mark.parametrize(
    "new, mode, flags, expected",
    [
        (OLD + OLD[:50], "wb", {}, OLD + OLD[:50]),
        (OLD + OLD[:50], "wb", {"append": True}, OLD + OLD[:50]),
        (mended(OLD, 300), "wb", {"replace": True}, mended(OLD, 300)),
        (mended(OLD, 300), "wb", {"append": True}, OLD + mended(OLD, 300)),
        (random_baskets(500, seed=2), "r+b", {}, OLD + random_baskets(500, seed=2)),
    ],
    ids=["longer", "longer with --append", "--replace", "--append", "a new day without truncating"],
)
def test_an_export_without_ids_that_is_rewritten_in_place(db, path, new, mode, flags, expected):
    with following(db, written(path, without_ids(OLD)), **flags) as worker:
        worker.until(lambda: holds(worker.client, OLD))
        write_slowly(path, jsonl(without_ids(new)).encode(), mode, pause_s=0.9)
        until_lasting(worker, expected)


def test_a_slow_export_that_begins_with_new_rows_and_then_repeats_the_old_still_asks(db, path):
    old = random_baskets(600, seed=1, items=500)
    with following(db, written(path, without_ids(old))) as worker:
        worker.until(lambda: holds(worker.client, old))
        written(path, sales("new"))
        worker.until(lambda: holds(worker.client, [*old, ["new"]]))
        append(path, jsonl(without_ids(old)))
        assert "--replace" in str(worker.failure())
    assert holds(to_end(db, path, replace=True), [["new"], *old])


def packed(baskets, suffix):
    orders = [f"o{order}" for order, basket in enumerate(baskets) for _ in basket]
    items = [item for basket in baskets for item in basket]
    content = io.BytesIO()
    if suffix == "parquet":
        pq.write_table(pa.table({"order": orders, "item": items}), content)
    elif suffix == "xlsx":
        workbook = openpyxl.Workbook()
        for row in [("order", "item"), *zip(orders, items, strict=True)]:
            workbook.active.append(row)
        workbook.save(content)
    else:
        content.write(gzip.compress(order_lines(baskets).encode()))
    return content.getvalue()


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "csv.gz"])
def test_a_file_that_is_unreadable_while_it_is_written(db, tmp_path, suffix):
    path = tmp_path / f"orders.{suffix}"
    path.touch()
    with following(db, path) as worker:
        worker.until_checked()
        for baskets in (OLD, mended(OLD, 3)):
            write_slowly(path, packed(baskets, suffix), pause_s=0.9, parts=3)
            worker.until(lambda baskets=baskets: holds(worker.client, baskets))


def test_a_large_file_that_is_mended_in_its_middle_as_it_grows(db, tmp_path):
    baskets = random_baskets(12_000, seed=1)
    path = tmp_path / "orders.csv"
    path.write_text(order_lines([*baskets[:6_000], ["mendde"], *baskets[6_001:]]))
    new = [*mended(baskets, 6_000), ["late"]]
    with following(db, path) as worker:
        worker.until(lambda: "mendde" in worker.client.item_counts())
        write_slowly(path, order_lines(new).encode(), "r+b", parts=1)
        until_lasting(worker, new)


def rotate(path, how):
    """Rotate a log as logrotate does, and return the file that its writer goes on with for a moment."""
    for number in range(8, 0, -1):
        for suffix in ("", ".gz"):
            older = Path(f"{path}.{number}{suffix}")
            if older.exists():
                older.rename(f"{path}.{number + 1}{suffix}")
    rotated = Path(f"{path}.1")
    if how == "copytruncate":
        shutil.copy(path, rotated)
        path.write_text("")
        return path
    path.rename(rotated)
    path.touch()
    if how == "compress":
        Path(f"{rotated}.gz").write_bytes(gzip.compress(rotated.read_bytes()))
        rotated.unlink()
        return path
    return rotated


@pytest.mark.parametrize("source", ["file", "folder"])
@pytest.mark.parametrize("how", ["rename", "copytruncate", "compress"])
@pytest.mark.parametrize("store, rows", [("sqlite", 3), ("redis", 200)], indirect=["store"])
def test_two_workers_lose_no_row_of_a_rotated_log_and_count_none_twice(store, path, how, source, rows):
    baskets = []

    def log(file):
        new = random_baskets(rows, seed=len(baskets), items=1_000)
        baskets.extend(new)
        append(file, jsonl(without_ids(new)))

    log(path)
    followed = path if source == "file" else path.parent
    with following(store, followed) as worker, following(store, followed):
        for _ in range(3):
            worker.until(lambda: holds(worker.client, baskets))
            log(path)
            lingering = rotate(path, how)
            log(path)
            time.sleep(0.3)
            log(lingering)
        until_lasting(worker, baskets)
    assert holds(to_end(store, followed), baskets)


def test_a_log_that_is_rotated_faster_than_it_settles_and_into_another_folder(db, path, tmp_path):
    baskets = random_baskets(500, seed=1)
    with running(db, written(path, without_ids(baskets[:100]))) as worker:
        worker.until(lambda: holds(worker.client, baskets[:100]))
        for start in range(100, 500, 100):
            append(path, jsonl(without_ids(baskets[start : start + 50])))
            path.rename(tmp_path / f"archived-{start}")
            written(path, without_ids(baskets[start + 50 : start + 100]))
            time.sleep(0.8)
        worker.until(lambda: holds(worker.client, baskets))


@pytest.mark.parametrize("how", ["rename", "copytruncate"])
def test_a_rotation_while_no_worker_runs_keeps_the_last_rows_and_an_order_that_spans_it(store, path, how):
    to_end(store, written(path, with_ids([["tea"]])))
    append(path, jsonl(with_ids([["jam"]], first=1)))
    rotate(path, how)
    written(path, with_ids([["rolls"], ["milk"]], first=1))
    assert holds(to_end(store, path), [["tea"], ["jam", "rolls"], ["milk"]])


def test_a_copy_that_lacks_the_last_rows_of_its_log_adds_nothing(db, path):
    to_end(db, written(path, without_ids(OLD)))
    written(Path(f"{path}.1"), without_ids(OLD[:-5]))
    written(path, sales("new"))
    assert holds(to_end(db, path.parent), [*OLD, ["new"]])


def test_an_export_whose_predecessor_is_kept_as_a_backup_is_no_log(db, path):
    to_end(db, written(path, with_ids(OLD)))
    rotate(path, "rename")
    assert holds(to_end(db, written(path, with_ids(mended(OLD, 3)))), mended(OLD, 3))

    other = written(path.with_name("till.jsonl"), without_ids(random_baskets(100, seed=1, items=500)))
    to_end(db, other)
    rotate(other, "rename")
    with pytest.raises(InputError, match="--replace"):
        to_end(db, written(other, without_ids(mended(random_baskets(100, seed=1, items=500), 3))))


def bytes_read_by_this_process():
    return int(Path("/proc/self/io").read_text().split()[1])


@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="needs Linux's count of the bytes read")
def test_a_growing_file_costs_only_its_new_bytes(redis_server, path):
    events = sales("a", 2_000, padding="x" * 10_000)
    with running(redis_server.url, written(path, events), role="ingest") as worker:
        worker.until(lambda: worker.client.status()["events"]["accepted"] == 2_000)
        worker.until(lambda: stored_partitions(redis_server.url)[0].cursor().resume)
        before = bytes_read_by_this_process()
        for accepted in range(2_001, 2_006):
            append(path, jsonl(sales("b")))
            worker.until(lambda accepted=accepted: worker.client.status()["events"]["accepted"] == accepted)
        assert bytes_read_by_this_process() - before < path.stat().st_size / 10
    assert to_end(redis_server.url, path).item_counts() == {"a": 2_000, "b": 5}


def test_a_resume_point_beyond_the_position_is_ignored(db, path):
    to_end(db, written(path, sales("a") + sales("b", 900, at="x" * 300, time="never")), role="ingest")
    (partition,) = stored_partitions(db)
    assert partition.cursor().resume.offset == 902
    assert to_end(db, path, retry_rejected=True, time_field="none").item_counts() == {"a": 1, "b": 900}


def test_a_half_written_row_does_not_make_the_miner_start_again_but_a_rewind_does(store, tmp_path, caplog):
    caplog.set_level(logging.INFO, "streamfim")
    path = tmp_path / "orders.csv"
    path.write_text("order,item\n1,tea\n1,milk\n2,butter")
    with running(store, path) as worker:
        worker.until_counts({"tea": 1, "milk": 1, "butter": 1})
        (partition,) = stored_partitions(store)
        key = partition.stream.keys.partition(partition.generation, partition.name)
        earlier = partition.stream.store.get_all(key)
        append(path, "milk\n2,ja")
        worker.until_counts({"tea": 1, "milk": 1, "buttermilk": 1, "ja": 1})
        append(path, "m\n")
        worker.until_counts({"tea": 1, "milk": 1, "buttermilk": 1, "jam": 1})
        assert "gone back" not in caplog.text

        path.unlink()
        later = partition.stream.store.get_all(key)
        partition.stream.store.compare_and_set(key, CompareAndSet(put=earlier, drop=list(later)))
        worker.until(lambda: "gone back" in caplog.text)
