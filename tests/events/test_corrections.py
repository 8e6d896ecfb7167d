"""Records that correct an order: versions, lines, deletes and cancels."""

from dataclasses import replace

import pytest

from streamfim.core.errors import InputError
from streamfim.core.versions import NO_VERSION, to_version
from streamfim_plugins import json_decoder
from tests.events.reading import decode

MORNING = "2026-03-01T08:26:00Z"
LINES = {"items_field": "items[].sku", "quantity_field": "items[].n"}


def events_of(outcome):
    return outcome.batches[0].events


def order(*quantities, **fields):
    return {"items": [{"sku": f"s{place}", "n": n} for place, n in enumerate(quantities)], **fields}


def test_a_version_a_deleted_line_and_a_cancel():
    records = [
        {"id": "1001", "version": 2, "time": MORNING, "items": ["tea", "mug"], "customer": "c17"},
        {"id": "1002", "line": "7", "version": 5, "time": MORNING, "items": []},
        {"id": "1001", "version": 3, "cancel": True},
    ]
    outcome = decode(records, record_time=5000, version_field="version", line_field="line")
    events = events_of(outcome)
    assert (outcome.items, outcome.cancels) == ([["mug", "tea"], [], []], [False, False, True])
    assert events.versions.tolist() == [to_version(2), to_version(5), to_version(3)]
    assert (events.lines, events.undated.tolist()) == (["", "7", ""], [False, False, True])

    unnamed = decode(records)
    assert (events_of(unnamed).versions, events_of(unnamed).lines, unnamed.skipped) == (None, None, {1: "no item"})


def test_a_blank_version_is_none_and_a_bad_one_rejects():
    versions = [None, "", "2026-03-01 17:26:00", "7", "soon", -1, True, [1], 2**70]
    outcome = decode([{"v": version, "items": "a"} for version in versions], version_field="v", timezone="Asia/Tokyo")
    assert events_of(outcome).versions.tolist() == [NO_VERSION, NO_VERSION, to_version(MORNING), to_version(7)]
    assert list(outcome.rejected) == [4, 5, 6, 7, 8]


def test_a_version_without_a_purchase_is_a_delete_but_a_return_is_not():
    records = [order(0, "0.0", id=1, v=1), order(-1, "(2)", id=1, v=2), order(0, v=1), order(0, id=1)]
    outcome = decode([*records, order(-1, 1, id=1, v=3)], version_field="v", **LINES)
    assert (outcome.offsets, outcome.items, list(outcome.skipped)) == ([0, 4], [[], ["s1"]], [1, 2, 3])


def test_a_files_later_content_deletes_without_a_version():
    def build(fields):
        return json_decoder.build(replace(fields, emits_deletes=True))

    outcome = decode([order(0, id=1), order(id=2), order(-1, id=3), order(0)], build, **LINES)
    assert (outcome.ids, outcome.items, list(outcome.skipped)) == (["1", "2"], [[], []], [2, 3])


def test_any_cancel_condition_is_enough_whatever_the_quantities():
    records = [order("?", id=1, state="void"), order(-1, id=2, at=MORNING), order(1, id=3, at=""), order(1, at=0)]
    outcome = decode(records, cancel_where=["state=void", "at=*"], **LINES)
    assert (outcome.cancels, outcome.items) == ([True, True, False], [[], [], ["s0"]])
    assert outcome.rejected == {3: "a cancel has no id"}
    with pytest.raises(InputError, match="one value"):
        decode([], cancel_where="items[].n=0", **LINES)


def test_where_holds_a_cancel_only_to_the_other_fields_that_it_has():
    records = [
        {"id": 1, "cancel": True},
        {"id": 2, "kind": "void", "shop": 3},
        {"id": 3, "kind": "void", "shop": 4},
        {"id": 4, "cancel": True, "shop": 4},
        {"id": 5, "items": "a"},
    ]
    assert decode(records, where=["kind=sale", "shop=3"], cancel_where="kind=void").ids == ["1", "2"]


def test_a_word_for_no_value_is_no_id():
    assert decode([{"id": id, "items": "a"} for id in ("null", " (not set)", "nullify")]).ids == ["", "", "nullify"]
    joined = decode([{"a": a, "b": "undefined", "items": "a"} for a in (1, "NULL")], id_field=["a", "b"])
    assert (joined.ids, joined.rejected) == ([""], {0: "a part of the id is missing"})
