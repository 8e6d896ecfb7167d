"""Versions, lines, deletes and cancels in tables, and ids that say that there is no id."""

import csv
import io
from dataclasses import replace
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest

import streamfim
from streamfim.core.errors import InputError
from streamfim.events.frames import frame_batches
from tests.events.reading import Outcome, fields, read

CORRECTIONS = {"version_field": "rev", "cancel_where": "state=void"}

# One history in every layout. Order 1 loses its jam, 2 is cancelled, 3 is reinstated, and 4 is emptied.
HISTORY = {
    "order": [1, 1, 2, 2, 3, 3, 3, 4, 4],
    "rev": [2, 1, 1, 2, 3, 2, 1, 1, 2],
    "state": ["ok", "ok", "ok", "void", "ok", "void", "ok", "ok", "ok"],
}
BOUGHT = [["tea"], ["tea", "jam"], ["jam", "mug"], [], ["tea", "mug"], ["tea"], ["tea", "jam"], ["jam", "tea"], []]
LINE_COUNTS = [max(1, len(basket)) for basket in BOUGHT]
LAYOUTS = {
    "lines": {
        **{name: np.repeat(cells, LINE_COUNTS).tolist() for name, cells in HISTORY.items()},
        "sku": [item for basket in BOUGHT for item in basket or [None]],
    },
    "cells": {
        **HISTORY,
        "item1": [basket[0] if basket else None for basket in BOUGHT],
        "item2": [basket[1] if len(basket) > 1 else None for basket in BOUGHT],
    },
    "separated": {**HISTORY, "items": [", ".join(basket) for basket in BOUGHT]},
    "lists": {**HISTORY, "items": BOUGHT},
    "onehot": {**HISTORY, **{item: [int(item in basket) for basket in BOUGHT] for item in ("tea", "jam", "mug")}},
}


def csv_file(columns, folder):
    path = folder / "orders.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


def parquet_file(columns, folder):
    path = folder / "orders.parquet"
    pyarrow.parquet.write_table(pa.table(columns), path)
    return path


def xlsx_file(columns, folder):
    path = folder / "orders.xlsx"
    pd.DataFrame(columns).to_excel(path, index=False)
    return path


def mined(source, **settings):
    """Return the number of baskets, and each item's count."""
    result = streamfim.mine(source, min_count=1, max_length=1, find="frequent", **settings)
    return result.baskets, {itemset.items[0]: itemset.count for itemset in result.itemsets}


def events(outcome):
    return list(zip(outcome.ids, outcome.items, outcome.cancels, strict=True))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kind", [csv_file, parquet_file, xlsx_file, pd.DataFrame, pl.DataFrame, pa.table])
def test_every_kind_of_table_in_every_layout_gives_the_orders_as_last_described(kind, layout, tmp_path):
    is_file = kind in (csv_file, parquet_file, xlsx_file)
    source = kind(LAYOUTS[layout], tmp_path) if is_file else kind(LAYOUTS[layout])
    assert mined(source, **CORRECTIONS) == (2, {"tea": 2, "mug": 1})


def test_the_columns_of_corrections_are_no_attributes():
    text = "id,rev,pos,state,colour\n1,1,1,ok,red\n1,2,1,ok,\n"
    outcome = read(text, layout="table", line_field="pos", **CORRECTIONS)
    assert (outcome.items, outcome.versions, outcome.lines) == ([["colour=red"], []], [1, 2], ["1", "1"])


def test_a_line_is_changed_and_deleted_by_itself():
    frame = pd.DataFrame(
        [
            (1, 1, 1, "tea", 1),
            (1, 2, 2, "jam", 1),
            (1, 3, 3, "mug", 1),
            (1, 4, 4, "pot", 1),
            (1, 5, 5, "cup", 1),
            (1, 1, 6, "coffee", 1),
            (1, 2, 7, "jam", 0),
            (1, 3, 8, None, None),
            (1, 4, 9, "pot", -1),
        ],
        columns=["order", "pos", "rev", "sku", "qty"],
    )
    for source in (frame, frame[::-1], frame.set_index(["pos", "rev"])):
        assert mined(source, version_field="rev", line_field="pos") == (1, {"coffee": 1, "pot": 1, "cup": 1})


def test_only_a_row_with_an_id_and_a_version_deletes_and_a_return_never_does():
    rows = ["1,2,a,0", "2,2,,", "3,,a,0", "4,NULL,,", ",2,a,0", "null,2,,", "5,2,a,-1", "6,2,,(1)", "7,2,a,"]
    outcome = read("\n".join(["order,rev,sku,qty", *rows]), version_field="rev")
    assert events(outcome) == [("1", [], False), ("2", [], False)]
    assert (list(outcome.skipped), list(outcome.rejected)) == ([4, 5, 6, 7, 8, 9], [10])


def test_negative_counts_in_a_one_hot_row_are_a_return():
    outcome = read("order,rev,a,b\n7,1,1,1\n7,2,-1,0\n8,2,0,0\n", layout="onehot", version_field="rev")
    assert (events(outcome), outcome.skipped) == ([("7", ["a", "b"], False), ("8", [], False)], {3: "no item"})


def test_a_later_content_of_a_file_deletes_without_versions():
    frame = pd.DataFrame({"order": [1, 2, 3, 4, None], "sku": ["a", "a", None, "a", None], "qty": [1, 0, 1, -1, None]})
    assert Outcome(frame_batches(frame, fields())).ids == ["1"]
    outcome = Outcome(frame_batches(frame, replace(fields(), emits_deletes=True)))
    assert events(outcome) == [("1", ["a"], False), ("2", [], False), ("3", [], False)]
    assert (list(outcome.skipped), outcome.rejected) == ([4, 5], {})


def test_a_cancel_needs_an_id_and_nothing_else():
    rows = ["1,,,,void", "2,a,-1,NULL,void", f"3,{'a' * 1001},many,2026-03-01,void", ",a,1,2026-03-01,void"]
    outcome = read("\n".join(["order,sku,qty,date,state", *rows]), cancel_where="state=void")
    assert events(outcome) == [("1", [], True), ("2", [], True), ("3", [], True)]
    assert outcome.times == [None, None, "2026-03-01T00:00:00Z"]
    assert outcome.rejected == {5: "a cancel has no id"}


def test_a_delete_needs_no_time_but_a_purchase_does():
    outcome = read("order,rev,sku,date\n1,2,,\n2,2,a,\n", version_field="rev")
    assert (outcome.ids, outcome.times, outcome.rejected) == (["1"], [None], {3: "the time is missing"})


def test_one_condition_is_enough_to_cancel_and_a_star_is_any_value():
    blanks = ["", " ", "NULL", "\\N", "NA", "NaT", "0000-00-00 00:00:00"]
    rows = [*(f"1,a,ok,{blank}" for blank in blanks), "2,a,ok,2026-03-01", "3,a,void,", "4,a,fraud,"]
    conditions = ["state=void", "STATE=fraud", "cancelled_at=*"]
    outcome = read("\n".join(["order,sku,state,cancelled_at", *rows]), cancel_where=conditions)
    assert outcome.cancels == [False] * len(blanks) + [True] * 3


def test_a_typed_cell_cancels():
    frame = pl.DataFrame(
        {"order": [1, 2, 3], "sku": list("abc"), "gone": [True, False, None], "at": [None, date(2026, 3, 1), None]}
    )
    assert mined(frame, cancel_where={"gone": True, "at": "*"}) == (1, {"c": 1})


@pytest.mark.parametrize("word", ["true", "TRUE"])
def test_true_cancels_in_any_letter_case(word):
    outcome = read("order,sku,void\n1,a,TRUE\n2,a,True\n3,a,true\n4,a,FALSE\n", cancel_where=f"void={word}")
    assert outcome.cancels == [True, True, True, False]


def test_where_holds_for_a_cancel_only_in_the_other_columns_that_it_fills():
    text = "order,sku,state,land\n1,a,paid,UK\n2,,void,UK\n3,,void,\n4,,void,FR\n5,a,open,UK\n6,a,paid,\n"
    outcome = read(text, where=["state=paid", "land=UK"], cancel_where="state=void")
    assert (outcome.ids, outcome.cancels) == (["1", "2", "3"], [False, True, True])


@pytest.mark.parametrize(
    "written",
    ["2026-03-14 09:30", "2026-03-14T08:30:00Z", "14/03/2026 09:30", "3/14/26 9:30 AM", "14.03.2026 09:30:00",
     "2026/03/14 09:30", "14 Mar 2026 09:30", "Sat 14 March 2026 10:30 GMT+2", "2026年3月14日 9:30", "1773477000000"],
)  # fmt: skip
def test_ways_to_write_a_time_as_a_version(written):
    outcome = read(f"order,sku,rev\n1,a,{written}\n", version_field="rev", timezone="Europe/Paris")
    assert outcome.versions == [1773477000000]


def test_a_number_is_its_own_version_even_if_it_could_be_a_date():
    written = ["0", "2.5", "3.0", "4E+00", "46095", "20260314", str(2**60 + 1), "", "NULL", "NA"]
    outcome = read("order,sku,rev\n" + "".join(f"1,a,{cell}\n" for cell in written), version_field="rev")
    assert outcome.versions == [0, "2.5", 3, 4, 46095, 20260314, 2**60 + 1, None, None, None]


def test_versions_as_a_spreadsheet_shows_numbers():
    written = ["2,25", "0,125", "1 200", "1'200", "1,400,000", "1.400.000", "1.200,5", "1,200.5"]
    outcome = read("order;sku;rev\n" + "".join(f"1;a;{cell}\n" for cell in written), version_field="rev")
    assert outcome.versions == ["2.25", "0.125", 1200, 1200, 1_400_000, 1_400_000, "1200.5", "1200.5"]


@pytest.mark.parametrize(
    ("written", "fraction", "thousands"), [("1.250", "point", "comma"), ("1,250", "comma", "point")]
)
def test_a_version_whose_mark_could_be_either_kind_is_asked_about(written, fraction, thousands):
    text = f"order;sku;rev\n1;old;999\n1;new;{written}\n"
    with pytest.raises(InputError, match=f"the version {written} .* --decimal-mark"):
        read(text, version_field="rev")
    assert read(text, version_field="rev", decimal_mark=fraction).versions == [999, "1.25"]
    assert read(text, version_field="rev", decimal_mark=thousands).versions == [999, 1250]


@pytest.mark.parametrize("typed", [str, lambda moment: moment])
def test_versions_a_microsecond_apart_differ(typed):
    moments = [typed(datetime(2026, 3, 14, microsecond=microsecond)) for microsecond in (2, 1)]
    frame = pd.DataFrame({"order": 1, "sku": ["new", "old"], "rev": moments})
    assert mined(frame, version_field="rev") == (1, {"new": 1})


def test_a_bad_version_rejects_its_row():
    outcome = read("order,sku,rev\n1,a,v2\n1,b,-1\n1,,draft\n1,c,1\n", version_field="rev")
    assert (outcome.items, list(outcome.rejected)) == ([["c"]], [2, 3, 4])
    assert all("version" in reason for reason in outcome.rejected.values())


def test_the_order_of_day_and_month_in_versions_is_proved_or_asked_for():
    text = "order,sku,date,rev\n1,a,2026-03-01,03/04/2026\n1,b,2026-03-01,04/03/2026\n"
    with pytest.raises(InputError, match=r"'rev' may have the day or the month first.*--date-order"):
        read(text, version_field="rev")
    april, march, _ = read(text + "2,a,14/03/2026,\n", version_field="rev").versions
    assert april > march


@pytest.mark.parametrize(
    ("text", "settings", "flags"),
    [
        ("order,sku,date\n1,a,2026-03-01\n", {"version_field": "date"}, "--time-field date --version-field date"),
        ("order,sku\n1,a\n", {"line_field": "sku"}, "--items-field sku --line-field sku"),
        ("order,item no,description\n1,10,a\n", {"line_field": "item no"}, "--items-field description"),
        ("id,user,date,sku\n9,1,2026-03-01,a\n", {"line_field": "id"}, "--id-field user --id-field date"),
        ("order,sku,State\n1,a,\n", {"cancel_where": ["state=*", "3=a b"]}, "'State=*' --cancel-where 'State=a b'"),
    ],
)
def test_the_printed_flags_show_each_role(text, settings, flags):
    outcome = read(text, **settings)
    assert outcome.items == [["a"]]
    assert flags in outcome.description


def test_columns_of_ones_and_zeros_for_corrections_do_not_make_a_table_one_hot():
    text = "order,rev,void,cart1\n1,1,0,\"['a', 'b']\"\n2,1,1,['c']\n"
    assert read(text, version_field="rev", cancel_where="void=1").items == [["a", "b"], []]


@pytest.mark.parametrize(
    ("rows", "settings"),
    [
        ('1,"a,b",UK\n1,"b,c",FR\n', {"segment_field": "x"}),
        ('1,"a,b",ok\n2,"b,c",ok\n1,,void\n', {"cancel_where": "x=void"}),
        ('null,"a,b",\nnull,"b,c",\n', {}),
    ],
)
def test_an_id_may_repeat_in_a_table_of_whole_baskets(rows, settings):
    assert read("id,items,x\n" + rows, **settings).items[:2] == [["a", "b"], ["b", "c"]]


@pytest.mark.parametrize("settings", [{"version_field": "x"}, {"line_field": "x"}, {"cancel_where": "x=1"}])
def test_corrections_need_their_column_and_an_id(settings):
    with pytest.raises(InputError, match="give --id-field"):
        read("x,item1,item2\n1,a,b\n", **settings)
    with pytest.raises(InputError, match="no column named 'x'"):
        read("order,sku\n1,a\n", **settings)
    with pytest.raises(InputError, match="a matrix holds only items"):
        streamfim.mine(np.eye(2), **settings)


@pytest.mark.parametrize("word", ["", "null", "NULL", "None", "undefined", "(not set)", "#N/A", "\\N", "NaN", "NA"])
def test_a_word_for_no_value_is_no_id_but_is_an_item(word):
    lines = read(f"order,sku\n1,a\n{word},b\n")
    assert (lines.ids, lines.rejected) == (["1"], {3: "the id is missing"})
    baskets = read(f"order,item1,item2\n{word},NA,a\n{word},NA,b\n")
    assert (baskets.ids, baskets.baskets) == (["", ""], [["NA", "a"], ["NA", "b"]])


def test_a_word_for_no_value_is_a_blank_part_of_an_id():
    text = "shop,order,item1,item2\nNA,1,a,b\nUK,null,a,b\nnull,NULL,a,b\n"
    outcome = read(text, id_field=["shop", "order"])
    assert (outcome.ids, outcome.rejected) == (["NA|1", ""], {3: "a part of the id is missing"})


def test_a_preset_on_a_flat_table_is_refused():
    text = "order,sku\n1,a\n"
    with pytest.raises(InputError, match=r"--preset shopify .* flat table"):
        read(text, preset="shopify")
    with pytest.raises(InputError, match=r"preset='ga4' .* flat table"):
        streamfim.mine(pd.read_csv(io.StringIO(text)), preset="ga4")
