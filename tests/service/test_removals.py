"""Which holes in a compacted partition are a loss."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from streamfim.config.fields import Fields
from streamfim.core.events import Records
from streamfim.ingest.kafka.removals import Survivors, removal_after
from streamfim.kafka.holes import end_of_last_hole
from streamfim.plugins.registry import load_registry

SENT = 1_700_000_000_000
NOW = SENT + 10**9
VERSIONS = Fields(version_field="v")
LINES = Fields(version_field="v", line_field="line")
DEBEZIUM = Fields(preset="debezium")
ORDER = {"id": "1001", "items": ["tea"], "v": 2}
LINE = ORDER | {"line": 7}
ROW = {"id": 7, "order_id": 1001, "sku": "tea", "quantity": 1, "created_at": SENT * 1000}
CHANGE = {"op": "c", "source": {"connector": "postgresql", "lsn": 5, "ts_ms": SENT}, "before": None, "after": ROW}


def message(offset, key=b"", event=None):
    return SimpleNamespace(offset=offset, key=key, value=event and json.dumps(event).encode())


def read(known, fields, *messages, hole_end=None, partition_end=10):
    offsets = np.array([each.offset for each in messages])
    payloads = [each.value for each in messages]
    records = Records(
        payloads, offsets, SENT + offsets, offsets[-1] + 1, read_keys=lambda: (each.key for each in messages)
    )
    batch = load_registry([]).decoders["json"].build(fields)(records)
    return removal_after(known, Survivors(batch, lambda: records, hole_end, partition_end), fields, NOW)


@pytest.mark.parametrize(
    "offsets, withheld, hole_end",
    [
        ([3, 4, 5, 6], [], None),
        ([3, 6], [range(4, 6)], None),
        ([5], [range(5), range(2, 5), range(6, 9), range(20, 21)], None),
        ([4, 5, 6], [range(1)], 4),
        ([3, 5], [range(6, 7)], 5),
        ([4, 5], [range(20, 21)], 7),
        ([], [], 7),
    ],
)
def test_a_hole_is_what_no_transaction_explains(offsets, withheld, hole_end):
    assert end_of_last_hole(range(3, 7), offsets, withheld) == hole_end


@pytest.mark.parametrize(
    "fields, key, event",
    [
        (VERSIONS, b"1001", ORDER),
        (VERSIONS, b'{"order_id":1001}', ORDER),
        (VERSIONS, b"1001", None),
        (LINES, b"1001/7", LINE),
        (DEBEZIUM, b'{"id":7}', CHANGE),
    ],
)
def test_a_version_of_what_its_key_names_loses_nothing(fields, key, event):
    assert read(None, fields, message(9, key, event), hole_end=9) is None


@pytest.mark.parametrize(
    "fields, key, event",
    [
        (Fields(), b"1001", ORDER),
        (Fields(), b"1001", None),
        (VERSIONS, b"customer-100", ORDER),
        (VERSIONS, None, ORDER),
        (Fields(version_field="v", where=(("state", "placed"),)), b"1001", ORDER | {"state": "shipped"}),
        (LINES, b"1001", LINE),
        (LINES, b"7", LINE),
        (DEBEZIUM, b'{"order_id":1001}', CHANGE),
    ],
)
def test_any_other_record_may_have_replaced_a_needed_one(fields, key, event):
    assert read(None, fields, message(9, key, event), hole_end=9).lost_until is not None


def test_records_are_judged_up_to_the_end_that_the_partition_had():
    suspected = read(None, VERSIONS, message(2, b"1001", ORDER), hole_end=2)
    assert suspected.lost_until is None
    assert read(suspected, VERSIONS, message(9, b"other", ORDER)).lost_until == SENT + 2
    assert read(suspected, VERSIONS, message(9, b"1001", ORDER)) is None


def test_a_loss_is_dated_by_the_next_event_and_a_harmless_hole_leaves_its_date():
    undated = read(None, Fields(), message(9), hole_end=9)
    assert undated.lost_until == NOW
    dated = read(undated, Fields(), message(10, b"1001", ORDER))
    assert dated.lost_until == SENT + 10
    assert read(dated, VERSIONS, message(19, b"1001", ORDER), hole_end=19, partition_end=20).lost_until == SENT + 10


def test_a_cancel_that_was_sent_long_after_the_orders_does_not_date_a_loss():
    ordered = SENT - 10**10
    cancel = message(9, b"1000", {"id": "1000", "cancel": True})
    purchase = message(10, b"1001", ORDER | {"time": ordered})
    assert read(None, Fields(), cancel, purchase, hole_end=9).lost_until == ordered
