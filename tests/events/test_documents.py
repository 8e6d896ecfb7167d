"""Decoding nested records by field paths: what becomes an event, and what is rejected or skipped."""

import re
import shlex
from pathlib import Path
from urllib.parse import parse_qs

import pytest

from streamfim.core.errors import InputError
from streamfim.core.limits import MAX_EVENT_BYTES, MAX_EVENT_ITEMS
from streamfim.events.documents import document_decoder
from tests.events.reading import decode

MANUAL = (Path(__file__).parents[2] / "docs" / "input.md").read_text(encoding="utf-8")
MORNING = "2026-03-01T08:26:00Z"
GOOD = {"items": ["a"]}


def documented(heading):
    """Return the record and the settings that the manual shows under a heading."""
    section = MANUAL.split(f"### {heading}\n")[1]
    record, flags = re.findall(r"```\w+\n(.*?)```", section, re.S)[:2]
    words = shlex.split(flags.replace("\\\n", ""))
    settings = {}
    for flag, value in zip(words[::2], words[1::2], strict=True):
        settings.setdefault(flag[2:].replace("-", "_"), []).append(value)
    repeated = ("id_field", "time_field", "where")
    return record.encode(), {name: values if name in repeated else values[0] for name, values in settings.items()}


@pytest.mark.parametrize(
    ("heading", "id", "items"),
    [
        ("Shopify", "450789469", ["MUG", "TEA"]),
        ("Segment", "50314b8e", ["MUG", "TEA"]),
        ("GA4", "T-1001", ["MUG", "TEA"]),
        ("Debezium", "3|1001", ["TEA"]),
    ],
)
def test_the_documented_settings_read_their_records(heading, id, items):
    record, settings = documented(heading)
    outcome = decode([record, None, {"type": "page"}], **settings)
    assert (outcome.ids, outcome.items, outcome.times) == ([id], [items], [MORNING])
    assert outcome.skipped[1] == "a tombstone"


def test_the_plain_event_and_its_cancel():
    outcome = decode(
        [
            {"id": "1", "time": MORNING, "items": ["milk", " bread "], "segment": "UK", "other": {"x": [1]}},
            {"id": 1, "cancel": True, "items": ["milk"]},
            {"items": "cafe\u0301", "cancel": False},
        ],
        record_time=5000,
    )
    assert outcome.items == [["bread", "milk"], [], ["café"]]
    assert (outcome.ids, outcome.segments) == (["1", "1", ""], ["UK", "", ""])
    assert outcome.cancels == [False, True, False]
    assert outcome.times == [MORNING, "1970-01-01T00:00:05Z", "1970-01-01T00:00:05Z"]


def test_names_are_opaque():
    baskets = [[7, "x"], ["7", "x"], ["007", "NA"], [7.0, None, ""], ["a,b", "c"], ["a", "b,c"], [10**30]]
    assert decode([{"items": items} for items in baskets]).items == [
        ["7", "x"], ["7", "x"], ["007", "NA"], ["7"], ["a,b", "c"], ["a", "b,c"], [str(10**30)]
    ]  # fmt: skip


def test_ids_of_several_fields_differ():
    pairs = [(1, 23), (12, 3), ("a|", "b"), ("a", "|b"), ("a\\", "|b"), (1, None)]
    outcome = decode([{"shop": shop, "no": no, **GOOD} for shop, no in pairs], id_field=["shop", "no"])
    assert len(set(outcome.ids)) == 5
    assert outcome.rejected == {5: "a part of the id is missing"}


@pytest.mark.parametrize(
    "time",
    [MORNING, "2026-03-01T09:26:00+01:00", "2026-03-01 17:26:00", "2026-03-01 08:26:00 UTC", "1772353560",
     1772353560, 1772353560.0, 1772353560000, 1772353560000000, 1772353560000000000],
)  # fmt: skip
@pytest.mark.parametrize("neighbours", [[], [{"time": "soon", **GOOD}]])
def test_the_ways_to_write_a_time(time, neighbours):
    assert decode([{"time": time, **GOOD}, *neighbours], timezone="Asia/Tokyo").times == [MORNING]


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (b'{"items": ["a"', "not valid JSON"),
        (b"", "not valid JSON"),
        (b'{"items": ["a"]}{"items": ["b"]}', "not valid JSON"),
        (b'{"items": ["\xff"]}', "not UTF-8 text"),
        (b"[1]", "not an object"),
        (b'{"x":' + b"[" * 100_000, "nested too deeply"),
        (b" " * (MAX_EVENT_BYTES + 1), "larger than 8 MiB"),
        ({"items": [["a"]]}, "a field has the wrong type"),
        ({"items": [True]}, "a field has the wrong type"),
        ({"items": ["a" * 1001]}, "a name is longer than 1,000 characters"),
        ({"items": [1] * (MAX_EVENT_ITEMS + 1)}, "more than 100,000 items"),
        ({"id": 1}, "the items field is missing: items"),
        ({"id": {}, **GOOD}, "an id or segment is neither text nor a number"),
        ({"cancel": True}, "a cancel has no id"),
        ({"cancel": "yes", "id": 1, **GOOD}, "cancel is not true or false"),
        ({"time": True, **GOOD}, "the time is not readable"),
        ({"time": 1e300, **GOOD}, "the time is not readable"),
        ({"time": "March", **GOOD}, "the time is not readable"),
        ({"time": "2026-03-01 08:26 CST", **GOOD}, "the time is not readable"),
        ({"time": "03/04/2026", **GOOD}, "the order of day and month is unknown"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_record_costs_only_itself(record, reason):
    outcome = decode([GOOD, record, GOOD])
    assert (outcome.offsets, outcome.items) == ([0, 2], [["a"], ["a"]])
    assert outcome.rejected[1].startswith(reason)


@pytest.mark.parametrize("text", [b"", b"]" * 600, b"[" * 600, b'\\"' + b"[" * 600, b"\\\\"])
@pytest.mark.parametrize(("opening", "closing"), [(b"[", b"]"), (b'{"x":', b"}")])
def test_nesting_ends_at_500_levels_whatever_the_strings_hold(text, opening, closing):
    def nested(depth):
        inner = opening * (depth - 1) + b"0" + closing * (depth - 1)
        return b'{"items": ["a"], "note": "%b", "x": %b}' % (text, inner)

    outcome = decode([nested(500), nested(501), {**GOOD, "wide": [[]] * 600}])
    assert (outcome.offsets, outcome.rejected) == ([0, 2], {1: "nested too deeply"})


def test_times_and_quantities_as_text_keep_their_meaning_among_others():
    def order(time, quantity="1"):
        return {"time": time, "items": [{"sku": "a", "n": quantity}]}

    paths = {"items_field": "items[].sku", "quantity_field": "items[].n"}
    assert decode([order("1772353560000000"), order("20260301")], **paths).times == [MORNING, "2026-03-01T00:00:00Z"]
    outcome = decode([order("1772353560000000"), order(1772353560), order("1772353560", "0")], **paths)
    assert (outcome.times, list(outcome.skipped)) == ([MORNING, MORNING], [2])


def test_where_is_any_of_one_fields_values_and_all_of_the_fields():
    records = [{"op": op, "paid": paid, **GOOD} for op, paid in [("c", True), ("r", True), ("d", True), ("c", False)]]
    outcome = decode([*records, {"op": "view", "items": {"another": "shape"}}], where=["op=c", "op=r", "paid=true"])
    assert (outcome.offsets, list(outcome.skipped), outcome.rejected) == ([0, 1], [2, 3, 4], {})


def test_lines_are_filtered_one_by_one():
    def order(*lines):
        return {"parcels": [{"lines": [{"sku": sku, "n": n, "gift": gift}]} for sku, n, gift in lines]}

    outcome = decode(
        [
            order(("a", 1, False), ("b", 0, False), ("c", "2", False), ("d", None, True), (None, 1, False)),
            order(("a", -1, False)),
            order(("a", 1, True)),
            order(("a", "some", False)),
            order(),
        ],
        items_field="parcels[].lines[].sku",
        quantity_field="parcels[].lines[].n",
        where="parcels[].lines[].gift=false",
    )
    assert outcome.items == [["a", "c"]]
    assert outcome.skipped == {1: "the quantity is zero or negative", 2: "does not match --where", 4: "no item"}
    assert list(outcome.rejected) == [3]


def test_paths_with_an_index_and_a_dot_in_a_key():
    outcome = decode([{"e": [{"a.b": "x;y"}]}, {"e": []}], items_field=r"e[0].a\.b", item_separator=";")
    assert (outcome.items, list(outcome.rejected)) == ([["x", "y"]], [1])


def test_a_path_falls_back_to_its_alternative():
    lines = [{"sku": "a", "name": "x"}, {"sku": "", "name": "b"}, {"sku": "(not set)", "name": "c"}, {"name": "d"}, {}]
    records = [{"new": 0, "old": {"no": 1}, "lines": lines}, {"old": {"no": 2}, "lines": lines[:1]}]
    outcome = decode(records, id_field="new ?? old.no", items_field="lines[].sku ?? lines[].name")
    assert (outcome.ids, outcome.items) == (["0", "2"], [["a", "b", "c", "d"], ["a"]])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"items_field": "a..b"}, "not a field path"),
        ({"id_field": "a[].b"}, "one value"),
        ({"items_field": "a[].b", "quantity_field": "c[].d"}, "same list"),
        ({"items_field": "a[].b ?? c[].d"}, "same list"),
        ({"items_field": "a.b", "id_field": "a"}, "disagree"),
    ],
)
def test_impossible_paths_are_refused_at_once(settings, message):
    with pytest.raises(InputError, match=message):
        decode([], **settings)


def test_an_empty_batch():
    assert decode([]).batches[0].end == 0


def test_another_format_gets_the_same_field_handling():
    build = document_decoder(lambda payload: parse_qs(payload.decode(), strict_parsing=True))
    outcome = decode([b"o=1&sku=a&sku=b", b"nonsense", None], build, items_field="sku", id_field="o[0]")
    assert (outcome.ids, outcome.items) == (["1"], [["a", "b"]])
    assert (outcome.rejected, outcome.skipped) == ({1: "the record cannot be parsed"}, {2: "a tombstone"})


@pytest.mark.parametrize(
    "text",
    [
        *("2026-03-01T08:26:00Z", "2026-03-01 03:26:00.123456-05:00", "2026-03-01T08:26+0100", "0001-01-01T00:00:00Z"),
        *("3000-01-01T00:00:00Z", "2026-03-01T08:26:00.123456789Z", "2026-03-01T08:26:00", "2026-03-01", "20260301"),
        *("2026-02-30T08:26:00Z", "2026-03-01T08:26:60Z", "２０２６-03-01T08:26:00Z", ""),
    ],
)
def test_a_time_or_version_reads_the_same_in_a_large_batch_as_alone(text):
    record = {"id": 1, "time": text, **GOOD}
    flags = {"version_field": "time", "timezone": "Asia/Tokyo"}
    alone = decode([record, {"time": 1.5, **GOOD}], **flags)  # the number makes it go value by value
    many = decode([record] * 2_000, **flags)
    assert many.rejected.get(0) == alone.rejected.get(0)
    assert (many.milliseconds[:1], many.versions[:1]) == (alone.milliseconds[:-1], alone.versions[:-1])
