"""Committing batches: what the cursor records, and when a streak of rejected events stops the worker."""

import random

import numpy as np
import pytest
from msgspec.structs import replace

from streamfim.config.options import build
from streamfim.config.settings import ServiceSettings
from streamfim.core.errors import InputError
from streamfim.core.events import Batch, DroppedRecord, Events
from streamfim.core.rows import Rows
from streamfim.formats.state import Cursor, Origin, RejectionStreak
from streamfim.ingest.writer import Writer
from streamfim.runtime.context import Context
from streamfim.runtime.metrics import Metrics
from streamfim.store.partition import Partition
from tests.service.running import stream_of


@pytest.fixture
def new_writer(tmp_path):
    stream = stream_of(tmp_path / "store.db")

    def new(name="p", **settings):
        partition = Partition(stream, stream.open().generation, name, Origin(name))
        partition.create(Cursor(0, 0, RejectionStreak(0)))
        writer = Writer(partition, Context(stream, build(ServiceSettings, settings), Metrics("default")))
        writer.resume()
        return writer

    return new


def batch_of(records, start=0):
    """Make a batch from a letter for each offset: (a)ccepted, (r)ejected, (s)kipped, or - for no record."""
    offsets = {kind: [offset for offset, letter in enumerate(records, start) if letter == kind] for kind in "ars"}
    size = len(offsets["a"])
    events = Events(
        names=["x"],
        rows=Rows.from_lists([[0]] * size),
        offsets=np.array(offsets["a"], np.int64),
        times=np.ones(size, np.int64),
        ids=[""] * size,
        segments=[""] * size,
        cancels=np.zeros(size, bool),
    )
    rejected = [DroppedRecord(offset, "bad") for offset in offsets["r"]]
    skipped = [DroppedRecord(offset, "bad") for offset in offsets["s"]]
    return Batch(events, start + len(records), rejected, skipped)


def feed(writer, records, step=10_000):
    """Commit the records from the writer's position on, and return the accepted, rejected and skipped counts."""
    while writer.cursor.position < len(records):
        start = writer.cursor.position
        assert writer.commit(batch_of(records[start : start + step], start), 0)
    return writer.cursor.accepted, writer.cursor.rejected, writer.cursor.skipped


def test_chunks_cover_every_offset_up_to_the_last_event(new_writer):
    writer = new_writer()
    assert feed(writer, "a-r" + "s--" + "-as", step=3) == (2, 1, 2)
    cursor, _, chunks = writer.partition.state()
    assert (cursor.position, [chunk[:3] for chunk in chunks]) == (9, [(0, 1, 1), (1, 8, 1)])


def test_a_zombie_commits_nothing_and_learns_where_to_go_on(new_writer):
    zombie = new_writer()
    successor = new_writer()
    feed(successor, "aaa")
    assert not zombie.commit(batch_of("ar"), 0)
    assert zombie.cursor == successor.cursor
    assert feed(zombie, "aaaa") == (4, 0, 0)
    assert not successor.is_current()


def test_only_the_last_hundred_rejections_are_kept(new_writer):
    writer = new_writer()
    assert feed(writer, "ar" * 300, step=70) == (300, 300, 0)
    assert [rejection.offset for rejection in writer.cursor.rejections] == list(range(401, 600, 2))


def test_where_a_long_streak_stops_does_not_depend_on_the_batches(new_writer):
    records = "a" + "r" * 999 + "as" + "rs" * 1_000 + "a"
    for step in (1_001, 10_000, *random.Random(0).sample(range(100, 3_000), 8)):
        writer = new_writer(str(step))
        with pytest.raises(InputError, match=r"1,000 events from offset 1002 on.*bad.*--retry-rejected.*--skip-rej"):
            feed(writer, records, step)
        assert (writer.cursor.position, writer.cursor.accepted) == (3_001, 2)


def test_a_stop_outlasts_restarts_until_a_flag_retries_or_passes_the_streak(new_writer):
    records = "aa" + "rs" * 1_200 + "a"
    for name in ("retried", "passed"):
        with pytest.raises(InputError):
            feed(new_writer(name), records)
        with pytest.raises(InputError):
            new_writer(name)
    mended = new_writer("retried", retry_rejected=True)
    assert feed(mended, records.replace("r", "a")) == (1_203, 0, 1_200)
    assert mended.cursor.rejections == []
    new_writer("passed", skip_rejected=True)
    assert feed(new_writer("passed"), records) == (3, 1_200, 1_200)  # the flag is needed only once
    with pytest.raises(InputError):
        feed(new_writer("passed"), records + "r" * 1_000)


def test_a_partition_with_nothing_accepted_stops_early_and_is_always_read_again(new_writer):
    assert feed(new_writer(), "r" * 19) == (0, 19, 0)
    with pytest.raises(InputError, match="all 20 events from offset 0"):
        feed(new_writer(), "r" * 20)
    assert feed(new_writer(), "a" * 20) == (20, 0, 0)


def test_a_loss_is_dated_neither_by_a_cancel_nor_by_one_odd_purchase(new_writer):
    writer = new_writer()
    assert writer.compare_and_set(replace(writer.cursor, after_loss=True))
    cancel = batch_of("a")
    cancel.events.ids[0] = "1"
    cancel.events.cancels[0] = True
    cancel.events.times[0] = 9_000_000
    assert writer.commit(cancel, 0)
    assert writer.cursor.after_loss

    purchases = batch_of("aaaaa", start=1)
    purchases.events.times[:] = [9_000_000, 1, 5_000, 5_001, 5_002]
    assert writer.commit(purchases, 0)
    assert (writer.cursor.after_loss, writer.cursor.missing_before) == (False, 5_001)
