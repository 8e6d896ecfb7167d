"""Nothing that a third party's decoder returns reaches the kernels unchecked."""

from dataclasses import replace

import numpy as np
import pytest

from streamfim.config.fields import Fields
from streamfim.core.events import DroppedRecord, Records
from streamfim.plugins import Decoder, Rows
from streamfim.plugins.decoder_guard import guard_decoder
from streamfim.plugins.registry import Registry
from streamfim_plugins.json_decoder import build
from tests.cli.calling import call
from tests.events.reading import Outcome
from tests.plugins.test_faults import plugin

PAYLOADS = [b'{"items": ["a"]}', b'{"items": ["odd"]}', b'{"items": ["b"]}']


def decoded(spoil):
    """Decode three records with a decoder that spoils each batch that has the second."""

    def decode(records):
        batch = build(Fields())(records)
        return spoil(batch) if "odd" in batch.events.names else batch

    guarded = guard_decoder(Decoder("odd", "", lambda fields: decode)).build(Fields())
    return Outcome([guarded(Records(PAYLOADS, np.arange(3), np.zeros(3, np.int64), end=3))])


def changing(column, change):
    def spoil(batch):
        changed = change(getattr(batch.events, column))
        return replace(batch, events=replace(batch.events, **{column: changed}))

    return spoil


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (changing("rows", lambda rows: rows._replace(items=rows.items + 1)), "an item number has no name"),
        (changing("rows", lambda rows: rows._replace(items=rows.items - 1)), "an item number has no name"),
        (changing("rows", lambda rows: rows._replace(items=rows.items + np.int64(2**32))), "has no name"),
        (changing("rows", lambda rows: rows._replace(items=rows.items / 2)), "rows.items is not of the type"),
        (changing("rows", lambda rows: rows._replace(ends=rows.ends + 9)), "outside rows.items"),
        (changing("rows", lambda rows: Rows.from_lists([])), "rows.starts has the wrong length"),
        (changing("rows", lambda rows: Rows.from_lists([[0] * 100_001] * rows.size)), "more than 100,000 items"),
        (changing("names", lambda names: [" "] * len(names)), "name is blank"),
        (changing("names", lambda names: [b"odd"] * len(names)), "must be text or a number"),
        (changing("offsets", lambda offsets: offsets + 7), "offsets are not those of the records"),
        (changing("times", lambda times: times[1:]), "times has the wrong length"),
        (changing("times", lambda times: times + 0.5), "times is not of the type int64"),
        (changing("ids", lambda ids: [7] * len(ids)), "ids holds something other than text"),
        (changing("segments", lambda segments: []), "segments has the wrong length"),
        (changing("cancels", lambda cancels: cancels + 2), "cancels is not of the type bool"),
        (changing("versions", lambda _: np.zeros(9, np.int64)), "versions has the wrong length"),
        (changing("lines", lambda _: ["1"] * 9), "lines has the wrong length"),
        (changing("undated", lambda _: np.zeros((1, 1), bool)), "undated has the wrong length"),
        (lambda batch: replace(batch, end=99), "its end"),
        (lambda batch: replace(batch, skipped=[DroppedRecord(99, "")]), "a record that it was not given"),
        (lambda batch: batch.events, "no Batch"),
    ],
)
def test_a_malformed_batch_costs_only_the_record_at_fault(spoil, cause):
    outcome = decoded(spoil)
    assert (outcome.offsets, outcome.items) == ([0, 2], [["a"], ["b"]])
    assert outcome.rejected[1].startswith("the decoder odd returned a malformed batch: ")
    assert cause in outcome.rejected[1]


def test_columns_that_lose_nothing_by_it_are_converted():
    (batch,) = decoded(changing("times", lambda times: times.astype(np.int16))).batches
    assert (batch.events.times.dtype, batch.rejected) == (np.int64, [])
    (batch,) = decoded(changing("names", lambda names: ["7", " 7", 7.0])).batches
    assert (batch.events.names, batch.events.rows.lists()) == (["7"], [[0], [0], [0]])


def test_a_file_is_not_built_in_whatever_its_name():
    flag = plugin(
        "streamfim_plugins.py",
        algorithms="Algorithm.batch('own', '', lambda *_: {})",
        decoders="Decoder('own', '', lambda fields: repr)",
    )
    assert "not Itemsets" in call(f"mine book.csv {flag} --algorithm own", status=1).stderr
    assert "malformed batch" in call(f"mine - {flag} --decoder own", input="{}\n", status=2).stderr
    assert Registry().algorithms.is_built_in("eclat")
