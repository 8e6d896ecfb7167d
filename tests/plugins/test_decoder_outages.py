"""A decoder's outage costs no record, and a bad record is no outage."""

import gzip
import os
from urllib.error import HTTPError, URLError

import numpy as np
import pytest

from streamfim.core.events import Records
from streamfim.events.documents import document_decoder
from streamfim.plugins import Decoder, DecoderUnavailableError, Fields, decoder_guard
from tests.cli.calling import call
from tests.service.running import running

PLUGIN = """
from pathlib import Path
from streamfim.events.documents import document_decoder
from streamfim.plugins import Decoder, hookimpl

def parse(payload):
    if Path(__file__).with_name("down").exists():
        raise ConnectionRefusedError(111, "secret")
    return {"items": [payload.decode().strip('"')]}

@hookimpl
def streamfim_decoders():
    return [Decoder("remote", "", document_decoder(parse))]
"""


def caused_by(cause, error):
    error.__cause__ = cause
    return error


def http_error(status):
    return HTTPError("http://registry", status, "secret", {}, None)


NETWORK_ERRORS = [
    ConnectionError("secret"),
    TimeoutError(),
    http_error(503),
    http_error(401),
    caused_by(ConnectionRefusedError(), URLError("secret")),
    caused_by(OSError(113, "no route"), RuntimeError("secret")),
]


class Remote:
    """A guarded decoder that raises `error` on the payloads that start with `failing`."""

    def __init__(self, error, failing=b"bad"):
        self.error = error
        self.failing = failing
        self.calls = 0
        self._decode = decoder_guard.guard_decoder(Decoder("remote", "", document_decoder(self._parse))).build(Fields())

    def _parse(self, payload):
        self.calls += 1
        if payload.startswith(self.failing):
            raise self.error
        return {"items": [payload.decode()]}

    def rejected(self, *payloads):
        size = len(payloads)
        batch = self._decode(Records(payloads, np.arange(size), np.ones(size, np.int64), size))
        assert len(batch.events) + len(batch.rejected) + len(batch.skipped) == size
        return [record.offset for record in batch.rejected]

    def assert_waits(self, *payloads):
        with pytest.raises(DecoderUnavailableError, match="the decoder remote is unavailable") as outage:
            self.rejected(*payloads)
        assert "secret" not in str(outage.value)


@pytest.fixture
def no_patience(monkeypatch):
    monkeypatch.setattr(decoder_guard, "_PATIENCE_S", 0)


@pytest.mark.parametrize("error", [*NETWORK_ERRORS, DecoderUnavailableError("it is down")])
def test_an_outage_is_reported_at_the_first_failure_although_cached_schemas_work(error):
    remote = Remote(error)
    remote.assert_waits(b"a", b"bad", b"bad", b"b")
    assert remote.calls == 2


@pytest.mark.parametrize("error", [KeyError(), http_error(404), gzip.BadGzipFile(), FileNotFoundError(), OSError()])
def test_a_bad_record_is_rejected_at_once(error):
    remote = Remote(error)
    assert remote.rejected(b"a", b"bad", None, b"b", b"bad") == [1, 4]
    assert remote.rejected(b"bad") == [0]


def test_an_os_error_on_every_record_is_an_outage(no_patience):
    remote = Remote(PermissionError(13, "secret"))
    assert remote.rejected(b"a") == []
    remote.failing = b""
    remote.assert_waits(*[b"a"] * 4, None)


def test_a_record_that_always_looks_like_an_outage_is_rejected_in_the_end(monkeypatch):
    remote = Remote(TimeoutError())
    remote.assert_waits(b"bad")
    later = decoder_guard.monotonic() + 301
    monkeypatch.setattr(decoder_guard, "monotonic", lambda: later)
    remote.assert_waits(b"bad")  # it holds up nothing yet
    assert remote.rejected(b"bad", b"a") == [0]
    remote.assert_waits(b"bad again", b"a")


def test_a_long_outage_rejects_nothing(no_patience):
    Remote(TimeoutError()).assert_waits(b"a", *[b"bad"] * 4)
    Remote(DecoderUnavailableError()).assert_waits(b"a", b"bad")


def test_a_decoder_is_built_again_after_an_outage():
    errors = [ConnectionError(), DecoderUnavailableError("no schema yet")]

    def build(fields):
        if errors:
            raise errors.pop(0)
        return document_decoder(lambda _: {"items": ["a"]})(fields)

    decode = decoder_guard.guard_decoder(Decoder("remote", "", build)).build(Fields())
    records = Records([b"a"], np.arange(1), np.ones(1, np.int64), 1)
    with pytest.raises(DecoderUnavailableError, match="no schema yet"):
        decode(records)
    assert len(decode(records).events) == 1


@pytest.fixture
def plugin(folder):
    (folder / "down").touch()
    (folder / "remote.py").write_text(PLUGIN)
    return folder / "remote.py"


def test_mine_names_the_outage(plugin):
    error = call(f"mine - --plugin {plugin} --decoder remote", input="a\n", status=1).stderr
    assert "the decoder remote is unavailable: ConnectionRefusedError (ECONNREFUSED)" in error


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["topic", "file", "pipe"])
def test_a_worker_waits_and_loses_nothing(kind, folder, plugin, request):
    source = folder / "orders.log"
    if kind == "topic":
        broker = request.getfixturevalue("broker")
        topic = broker.create_topic()
        broker.send(topic, [b"a"] * 30, 0)
        source = broker.url(topic)
    elif kind == "file":
        source.write_text("a\n" * 30)
    else:
        os.mkfifo(source)
        pipe = os.open(source, os.O_RDWR)
        request.addfinalizer(lambda: os.close(pipe))
        os.write(pipe, b"a\n" * 30)

    with running(folder / "store.db", source, plugin=[str(plugin)], decoder="remote") as worker:
        worker.until(lambda: "the decoder remote is unavailable" in str(worker.client.status()))
        assert worker.worker.context.health.reasons_not_ready()
        assert not any(worker.client.status()["events"].values())
        (folder / "down").unlink()
        worker.until_counts({"a": 30})
        worker.until(lambda: not worker.worker.context.health.reasons_not_ready())
        assert worker.client.status()["events"] == {"accepted": 30, "skipped": 0, "rejected": 0}
