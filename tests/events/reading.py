"""Reading an input to its end, for comparison with what is expected."""

import io
import json
from collections import Counter
from pathlib import Path

import numpy as np

from streamfim.config.fields import Fields
from streamfim.config.options import build as build_settings
from streamfim.core.events import NO_TIME, Records
from streamfim.core.times import format_instant
from streamfim.events.files import open_input
from streamfim_plugins import json_decoder


class Outcome:
    def __init__(self, batches):
        self.batches = list(batches)
        events = [batch.events for batch in self.batches]
        self.items = [sorted({e.names[item] for item in row}) for e in events for row in e.rows.lists()]
        self.offsets = [offset for e in events for offset in e.offsets.tolist()]
        self.ids = [id for e in events for id in e.ids]
        self.segments = [segment for e in events for segment in e.segments]
        self.cancels = [cancel for e in events for cancel in e.cancels.tolist()]
        self.milliseconds = [time for e in events for time in e.times.tolist()]
        self.rejected = dict(note for batch in self.batches for note in batch.rejected)
        self.skipped = dict(note for batch in self.batches for note in batch.skipped)
        self.left_out = sum((batch.left_out() for batch in self.batches), Counter())

    @property
    def times(self):
        return [None if time == NO_TIME else format_instant(time) for time in self.milliseconds]

    @property
    def baskets(self):
        groups = {}
        for id, offset, items in zip(self.ids, self.offsets, self.items, strict=True):
            groups.setdefault(id or offset, set()).update(items)
        return list(map(sorted, groups.values()))


def fields(**settings):
    return build_settings(Fields, settings)


def read(source, name="orders.csv", byte_limit=None, build=json_decoder.build, **settings):
    """`source` is a path, a stream, or a file's text or bytes."""
    source = source.encode() if isinstance(source, str) else source
    source = io.BytesIO(source) if isinstance(source, bytes) else source
    name = source.name if isinstance(source, Path) else name
    with open_input(source, fields(**settings), build, name=name, byte_limit=byte_limit) as opened:
        outcome = Outcome(opened.batches())
        outcome.description = opened.description
        outcome.progress = opened.progress()
        outcome.last_row_open = opened.last_row_open
    return outcome


def decode(records, build=json_decoder.build, record_time=NO_TIME, **settings):
    """Each record is a payload, None, or an object to write as JSON. Offsets count from 0."""
    payloads = [r if r is None or isinstance(r, bytes) else json.dumps(r).encode() for r in records]
    size = len(payloads)
    return Outcome([build(fields(**settings))(Records(payloads, np.arange(size), np.full(size, record_time), size))])
