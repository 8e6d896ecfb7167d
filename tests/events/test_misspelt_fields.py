"""Refusing a field flag whose path no record has."""

import json

import pytest

from streamfim.core.errors import InputError
from streamfim.events.field_check import FieldCheck
from streamfim.events.files.source import HEAD_BYTES
from tests.events.reading import decode, fields, read

ORDER = {"order": 1, "at": 1772353560, "shop": "UK", "revision": 0, "line": 0, "items": ["tea"]}
FLAGS = {
    "id_field": "order",
    "time_field": "at",
    "segment_field": "shop",
    "version_field": "revision",
    "line_field": "line",
}


def read_records(tmp_path, records, **settings):
    path = tmp_path / "orders.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return read(path, **settings)


@pytest.mark.parametrize("setting", FLAGS)
def test_each_field_is_checked_in_a_file_and_in_records_with_timestamps(tmp_path, setting):
    assert read_records(tmp_path, [ORDER], **FLAGS).items == [["tea"]]
    assert read_records(tmp_path, [ORDER], **{setting: "none"}).items == [["tea"]]
    misspelt = {**FLAGS, setting: "wrong"}
    message = f"--{setting.replace('_', '-')}: none of the first records has 'wrong'"
    with pytest.raises(InputError, match=message):
        read_records(tmp_path, [ORDER], **misspelt)
    (batch,) = decode([ORDER], record_time=1772353560000, **misspelt).batches
    with pytest.raises(InputError, match=message):
        FieldCheck(fields(**misspelt), "the topic").admits([batch], is_at_end=True)


@pytest.mark.parametrize("setting", ["version_field", "line_field"])
def test_a_backfill_without_versions_or_lines_is_read_with_the_flag_that_the_refusal_names(tmp_path, setting):
    with pytest.raises(InputError, match="give --unversioned-start"):
        read_records(tmp_path, [ORDER], **{setting: "later"})
    assert read_records(tmp_path, [ORDER], unversioned_start=True, **{setting: "later"}).items == [["tea"]]


def test_a_plain_cancel_does_not_hide_a_misspelt_id_field(tmp_path):
    with pytest.raises(InputError, match="--id-field"):
        read_records(tmp_path, [ORDER, {"id": 1, "cancel": True}], id_field="wrong")


def test_cancels_and_deletes_need_not_have_every_field(tmp_path):
    records = [{"order": 1, "cancel": True}, {"order": 2, "revision": 3, "items": []}]
    outcome = read_records(tmp_path, records, **FLAGS)
    assert (outcome.ids, outcome.cancels) == (["1", "2"], [True, False])


def test_a_field_may_first_appear_beyond_the_head_of_a_file(tmp_path):
    bare_order = {"items": ["x" * 100]}
    outcome = read_records(tmp_path, [bare_order] * (HEAD_BYTES // 100) + [ORDER], **FLAGS)
    assert outcome.segments[-2:] == ["", "UK"]


def test_only_the_fields_that_the_user_named_beside_a_preset_are_checked(tmp_path):
    order = {"id": 1, "line_items": [{"sku": "TEA", "quantity": 1}]}
    assert read_records(tmp_path, [order], preset="shopify").items == [["TEA"]]
    with pytest.raises(InputError, match="--version-field"):
        read_records(tmp_path, [order], preset="shopify", version_field="updated")
