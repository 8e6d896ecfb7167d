"""Data frames and matrices, from every library that is supported."""

from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from streamfim.core.errors import InputError
from streamfim.events.frames import frame_batches, is_frame
from tests.events.reading import Outcome, fields

BASKETS = [["a", "b"], ["b"], ["a", "c"]]
ONE_HOT = np.array([[1, 1, 0], [0, 1, 0], [1, 0, 1]])
LINES = {"Order ID": [1, 1, 2, 2, 3, 3], "SKU": list("abbcac"), "Qty": [1, 2, 1, -1, 1, 1]}
TABLES = {
    "lines": LINES,
    "lists": {"bought": BASKETS, "note": ["x", "y", "z"]},
    "cells": {"item1": ["a", "b", "a"], "item2": ["b", None, "c"]},
    "booleans": dict(zip("abc", (ONE_HOT.T > 0).tolist(), strict=True)),
    "counts": {"a": [1.0, 0.0, 3.0], "b": [1.0, 1.0, float("nan")], "c": [0.0, 0.0, 1.0]},
}


def outcome(data, columns=None, **settings):
    assert is_frame(data)
    return Outcome(frame_batches(data, fields(**settings), columns))


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table])
@pytest.mark.parametrize("table", TABLES)
def test_every_library_gives_the_same_baskets(library, table):
    assert outcome(library(TABLES[table])).baskets == BASKETS


@pytest.mark.parametrize(
    "data",
    [
        pd.Series(BASKETS),
        pd.Series(map(frozenset, BASKETS)),
        pd.Series(map(np.array, BASKETS)),
        pd.Series(["a,b", "b", "a, c"]),
        pl.Series(BASKETS),
        pd.DataFrame([["a", "b"], ["b", None], ["a", "c"]]),
        pd.DataFrame(LINES).set_index("Order ID").astype({"SKU": "category", "Qty": "Int64"}),
        pl.DataFrame(LINES, schema_overrides={"SKU": pl.Categorical}),
        pd.DataFrame(LINES).query("Qty > 0").groupby("Order ID")["SKU"].apply(list),
        pd.DataFrame(LINES).pivot_table(index="Order ID", columns="SKU", values=["Qty"]),
        pd.DataFrame(ONE_HOT > 0, columns=list("abc"), index=list("xyz")).astype(pd.SparseDtype(bool, False)),
    ],
    ids=lambda data: type(data).__name__,
)
def test_frames_as_analysts_have_them(data):
    assert outcome(data).baskets == BASKETS


@pytest.mark.parametrize("matrix", [sparse.csr_matrix(ONE_HOT), sparse.coo_array(ONE_HOT), ONE_HOT > 0])
def test_matrices(matrix):
    assert outcome(matrix, list("abc")).baskets == BASKETS
    assert outcome(matrix).baskets == outcome(pd.DataFrame(ONE_HOT)).baskets == [["0", "1"], ["1"], ["0", "2"]]
    with pytest.raises(InputError, match="3 columns"):
        outcome(matrix, list("aab"))


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_typed_cells(library):
    frame = library(
        {"order": [1.0, 2.0], "sku": [7, 8], "qty": [Decimal("0.5")] * 2, "date": [datetime(2026, 7, 1), None]}
    )
    read = outcome(frame, timezone="Europe/London")
    assert (read.ids, read.items, read.times) == (["1"], [["7"]], ["2026-06-30T23:00:00Z"])
    assert read.rejected == {2: "the time is missing"}


def test_an_attribute_table_must_be_asked_for():
    frame = pd.DataFrame({"colour": ["red", None], "size": [1.0, 2.5], "new": [True, False]})
    with pytest.raises(InputError, match="--layout table"):
        outcome(frame)
    assert outcome(frame, layout="table").baskets == [["colour=red", "new=true", "size=1"], ["new=false", "size=2.5"]]


def test_a_long_frame_comes_in_batches_and_an_empty_one_in_none():
    read = outcome(pd.DataFrame({"a": np.ones(50_001, bool), "b": False}))
    assert ([batch.end for batch in read.batches], read.offsets[-1]) == ([50_001, 50_002], 50_001)
    assert outcome(pd.DataFrame()).batches == []


@pytest.mark.parametrize("data", [BASKETS, np.array([[1, 2]]), "text", {"a": [1]}])
def test_other_things_are_no_frames(data):
    assert not is_frame(data)
