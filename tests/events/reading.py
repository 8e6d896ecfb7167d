"""Helpers that read an input to its end, and give the result in a form that is easy to compare."""

import io
import json
from collections import Counter
from pathlib import Path

import numpy as np

from streamfim.config.fields import Fields
from streamfim.config.options import build as build_settings
from streamfim.core.events import NO_TIME, Records
from streamfim.core.times import format_instant
from streamfim.core.versions import NO_VERSION, version_number
from streamfim.events.files import open_input
from streamfim_plugins import json_decoder


class Outcome:
    """Some batches as plain lists with an entry for each event, and the reasons of the other records by offset."""

    def __init__(self, batches):
        self.batches = list(batches)
        self.items = []
        self.offsets = []
        self.ids = []
        self.segments = []
        self.cancels = []
        self.versions = []
        self.lines = []
        self.milliseconds = []
        self.rejected = {}
        self.skipped = {}
        self.left_out = Counter()
        for batch in self.batches:
            events = batch.events
            self.items += [sorted({events.names[item] for item in row}) for row in events.rows.lists()]
            self.offsets += events.offsets.tolist()
            self.ids += events.ids
            self.segments += events.segments
            self.cancels += events.cancels.tolist()
            versions = [NO_VERSION] * len(events) if events.versions is None else events.versions.tolist()
            self.versions += [None if version == NO_VERSION else version_number(version) for version in versions]
            self.lines += events.lines or [""] * len(events)
            self.milliseconds += events.times.tolist()
            self.rejected.update(batch.rejected)
            self.skipped.update(batch.skipped)
            self.left_out += batch.left_out()

    @property
    def times(self):
        return [None if time == NO_TIME else format_instant(time) for time in self.milliseconds]

    @property
    def baskets(self):
        """The items of the events, with those of one id joined."""
        groups = {}
        for id, offset, items in zip(self.ids, self.offsets, self.items, strict=True):
            groups.setdefault(id or offset, set()).update(items)
        return list(map(sorted, groups.values()))


def fields(**settings):
    return build_settings(Fields, settings)


def read(source, name="orders.csv", byte_limit=None, build=json_decoder.build, **settings):
    """Read a path, a stream, or a file's text or bytes."""
    if isinstance(source, str):
        source = source.encode()
    if isinstance(source, bytes):
        source = io.BytesIO(source)
    if isinstance(source, Path):
        name = source.name
    with open_input(source, fields(**settings), build, name=name, byte_limit=byte_limit) as opened:
        outcome = Outcome(opened.batches())
        outcome.description = opened.description
        outcome.progress = opened.progress()
        outcome.last_row_open = opened.last_row_open
    return outcome


def decode(records, build=json_decoder.build, record_time=NO_TIME, **settings):
    """Decode records, each of which is a payload, None, or an object to write as JSON. Offsets count from 0."""
    payloads = list(map(_payload, records))
    size = len(payloads)
    decode_records = build(fields(**settings))
    batch = decode_records(Records(payloads, np.arange(size), np.full(size, record_time), size))
    return Outcome([batch])


def _payload(record):
    if record is None or isinstance(record, bytes):
        return record
    return json.dumps(record).encode()
