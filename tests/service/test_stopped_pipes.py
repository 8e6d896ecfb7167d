"""A worker that is stopped stores all that was written to its pipe, or says what it could not."""

import os
import threading

import pytest

from streamfim.core.errors import StreamfimError, UnavailableError
from streamfim.core.outages import DecoderUnavailableError
from streamfim.events.documents.reader import DocumentReader
from streamfim.ingest.pipe_ingester import PipeIngester
from streamfim.ingest.writer import Writer
from tests.service.running import jsonl, running, sales, to_end

pytestmark = pytest.mark.slow


@pytest.fixture
def db(tmp_path):
    return tmp_path / "store.db"


@pytest.fixture
def pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with (tmp_path / "pipe").open("r+b", buffering=0) as end:
        yield end


def until_stored(worker):
    worker.until(lambda: worker.client.status()["events"]["accepted"])


@pytest.mark.parametrize("last_row", [b"", b"tea,mu"])
def test_rows_that_wait_in_the_pipe_are_stored_but_not_half_a_row(db, pipe, monkeypatch, caplog, last_row):
    is_queued = threading.Event()
    put = PipeIngester._put

    def put_and_fall_behind(ingester, batch):
        put(ingester, batch)
        is_queued.set()
        ingester._context.stopping.wait()

    monkeypatch.setattr(PipeIngester, "_put", put_and_fall_behind)
    with running(db, pipe.name, role="ingest", layout="baskets", header="no") as worker:
        pipe.write(b"jam,bread\n")
        worker.until(is_queued.is_set)
        pipe.write(b"tea,mug\n" * 1_000 + last_row)
    assert worker.failure() is None
    assert to_end(db).item_counts() == {"tea": 1_000, "mug": 1_000, "jam": 1, "bread": 1}
    assert ("row 1002 is not stored" in caplog.text) == bool(last_row)


@pytest.mark.parametrize("is_back", [True, False])
def test_a_stop_during_an_outage_stores_the_rows_or_names_them(db, pipe, monkeypatch, is_back):
    commit = Writer.commit
    has_failed = threading.Event()

    def failing_commit(writer, *arguments):
        if is_back and writer._context.stopping.is_set():
            return commit(writer, *arguments)
        has_failed.set()
        raise UnavailableError("the store is away")

    with running(db, pipe.name, role="ingest") as worker:
        pipe.write(jsonl(sales("a")).encode())
        until_stored(worker)
        monkeypatch.setattr(Writer, "commit", failing_commit)
        pipe.write(jsonl(sales("b")).encode())
        worker.until(has_failed.is_set)
    if is_back:
        assert to_end(db).item_counts() == {"a": 1, "b": 1}
    else:
        assert isinstance(worker.failure(), StreamfimError)
        assert "from row 2 on" in str(worker.failure())


def test_a_pipe_that_never_had_a_writer_does_not_hold_up_the_stop(db, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with running(db, tmp_path / "pipe", role="ingest") as worker:
        worker.until(lambda: worker.client.status()["partitions"])
    assert worker.failure() is None


def test_a_stop_during_a_decoders_outage_names_the_rows(db, pipe, monkeypatch):
    has_failed = threading.Event()

    def failing_decode(*_):
        has_failed.set()
        raise DecoderUnavailableError("the registry is away")

    monkeypatch.setattr(DocumentReader, "read", failing_decode)
    with running(db, pipe.name, role="ingest") as worker:
        pipe.write(jsonl(sales("a")).encode())
        worker.until(has_failed.is_set)
    assert "the decoder could not take the rows" in str(worker.failure())
