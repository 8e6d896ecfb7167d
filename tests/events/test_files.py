"""Formats, compression, pipes, growing files and the public data."""

import bz2
import gzip
import lzma
import os
import subprocess
import sys
import threading
from datetime import date, datetime, time

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard

from streamfim.core.errors import InputError
from streamfim.core.limits import MAX_EVENT_BYTES
from streamfim.events.documents import document_decoder
from streamfim.events.files import open_input, raw_reader, read_catalogue
from streamfim_plugins import json_decoder
from tests.events.reading import Outcome, fields, read


@pytest.mark.parametrize(
    ("name", "baskets", "items"),
    [
        ("groceries.csv", 9_835, 169),
        ("retail.dat", 88_162, 16_470),
        ("mushroom.dat", 8_124, 119),
        ("chess.dat", 3_196, 75),
        ("T10I4D100K.dat", 100_000, 870),
        ("BMS-WebView-1.dat", 59_602, 497),
        ("inquisition.basket", 10, 40),
        ("inquisition2.basket", 10, 40),
        ("as-saved/Market_Basket_Optimisation.csv", 7_501, 119),
        ("as-saved/basket_analysis_TRUE_FALSE.csv", 999, 16),
        ("as-saved/Groceries_dataset_long.csv", 14_963, 166),
        ("as-saved/mercado_utf8_trailing_commas.csv", 10, 5),
    ],
)
@pytest.mark.slow
def test_public_data_needs_no_flags(data, name, baskets, items):
    outcome = read(data / name)
    found = outcome.baskets
    assert (len(found), len(set().union(*found)), outcome.left_out) == (baskets, items, {})


@pytest.mark.parametrize(("settings", "invoices"), [({}, 20_728), ({"quantity_field": "none"}, 25_900)])
def test_online_retail(data, settings, invoices):
    with open_input(data / "online_retail.csv.gz", fields(**settings), json_decoder.build) as opened:
        batches = list(opened.batches())
    assert len({id for batch in batches for id in batch.events.ids}) == invoices
    assert sum(len(batch.skipped) for batch in batches) == (0 if settings else 10_624)
    assert not any(batch.rejected or any(batch.events.segments) for batch in batches)
    assert (batches[-1].end, opened.progress()) == (541_911, 1.0)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.dat", "@CONVERTED_FROM_TEXT\n1 2 \n\n02\t3\n"),
        ("standard input", "1 2\n02 3\n"),
        ("a.basket", '# a comment\n1=2, "2", gone=0\n02, 3=1.5 # another\n'),
        ("standard input", '{"items": [1, 2]}\n\n{"items": ["02", 3]}\n'),
        ("standard input", 'ms": [9]}\n{"items": [1, 2]}\n{"items": ["02", 3]}\n'),
        ("a.jsonl", '[1, 2]\n["02", 3]\n'),
        ("a.json", '[\n {"items": [1, 2]},\n {"items": ["02", 3]}\n]'),
        ("a.json", '[[1, 2], ["02", 3]]'),
    ],
)
def test_text_formats(name, text):
    assert read(text, name).baskets == [["1", "2"], ["02", "3"]]


@pytest.mark.parametrize("first_rows", [2, 30])
def test_files_with_byte_order_marks_that_were_joined_lose_no_row(first_rows):
    text = "\ufefforder,sku\n" + "1,a\n" * first_rows + "\ufefforder,sku\n2,b\n2,c\n"
    assert read(text).baskets == [["a"], ["b", "c"]]


def test_a_path_that_no_record_has_is_refused(tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_text('{"order": 1, "items": ["a"]}\n')
    with pytest.raises(InputError, match=r"--id-field.*'ordr'"):
        read(path, id_field="ordr")


def test_another_decoder_gets_every_line_as_it_is():
    build = document_decoder(lambda line: {"items": line.hex(" ").split()})
    assert read(b"\xff,\n[\n", build=build, decoder="hex").items == [["2c", "ff"], ["5b"]]


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zstandard.compress])
def test_compression_is_told_by_content(pack):
    assert read(pack(b"a,b\nb\n")).baskets == [["a", "b"], ["b"]]
    with pytest.raises(InputError, match="cut short"):
        read(pack(b"a,b\nb\n" * 100)[:-6])


def test_limits(monkeypatch):
    monkeypatch.setattr("streamfim.events.files.source.EXPANSION_GRACE_BYTES", 2**20)
    with pytest.raises(InputError, match="500 times"):
        read(bz2.compress(bytes(2**21)))
    with pytest.raises(InputError, match="row 2 is longer than 8 MiB"):
        read(b"a,b\n" + b"a," * MAX_EVENT_BYTES)
    outcome = read(b'{"items": ["' + b"a" * 2 * MAX_EVENT_BYTES + b'"]}\n{"items": ["b"]}\n')
    assert (outcome.items, outcome.rejected) == ([["b"]], {1: "larger than 8 MiB"})


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv: No such file"):
        read(tmp_path / "gone.csv")


def test_parquet_from_a_path_and_from_a_stream(tmp_path):
    times = pa.array([datetime(2026, 3, 1)] * 2, pa.timestamp("ns", "UTC"))
    path = tmp_path / "a"
    pq.write_table(pa.table({"id": [1, 2], "time": times, "items": [["a,b", "c"], None]}), path)
    for outcome in (read(path), read(path.read_bytes())):
        assert (outcome.ids, outcome.items, outcome.times) == (["1"], [["a,b", "c"]], ["2026-03-01T00:00:00Z"])
    with pytest.raises(InputError, match="not a whole Parquet file"):
        read(path.read_bytes()[:-9])


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("March")
    for row in ([], ["Sales"], ["Order", "SKU", "Date", "Time"], [1, "007", date(2026, 3, 1), time(8, 26)]):
        sheet.append(row)
    sheet.append([1, 7, date(2026, 3, 1), time(8, 26)])
    path = tmp_path / "a.xlsx"
    book.save(path)
    outcome = read(path)
    assert (outcome.baskets, outcome.offsets, outcome.progress) == ([["007", "7"]], [4, 5], 1.0)
    assert outcome.times[0] == "2026-03-01T08:26:00Z"
    book.copy_worksheet(sheet).title = "April"
    book.save(path)
    with pytest.raises(InputError, match="'March', 'April'; give --sheet"):
        read(path)
    assert read(path, sheet="April").ids == ["1", "1"]


@pytest.mark.parametrize(
    "text",
    [
        'order;sku;date\r\n1;"thé, vert";2026-03-01\r\n\r\n2;"b\r\nc";2026-03-02\r\n3;茶;2026-03-03\r\n',
        "a,b,c\nTRUE,FALSE,TRUE\nFALSE,TRUE,TRUE\nTRUE,TRUE,FALSE\n",
        'bread,milk\nthé,"a;b",bread\nmilk\n',
        '{"items": ["a"]}\n{"items": ["é"]}\n{"items": ["b"]}\n',
    ],
)
def test_a_growing_file_keeps_its_rows_wherever_it_is_cut(tmp_path, text):
    content = text.encode()
    path = tmp_path / "orders"
    path.write_bytes(content)
    full = read(path)
    all_rows = dict(zip(full.offsets, full.items, strict=True))
    second_line_end = content.index(b"\n", content.index(b"\n") + 1)
    for size in range(second_line_end, len(content) + 1):
        part = read(path, byte_limit=size)
        end = part.batches[-1].end
        whole_rows_end = end - 1 if part.last_row_open else end
        rows = dict(zip(part.offsets, part.items, strict=True))
        found = {offset: items for offset, items in rows.items() if offset < whole_rows_end}
        expected = {offset: items for offset, items in all_rows.items() if offset < whole_rows_end}
        assert found == expected
        assert part.last_row_open == (content[size - 1] not in b"\r\n" or content[:size].count(b'"') % 2 == 1)


@pytest.fixture
def pipe():
    reader, writer = os.pipe()
    with os.fdopen(reader, "rb") as source, os.fdopen(writer, "wb", buffering=0) as sink:
        yield source, sink


def test_a_path_that_is_a_pipe(tmp_path):
    path = tmp_path / "orders"
    os.mkfifo(path)
    threading.Thread(target=path.write_bytes, args=[gzip.compress(b"a,b\n")]).start()
    assert read(path).baskets == [["a", "b"]]


@pytest.mark.timeout(60)
@pytest.mark.parametrize(
    ("first", "second"),
    [(b"a,b\n", b"c\n"), (b'{"items": ["a", "b"]}\n{"ite', b'ms": ["c"]}\n'), (b"id,items\r1,a;b\r", b"\n2,c\r\n")],
)
@pytest.mark.slow
def test_a_live_pipe_gives_each_line_as_it_comes(pipe, first, second):
    source, sink = pipe
    sink.write(first[:1])
    threading.Timer(0.4, sink.write, [first[1:]]).start()
    with open_input(source, fields(), json_decoder.build) as opened:
        batches = opened.batches()
        before = Outcome([next(batches)])
        sink.write(second)
        after = Outcome([next(batches)])
        assert (before.items, after.items, opened.progress()) == ([["a", "b"]], [["c"]], None)
        assert after.offsets[0] == before.offsets[0] + 1


@pytest.mark.timeout(60)
def test_a_quiet_pipe_is_not_waited_on_to_settle_a_date(pipe, monkeypatch):
    monkeypatch.setattr(raw_reader, "_READ_TIMEOUT_S", 0.01)
    source, sink = pipe
    sink.write(b"order,sku,date\n1,a,03/04/2026\n")
    with pytest.raises(InputError, match="--date-order"):
        read(source)


@pytest.mark.timeout(60)
def test_a_header_that_came_alone_is_noticed_at_the_next_line(pipe):
    source, sink = pipe
    sink.write(b"a,b,c\n")
    with open_input(source, fields(), json_decoder.build) as opened:
        sink.write(b"1,0,1\n")
        with pytest.raises(InputError, match="--layout onehot"):
            list(opened.batches())


def test_a_small_file_loads_no_heavy_library(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("order,sku,date\n1,a,2026-03-01\n")
    script = """if True:
        import pathlib, sys
        from streamfim.events.files import open_input
        from streamfim.events.frames import is_frame
        from streamfim.config.fields import Fields
        with open_input(pathlib.Path(sys.argv[1]), Fields(), None) as opened:
            events = next(opened.batches()).events
        print(len(events), is_frame([]), {"numba", "pandas", "pyarrow"} & {*sys.modules})
    """
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True) == "1 False set()\n"


@pytest.mark.parametrize(
    "text", ["code,aisle\n007,dairy\n7,\n", "\ufeffProducts\r\n\r\n;aisle ;SKU;\r\n0; dairy;007;\r\n1;;7;\r\n;;;\r\n"]
)
def test_a_catalogue(tmp_path, text):
    path = tmp_path / "catalogue.csv"
    path.write_bytes(text.encode())
    columns = read_catalogue(path, fields(layout="onehot", delimiter="|"))
    assert (list(columns)[1:], list(columns.values())) == (["aisle"], [["007", "7"], ["dairy", ""]])


@pytest.mark.parametrize(
    ("text", "message"), [("sku,a\n1,x,y\n2,x\n", "row 2"), ("sku,a,a\n", "two columns"), ("", "header")]
)
def test_a_faulty_catalogue_is_refused(tmp_path, text, message):
    path = tmp_path / "catalogue.csv"
    path.write_text(text)
    with pytest.raises(InputError, match=message):
        read_catalogue(path, fields())


@pytest.mark.parametrize(
    ("text", "problem"),
    [("a;b,c\nd;e,f\n", "cells may be separated by ',' or by ';'"), ("a b\nb c\n", "spaces may separate items")],
)
def test_a_catalogue_with_an_unclear_delimiter_is_not_advised_a_flag_of_the_orders(tmp_path, text, problem):
    path = tmp_path / "catalogue.txt"
    path.write_text(text)
    with pytest.raises(InputError) as raised:
        read_catalogue(path, fields())
    assert str(raised.value) == f"{path}: {problem}; save the catalogue by itself, as CSV with commas"


def test_a_catalogue_on_one_of_several_sheets_is_not_advised_a_flag_of_the_orders(tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "Food"
    book.active.append(["SKU", "Aisle"])
    book.copy_worksheet(book.active).title = "Drink"
    path = tmp_path / "catalogue.xlsx"
    book.save(path)
    with pytest.raises(InputError, match=r"'Food', 'Drink'; save the catalogue by itself, as CSV with commas$"):
        read_catalogue(path, fields())
