"""Many files at once: folders, patterns, and long lists of sources."""

import logging
import os
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from streamfim.core.errors import InputError
from streamfim.store.sqlite import SqliteStore
from tests.service.exports import holds, order_lines, random_baskets, without_ids
from tests.service.running import DAY, SkippingClock, new_worker, running, sales, stored_partitions, to_end, written
from tests.support.processes import run

pytestmark = pytest.mark.slow


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "exports").mkdir()
    return tmp_path / "exports"


@pytest.fixture
def db(folder):
    return folder / "store.db"


def fill(folder, count):
    """Write so many files without ids, and return all their baskets."""
    baskets = []
    for number in range(count):
        in_file = random_baskets(3 + number % 7, seed=number)
        written(folder / f"day{number}.jsonl", without_ids(in_file))
        baskets += in_file
    return baskets


def test_200_sources_take_one_thread_few_connections_and_no_restart(redis_server, folder, caplog):
    caplog.set_level(logging.INFO, "streamfim")
    baskets = fill(folder, 200)
    descriptors = len(list(Path("/dev/fd").iterdir()))
    with running(redis_server.url, *folder.iterdir()) as worker:
        worker.until(lambda: holds(worker.client, baskets))
        assert [thread.name for thread in threading.enumerate() if "reader" in thread.name] == ["reader of the files"]
        assert redis_server.client.info()["total_connections_received"] < 20
        assert len(list(Path("/dev/fd").iterdir())) < descriptors + 120
        assert len(worker.client.meta()["positions"]) == len(worker.client.status()["partitions"]) == 200
        worker.until(lambda: f"200 files: added {len(baskets):,} events." in caplog.text)
    assert "starts again" not in caplog.text


@pytest.fixture
def fields_read(monkeypatch):
    """Count the values that are read from SQLite, and the calls that read them."""
    counts = Counter()

    def counting(method):
        def read(*arguments):
            result = method(*arguments)
            if threading.current_thread().name != "status":  # which reads by the clock, however much is ingested
                counts.update(calls=1, values=len(result))
            return result

        return read

    for name in ("get_each", "get_all", "get_with_names"):
        monkeypatch.setattr(SqliteStore, name, counting(getattr(SqliteStore, name)))
    return counts


def test_two_workers_share_a_folder_at_a_cost_that_grows_with_its_files(tmp_path, fields_read):
    costs = {}
    for count in (100, 400):
        folder = tmp_path / str(count)
        folder.mkdir()
        baskets = fill(folder, count)
        fields_read.clear()
        workers = [new_worker(folder / "store.db", folder, role="ingest", until_end=True) for _ in range(2)]
        with ThreadPoolExecutor(2) as pool:
            for job in [pool.submit(worker.run) for worker in workers]:
                job.result()
        costs[count] = fields_read["values"]
        assert holds(to_end(folder / "store.db"), baskets)
    assert costs[400] < 6 * costs[100]


def test_a_refresh_and_the_status_read_unchanged_partitions_in_batches(db, folder, fields_read):
    baskets = fill(folder, 400)
    to_end(db, folder)
    with running(db, every="1s") as miner:
        miner.until_checked()
        fields_read.clear()
        last = miner.client.status()["checked"]
        assert fields_read["calls"] < 100
        stream = stored_partitions(db)[0].stream
        checked = stream.report().checked
        miner.until(lambda: stream.report().checked != checked)
        assert fields_read["calls"] < 300
        assert miner.client.status()["checked"] != last
        assert holds(miner.client, baskets)


@pytest.mark.parametrize("pattern", ["", "*", "**/*"])
def test_new_files_are_followed_and_passing_ones_are_left_alone(db, folder, pattern):
    for name in (".hidden.jsonl", "~$orders.xlsx", "orders.tmp", "orders.jsonl.part", "streamfim.toml"):
        written(folder / name, sales("no"))
    written(folder / "first.jsonl", sales("a"))
    clock = SkippingClock()
    with running(db, folder / pattern, time_source=clock) as worker:
        worker.until_counts({"a": 1})
        written(folder / "second.tmp", sales("b")).rename(folder / "second.jsonl")
        worker.until_counts({"a": 1, "b": 1})
        (folder / "first.jsonl").rename(folder / "done.jsonl")
        written(folder / "third.jsonl", sales("c"))
        worker.until_counts({"a": 1, "b": 1, "c": 1})
        assert worker.client.status()["warnings"] == []


def test_a_pattern_takes_only_what_fits_and_must_fit_something(db, folder):
    (folder / "a.csv").write_text(order_lines([["tea"], ["jam"]]))
    (folder / "notes.txt").write_text("not orders\n")
    done = run("run", "--source", "exports/*.csv", "--until-end", "--store", db, cwd=folder.parent)
    assert "exports/a.csv: added 2 events" in done.stderr
    assert "notes" not in done.stderr
    with pytest.raises(InputError, match=r"\*\.cvs: no file fits"):
        to_end(db, folder / "*.cvs")
    with pytest.raises(InputError, match="there is no folder"):
        to_end(db, folder / "absent/*.csv")
    assert to_end(db, written(folder / "b[1].jsonl", sales("b"))).item_counts()["b"] == 1


def test_a_bad_file_is_named_and_the_others_are_read(db, folder):
    baskets = fill(folder, 12)
    (folder / "day3.parquet").write_bytes(b"PAR1\x15 and no more")
    with pytest.raises(InputError, match=r"day3\.parquet: "):
        to_end(db, folder)
    assert holds(to_end(db), baskets)
    with running(db, folder) as worker:
        assert "day3.parquet: " in str(worker.failure())


def test_a_bad_file_that_comes_later_is_a_warning_until_it_goes(db, folder):
    written(folder / "first.jsonl", sales("a"))
    clock = SkippingClock()
    with running(db, folder, time_source=clock) as worker:
        worker.until_counts({"a": 1})
        (folder / "bad.parquet").write_bytes(b"PAR1\x15 and no more")
        written(folder / "second.jsonl", sales("b"))
        worker.until_counts({"a": 1, "b": 1})
        clock.skip(10)
        worker.until(lambda: any("bad.parquet: " in warning for warning in worker.client.status()["warnings"]))
        (folder / "bad.parquet").unlink()
        worker.until(lambda: not worker.client.status()["warnings"])


def test_a_file_whose_name_is_not_utf8_is_read(db, folder):
    written(folder / os.fsdecode(b"caf\xe9.jsonl"), sales("a"))
    assert to_end(db, folder).item_counts() == {"a": 1}


def test_the_events_outside_the_window_are_counted_by_the_miners_clock(db, folder, caplog):
    caplog.set_level(logging.INFO, "streamfim")
    start = 1_600_000_000
    orders = [{"id": number, "items": ["tea"], "time": start + number} for number in range(98)]
    wrong_year = {"id": "late", "items": ["jam"], "time": start + 365 * DAY}
    cancel = {"id": 0, "cancel": True}
    to_end(db, written(folder / "a.jsonl", [*orders, wrong_year, *sales("old", time=start - 90 * DAY), cancel]))
    assert "a.jsonl: 2 of its 100 events (2%) fall outside the window, which is 2020-08-14" in caplog.text
    to_end(db, written(folder / "b.jsonl", sales("old", 3, time=start - 90 * DAY)))
    assert "b.jsonl: 3 of its 3 events (100%) fall outside" in caplog.text


def test_the_status_table_of_many_files_is_short_and_shows_those_with_rejected_rows(db, folder):
    written(folder / "a-bad-row.jsonl", sales("a") + sales("a", time="never"))
    fill(folder, 259)
    to_end(db, folder, role="ingest")
    done = run("status", "--store", db)
    assert (done.stdout.count(".jsonl"), "a-bad-row" in done.stdout) == (250, True)
    assert "10 more partitions left out" in done.stderr
