"""A number has one name, whether it comes from JSON, or as a decimal or a float from a typed table."""

import io
import json
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest

import streamfim
from streamfim.core.errors import InputError
from streamfim.core.text import to_name
from streamfim.events.files import read_catalogue
from streamfim.events.frames import frame_batches
from tests.events.reading import Outcome, decode, fields, read

NUMERIC = pa.decimal128(38, 9)  # as BigQuery exports every NUMERIC
BEYOND_FLOATS = 12345678901234567890123456789


def decimals(*numbers, kind=NUMERIC):
    return pa.array([None if number is None else Decimal(str(number)) for number in numbers], kind)


def from_parquet(table, **settings):
    file = io.BytesIO()
    pyarrow.parquet.write_table(table, file)
    return read(file.getvalue(), "orders.parquet", **settings)


def from_frame(convert):
    return lambda table, **settings: Outcome(frame_batches(convert(table), fields(**settings)))


READERS = {
    "parquet": from_parquet,
    "arrow": from_frame(lambda table: table),
    "polars": from_frame(pl.from_arrow),
    "pandas": from_frame(lambda table: table.to_pandas()),
    "pandas on arrow": from_frame(lambda table: table.to_pandas(types_mapper=pd.ArrowDtype)),
}


@pytest.fixture(params=READERS)
def read_table(request):
    return READERS[request.param]


@pytest.mark.parametrize("number", ["7", "70", "0", "-7", "7.5", "0.1", "0.00001", str(BEYOND_FLOATS)])
def test_a_decimal_has_the_name_of_the_same_number_in_json(read_table, number):
    settings = {"segment_field": "segment", "line_field": "line"}
    table = pa.table({name: decimals(number) for name in ("id", "items", "segment", "line")})
    from_table = read_table(table, **settings)
    from_json = decode([{name: json.loads(number) for name in table.column_names}], **settings)
    name = str(json.loads(number))
    for outcome in (from_table, from_json):
        assert (outcome.ids, outcome.items, outcome.segments, outcome.lines) == ([name], [[name]], [name], [name])


@pytest.mark.parametrize("kind", [pa.float32(), pa.float64(), pa.decimal128(9, 2)])
def test_a_fraction_keeps_the_digits_that_were_written(read_table, kind):
    skus = pa.array(["7.1", "8", None]).cast(kind)
    assert read_table(pa.table({"order": [1, 1, 1], "sku": skus})).baskets == [["7.1", "8"]]


def test_decimals_that_one_float_stands_for_stay_apart(read_table):
    numbers = [BEYOND_FLOATS, BEYOND_FLOATS + 1, "12345678901.000000001", "12345678901.00000001"]
    outcome = read_table(pa.table({"order": decimals(*numbers), "sku": list("abcd")}))
    assert outcome.ids == list(map(str, numbers))


def test_decimals_in_lists_joined_ids_quantities_and_versions(read_table):
    table = pa.table(
        {
            "shop": decimals(3, 3, 3),
            "order": decimals(7, 8, 9),
            "items": pa.array([[Decimal(1), Decimal(20)]] * 3, pa.list_(NUMERIC)),
            "qty": decimals("0.5", 0, -1),
            "rev": decimals(1, 2, 3),
        }
    )
    outcome = read_table(table, id_field=["shop", "order"], version_field="rev")
    assert (outcome.ids, outcome.items, outcome.versions) == (["3|7", "3|8"], [["1", "20"], []], [1, 2])
    assert (list(outcome.skipped), outcome.rejected) == ([3], {})


def test_a_one_hot_table_of_decimals(read_table):
    assert read_table(pa.table({"a": decimals(1, 0, 1), "b": decimals(0, 1, 1)})).baskets == [["a"], ["b"], ["a", "b"]]


@pytest.mark.parametrize("written", ["1.5", "1.50"])
def test_a_condition_fits_a_decimal_with_or_without_its_final_zeros(read_table, written):
    table = pa.table({"order": [1, 2], "sku": ["a", "b"], "price": decimals("1.5", 15, kind=pa.decimal128(9, 2))})
    assert read_table(table, where=f"price={written}").ids == ["1"]
    assert read_table(table, cancel_where=f"price={written}").cancels == [True, False]


def test_text_that_looks_like_a_number_stays_as_it_is(read_table):
    written = ["7", "7.0", "007", "7.000000000"]
    outcome = read_table(pa.table({"order": written, "sku": written}))
    assert (outcome.ids, outcome.items) == (written, [[text] for text in written])


def test_a_catalogue_of_decimals(tmp_path):
    path = tmp_path / "catalogue.parquet"
    pyarrow.parquet.write_table(pa.table({"sku": decimals(7, None, 80), "aisle": decimals(1, 2, "2.5")}), path)
    assert read_catalogue(path, fields()) == {"sku": ["7", "80"], "aisle": ["1", "2.5"]}


@pytest.mark.parametrize(
    ("written", "name"),
    [("7E+2", "700"), ("0E-9", "0"), ("-0.0", "0"), ("0E+9999", "0"), ("NaN", ""), ("Infinity", "inf")],
)
def test_unusual_decimals(written, name):
    assert to_name(Decimal(written)) == name


@pytest.mark.parametrize("written", ["1E+999999999", "1E-999999999"])
def test_a_decimal_with_too_many_digits_is_no_name(written):
    with pytest.raises(InputError, match="longer than"):
        to_name(Decimal(written))


def test_a_decimal_in_a_list_of_items_is_named_as_its_number():
    (itemset,) = streamfim.mine([[Decimal("7.000000000")], [7], ["7"]], min_count=1).itemsets
    assert (itemset.items, itemset.count) == (["7"], 3)
