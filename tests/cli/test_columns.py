"""Frames and files that are made from a table's arrays, against those made from the same rows one value at a time."""

import csv
import io
import json
import math
import random
import subprocess
import sys

import numpy as np
import pyarrow.parquet
import pytest

from streamfim.core.rows import Rows
from streamfim.results import columns, listing
from streamfim.results.exports import csv_parts, jsonl_parts, write_parquet
from streamfim.results.listing import Listing
from streamfim.results.row import Row
from streamfim.results.table import Table

NAMES = ["tea", "a,b", 'say "hi"', "=1+1", "x;y", "line\nbreak", "thé", "Infinity", "\x1b[0m", "unused"]
FIGURES = [0.0, -0.0, 1e-7, 2 / 3, 1e22, math.inf, -math.inf, math.nan]


class ShortRule(Row):
    antecedent: list[str]
    consequent: list[str]
    count: int
    lift: float | None


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(listing, "_BATCH_ROWS", 16)
    monkeypatch.setattr(columns, "_LISTS_AT_ONCE", 7)


def table_and_records(size):
    """Many of the rows share a side's place in the arrays, as rules do."""
    chance = random.Random(size)
    itemsets = [chance.sample(range(len(NAMES) - 1), chance.randint(1, 5)) for _ in range(12)]
    chosen = {side: chance.choices(range(len(itemsets)), k=size) for side in ("antecedent", "consequent")}
    figures = {"count": chance.choices(range(5), k=size), "lift": chance.choices(FIGURES, k=size)}
    sides = {side: Rows.from_lists(itemsets).take(np.array(places, int)) for side, places in chosen.items()}
    arrays = {"count": np.array(figures["count"], int), "lift": np.array(figures["lift"], float)}
    records = [
        {side: [NAMES[item] for item in itemsets[places[row]]] for side, places in chosen.items()}
        | {"count": figures["count"][row], "lift": None if math.isnan(lift) else lift}
        for row, lift in enumerate(figures["lift"])
    ]
    return Table(ShortRule, np.array(NAMES, object), sides, arrays), records


def parquet_rows(rules):
    file = io.BytesIO()
    write_parquet(rules, file)
    return pyarrow.parquet.read_table(file).to_pylist()


@pytest.mark.parametrize("size", [0, 1, 50])
def test_every_form_holds_the_same_rows(size):
    table, records = table_and_records(size)
    from_arrays = table.listing()
    from_records = Listing.of_records(ShortRule, table.fields, records)
    for rules in from_arrays, from_records:
        assert [{field: getattr(rule, field) for field in table.fields} for rule in rules] == records
        assert rules.to_polars().to_dicts() == parquet_rows(rules) == records
        frame = rules.to_pandas()
        assert list(map(str, frame.dtypes)) == ["object", "object", "int64", "float64"]
        assert frame.astype(object).where(frame.notna(), None).to_dict("records") == records
    for parts in csv_parts, jsonl_parts:
        assert "".join(parts(from_arrays)) == "".join(parts(from_records))
    lines = "".join(jsonl_parts(from_arrays)).splitlines()
    assert [json.loads(line)["antecedent"] for line in lines] == [record["antecedent"] for record in records]


def test_cells_are_quoted_as_the_csv_module_quotes_them():
    table, _ = table_and_records(50)
    text = "".join(csv_parts(table.listing()))
    rows = list(csv.reader(io.StringIO(text)))
    again = io.StringIO()
    csv.writer(again, lineterminator="\n").writerows(rows)
    assert text == again.getvalue()
    assert {row[3] for row in rows[1:]} == {"0.0", "-0.0", "1e-07", str(2 / 3), "1e+22", "Infinity", "-Infinity", ""}


def test_changing_a_row_or_a_frame_changes_nothing_else():
    table, records = table_and_records(50)
    rules = table.listing()
    frame = rules.to_pandas()
    lists = [*frame["antecedent"], *frame["consequent"], *(rule.antecedent for rule in rules)]
    assert {type(names) for names in lists} == {list}
    assert len(set(map(id, lists))) == 150
    frame.loc[:, "count"] = -1
    assert rules.columns()["count"] == [record["count"] for record in records]


def test_parquet_is_written_without_importing_pandas():
    script = """
import io, sys, numpy
from streamfim.core.rows import Rows
from streamfim.results.exports import write_parquet
from streamfim.results.row_types import Itemset
from streamfim.results.table import Table
table = Table(Itemset, numpy.array(["tea"], object), {"items": Rows.from_lists([[0]])}, {"count": numpy.array([1])})
write_parquet(table.listing(), io.BytesIO())
print("pandas" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
