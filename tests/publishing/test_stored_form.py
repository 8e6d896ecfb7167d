"""The stored form of a snapshot of rules: what it holds, what other programs can rely on, and damage to it."""

import itertools
import json
import math
import random
import struct
from contextlib import closing
from dataclasses import replace
from unittest import mock

import msgspec
import numpy as np
import pytest
import zstandard

import streamfim
from streamfim.config.settings import ServiceSettings
from streamfim.core.errors import DamageError, NewerFormatError
from streamfim.core.rows import Rows
from streamfim.formats import snapshot as snapshot_format
from streamfim.formats.item_counts import NO_COUNTS
from streamfim.formats.meta import VERSION
from streamfim.formats.snapshot import View, encode_snapshot, page_count
from streamfim.formats.table import compacted, encode_table
from streamfim.miner.publishing import SnapshotPublisher
from streamfim.results.row_types import Rule
from streamfim.results.table import Table
from streamfim.runtime.context import Context
from streamfim.runtime.metrics import Metrics
from streamfim.store import open_store
from streamfim.store.protocol import CompareAndSet
from streamfim.store.stream import Stream
from tests.publishing.test_snapshots import TEXTBOOK, publish, random_events  # noqa: F401

KEY = "streamfim:{default}:rules"
NAMES = sorted(["a,b", "],[", "nul\0", "line\n", '"', "%s", "牛奶", "Infinity", "unused"])


def rule_table(size, seed=0, labelled=False):
    chance = random.Random(seed)
    used = [number for number, name in enumerate(NAMES) if name != "unused"]
    sides = {
        side: Rows.from_lists([sorted(chance.sample(used, chance.randint(1, 3))) for _ in range(size)])
        for side in ("antecedent", "consequent")
    }
    counts = ("count", "antecedent_count", "consequent_count")
    columns = {field: np.array([chance.randrange(2**32) for _ in range(size)]) for field in counts}
    columns["baskets"] = np.full(size, 2**32 - 1)
    for field in ("support", "confidence", "lift", "odd %"):
        odd = [math.nan, math.inf, -math.inf, 1e-300, -0.0, 2.0]
        columns[field] = np.array([chance.choice([*odd, chance.random()]) for _ in range(size)])
    labels = np.array([f"<{name}>" for name in NAMES], object) if labelled else None
    return Table(Rule, np.array(NAMES, object), sides, columns, labels).take(slice(None, None, -1))


def snapshot_of(rules, snapshot_id="first"):
    meta = {"version": VERSION, "id": snapshot_id, "window": "30d", "segment": None, "baskets": 9, "measures": []}
    meta |= {"rules": len(rules), "pages": {"rules": page_count(len(rules))}, "fields": {"rules": rules.fields}}
    return encode_snapshot(View(), meta | {"notes": {"rules": []}}, {"rules": rules}, NO_COUNTS, {})


def stream_with(address, snapshot):
    stream = Stream(open_store(address, create=True), "default")
    lease = stream.acquire_lease(stream.open().generation, 60_000)
    stream.publish("rules", [snapshot], lease)
    return stream, lease


def records(listing):
    return list(listing.json_records())


@pytest.mark.parametrize(("size", "labelled"), [(0, True), (1, False), (40, True), (5_001, False)])
def test_every_form_holds_the_same_rules(store, size, labelled):
    rules = rule_table(size, labelled=labelled)
    snapshot = snapshot_of(rules)
    stream, _ = stream_with(store, snapshot)
    rows = list(rules.listing().json_rows())
    assert records(streamfim.Client(store).rules()) == records(rules.listing())

    pages = [msgspec.json.encode(rows[start : start + 1_000]) for start in range(0, size, 1_000)]
    assert list(snapshot.pages()) == [("rules", number, page) for number, page in enumerate(pages)]

    by_item = {f"item:{name}": [row for row in rows if name in row.antecedent] for name in NAMES}
    stored = {field: value for field, value in stream.store.get_all(KEY).items() if field.startswith("item:")}
    assert stored == {field: msgspec.json.encode(listed) for field, listed in by_item.items() if listed}


def rows_as_documented(fields, kind):
    """Read a table with nothing but docs/formats.md."""
    stored = b"".join(fields.get(f"table:{kind}:{number}", b"") for number in range(len(fields)))
    plain = zstandard.decompress(stored)
    position = 4 + int.from_bytes(plain[:4], "little")
    header = json.loads(plain[4:position])
    assert header["names"] == sorted(header["names"])

    def column(code, length):
        nonlocal position
        planes = plain[position : position + struct.calcsize(code) * length]
        position += len(planes)
        return [struct.unpack(code, planes[place::length])[0] for place in range(length)]

    lengths = {side: column("<I", header["rows"]) for side in header["sides"]}
    columns = {field: column("<I", header["rows"]) for field in header["integers"]}
    for field in header["floats"]:
        columns[field] = [None if math.isnan(value) else value for value in column("<d", header["rows"])]
    items = iter(column("<I", sum(map(sum, lengths.values()))))
    for side in header["sides"]:
        columns[side] = [[header["names"][next(items)] for _ in range(length)] for length in lengths[side]]
    assert position == len(plain)
    return columns | header.get("texts", {})


def test_the_documented_layout_gives_what_the_client_gives(tmp_path, publish):  # noqa: F811
    address = str(tmp_path / "store.db")
    late = [{"time": max(event["time"] for event in random_events(0)), "items": ["new", "pair"]}] * 60
    client = publish(address, random_events(0) + late, window=["2d", "7d"], measures="all", **TEXTBOOK)
    fields = open_store(address).get_all(KEY)
    for kind in ("rules", "itemsets", "changes"):
        assert rows_as_documented(fields, kind) == getattr(client, kind)().columns()
    assert json.loads(open_store(address).get_all("streamfim:{default}:partners")["meta"])["version"] == 1


def test_the_same_baskets_give_the_same_bytes_in_any_order(tmp_path, publish):  # noqa: F811
    events = [{"time": 1_700_000_000, "items": event["items"]} for event in random_events(3)]
    expired = [{"time": 1_600_000_000, "items": ["zebra", "c", "aardvark"]}]
    snapshots = []
    for name, ordered in (("forwards", events), ("backwards", expired + events[::-1])):
        (tmp_path / "events.jsonl").unlink(missing_ok=True)
        publish(str(tmp_path / name), ordered, **TEXTBOOK)
        with closing(open_store(tmp_path / name)) as store:
            snapshots.append({field: value for field, value in store.get_all(KEY).items() if field != "meta"})
    assert snapshots[0] == snapshots[1]
    assert {"table:rules:0", "table:itemsets:0", "item:c"} <= snapshots[0].keys()


@pytest.mark.parametrize(("step_s", "batches"), [(0, [1, 5]), (0.06, [1, 3, 2])])
def test_segments_wait_briefly_for_each_other_and_a_whole_window_does_not(tmp_path, step_s, batches):
    stream, lease = stream_with(tmp_path / "store.db", snapshot_of(rule_table(1)))
    clock = mock.Mock(**{"monotonic.side_effect": (step_s * step for step in itertools.count())})
    sink = mock.Mock()
    context = Context(stream, ServiceSettings(), Metrics("default"), clock=clock)
    publisher = SnapshotPublisher(lease, [sink], None, context)
    views = [View(segment=segment) for segment in (None, *"abcde")]
    with mock.patch.object(stream, "publish", wraps=stream.publish) as stream_publish:
        for view in views:
            snapshot = replace(snapshot_of(rule_table(1)), view=view)
            snapshot.meta.update(itemsets=1, min_count=1, raised_from=None, incomplete=[])
            publisher.publish_rules(mock.Mock(view=view), snapshot)
            assert sink.offer.call_count == len(stream.views())  # a sink gets nothing that the store lacks
        publisher.flush()
    assert [len(call.args[1]) for call in stream_publish.call_args_list] == batches
    assert [call.args[0].view for call in sink.offer.call_args_list] == views


def test_a_swap_between_two_reads_of_parts_starts_the_reading_again(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshot_format, "PART_BYTES", 20)
    first = snapshot_of(rule_table(100))
    assert max(len(value) for field, value in first.fields.items() if field != "meta") == 20
    stream, lease = stream_with(tmp_path / "store.db", first)
    second = rule_table(100, seed=1)
    waiting = [snapshot_of(second, "second")]
    get = type(stream.store).get

    def get_and_swap(store, key, fields):
        values = get(store, key, fields)
        if len(fields) > 1 and waiting:
            stream.publish("rules", [waiting.pop()], lease)
        return values

    monkeypatch.setattr(type(stream.store), "get", get_and_swap)
    listing = streamfim.Client(tmp_path / "store.db").rules()
    assert (listing.meta["id"], records(listing)) == ("second", records(second.listing()))


def with_an_unnamed_item(_):
    rules = compacted(rule_table(100))
    return encode_table(replace(rules, items=rules.items[:-1]))


@pytest.mark.parametrize(
    "damage",
    [
        lambda stored: None,
        lambda stored: b"[]",
        lambda stored: stored[:-1],
        lambda stored: stored[:900] + bytes([stored[900] ^ 1]) + stored[901:],
        lambda stored: zstandard.compress(zstandard.decompress(stored)[:-1]),
        lambda stored: zstandard.compress(zstandard.decompress(stored) + b"\0"),
        lambda stored: zstandard.compress(zstandard.decompress(stored).replace(b'"rows":100', b'"rows":-10')),
        lambda stored: zstandard.compress(zstandard.decompress(stored).replace(b'"lift"', b'"left"')),
        lambda stored: encode_table(compacted(rule_table(99))),
        with_an_unnamed_item,
    ],
)
def test_a_damaged_table_is_refused(tmp_path, damage):
    snapshot = snapshot_of(rule_table(100))
    stream, _ = stream_with(tmp_path / "store.db", snapshot)
    field = "table:rules:0"
    damaged = damage(snapshot.fields[field])
    stream.store.compare_and_set(KEY, CompareAndSet(drop=[field], put={field: damaged} if damaged else {}))
    with pytest.raises(DamageError, match=r"the rules of the snapshot first are damaged \(.+\). Restart the worker"):
        streamfim.Client(tmp_path / "store.db").rules()


@pytest.mark.parametrize(
    ("version", "pages", "error", "message"),
    [
        (1, {}, DamageError, "a page is missing"),
        (1, {"rules:0": b"[{}]"}, DamageError, "a page is malformed"),
        (None, {}, DamageError, "the `meta` of a snapshot is damaged"),
        (VERSION + 1, {}, NewerFormatError, "upgrade streamfim"),
    ],
)
def test_a_snapshot_of_another_version_is_checked_too(tmp_path, version, pages, error, message):
    snapshot = snapshot_of(rule_table(1))
    fields = {"meta": json.dumps(snapshot.meta | {"version": version}).encode(), **pages}
    stream_with(tmp_path / "store.db", replace(snapshot, fields=fields))
    with pytest.raises(error, match=message):
        streamfim.Client(tmp_path / "store.db").rules()
