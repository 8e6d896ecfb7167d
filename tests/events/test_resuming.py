"""Reading a growing file in steps, each from the resume point of the one before."""

import gzip
import io
import json
import random
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamfim.core.errors import InputError
from streamfim.events.files import ResumePoint, delimited, open_input, source
from streamfim_plugins import json_decoder
from tests.events.reading import Outcome, fields

SMALL_HEAD_BYTES = 400
WORDS = ["bread", "thé", "茶", "oat milk", "jam", "🍋"]


def read_from(path, point=None, byte_limit=None, **settings):
    with open_input(path, fields(**settings), json_decoder.build, byte_limit=byte_limit, resume=point) as opened:
        outcome = Outcome(opened.batches())
        outcome.point = opened.resume_point
    events = zip(outcome.items, outcome.ids, outcome.milliseconds, strict=True)
    outcome.rows = dict(zip(outcome.offsets, events, strict=True)) | outcome.rejected | outcome.skipped
    return outcome


def order_lines(rng, line_end):
    yield from rng.choice([[], ["Sales in March", ""], ["sep=,"]])
    yield "order,sku,qty,date"
    yield "0,tea,1,25/03/2026"
    cells = [*WORDS, '"a,b"', f'"two{line_end}lines"', f'"{line_end}{line_end}""x""{line_end}"', '"p\nq"', '5" nail']
    for order in range(1, 100):
        line = f"{order // 3},{rng.choice(cells)},{rng.choice('1120x')},0{rng.randint(1, 9)}/04/2026"
        yield rng.choices([line, "", "\ufefforder,sku,qty,date", line + ",more"], [20, 1, 1, 1])[0]


def baskets(rng, line_end):
    for _ in range(100):
        yield rng.choices([",".join(rng.sample(WORDS, rng.randint(1, 4))), "```"], [30, 1])[0]


def fimi_lines(rng, line_end):
    for _ in range(200):
        yield rng.choices([" ".join(map(str, rng.sample(range(30), 3))), "# déjà vu", ""], [9, 1, 1])[0]


def orange_lines(rng, line_end):
    cells = [*WORDS, "egg=2", "gone=0", '"no # comment"']
    for _ in range(100):
        yield ", ".join(rng.sample(cells, rng.randint(0, 3))) + rng.choice(["", "# a remark"])


def json_lines(rng, line_end):
    yield '{"items": ["tea"]}'
    for order in range(60):
        record = json.dumps({"id": order, "time": 1772353560, "items": rng.sample(WORDS, 2)}, ensure_ascii=False)
        yield rng.choices([record, "", "{broken", '["jam"]', "\ufeff" + record], [12, 1, 1, 1, 1])[0]


@pytest.mark.parametrize(
    ("name", "make_lines"),
    [
        ("lines.csv", order_lines),
        ("baskets.csv", baskets),
        ("a.dat", fimi_lines),
        ("a.basket", orange_lines),
        ("a.jsonl", json_lines),
    ],
)
@pytest.mark.slow
def test_reading_in_steps_equals_reading_at_once(tmp_path, monkeypatch, name, make_lines):
    monkeypatch.setattr(source, "HEAD_BYTES", SMALL_HEAD_BYTES)
    monkeypatch.setattr(delimited, "_MIN_ARROW_BYTES", 0)
    path = tmp_path / name
    for seed in range(12):
        rng = random.Random(seed)
        monkeypatch.setattr(source, "PIECE_BYTES", rng.choice([SMALL_HEAD_BYTES, 2**20]))
        line_end = rng.choice(["\n", "\r\n", "\r\n", "\r"])
        encoding = rng.choice([None, None, "utf-8-sig", "gb18030"])
        settings = {"encoding": encoding} if encoding else {}
        text = rng.choice(["", "\ufeff"]) + line_end.join([*make_lines(rng, line_end), ""])
        content = text.encode(encoding or "utf-8")
        path.write_bytes(content)
        whole = read_from(path, **settings)

        rows = {}
        point = None
        size = 2 * SMALL_HEAD_BYTES
        while size < len(content):
            size = min(len(content), size + rng.choice([0, 1, 1, 1, 2, 7, 30, 150]))
            step = read_from(path, point, size, **settings)
            first_offset = point.offset if point else 0
            assert min(step.rows, default=first_offset) >= first_offset, (seed, size)
            rows = {offset: row for offset, row in rows.items() if offset < first_offset} | step.rows
            point = step.point
            settled = {offset: row for offset, row in whole.rows.items() if offset < point.offset}
            assert {offset: row for offset, row in rows.items() if offset < point.offset} == settled, (seed, size)
        assert (rows, point) == (whole.rows, whole.point), seed
        assert point.byte == len(content)


@pytest.mark.parametrize(
    ("name", "header", "line"),
    [("a.csv", "order,sku\n", "{},tea\n"), ("a.jsonl", "", '{{"id": {}, "items": ["tea"]}}\n')],
)
@pytest.mark.slow
def test_a_small_append_to_a_large_file_reads_little(tmp_path, monkeypatch, name, header, line):
    class CountedFile(io.FileIO):
        bytes_read = 0

        def readinto(self, buffer):
            size = super().readinto(buffer)
            CountedFile.bytes_read += size
            return size

    path = tmp_path / name
    path.write_text(header + line.format(1) * 200_000)
    point = read_from(path).point
    with path.open("a") as file:
        file.write(line.format(2))
    monkeypatch.setattr(Path, "open", lambda path, mode: io.BufferedReader(CountedFile(path)))
    appended = read_from(path, point)
    assert (appended.ids, appended.offsets) == (["2"], [point.offset])
    assert appended.point == ResumePoint(path.stat().st_size, point.offset + 1)
    assert source.HEAD_BYTES <= CountedFile.bytes_read < source.HEAD_BYTES + 2**14


@pytest.mark.parametrize("tail", [b"2,ja", b'2,"ja\nm\n', b'2,"ja\nm"', "2,é".encode()[:-1], b"2," + b"j" * 9_000])
def test_the_point_lies_before_a_row_that_may_be_half_written(tmp_path, tail):
    whole_rows = b"order,sku\n" + b"1,tea\n" * 30_000
    path = tmp_path / "a.csv"
    path.write_bytes(whole_rows + tail)
    assert read_from(path).point == ResumePoint(len(whole_rows), 30_002)


def test_a_date_order_that_only_a_row_beyond_the_head_showed_is_kept(tmp_path):
    path = tmp_path / "a.csv"
    content = "order,sku,date\n" + "1,tea,01/01/2026\n" * 10_000 + "2,tea,01/31/2026\n"
    path.write_text(content)
    stored = json.dumps(read_from(path).point)
    path.write_text(content + "3,tea,02/03/2026\n")
    appended = read_from(path, ResumePoint(*json.loads(stored)))
    assert (appended.times, appended.point.flags) == (["2026-02-03T00:00:00Z"], (("--date-order", "mdy"),))


def test_some_files_can_only_be_read_from_their_start(tmp_path):
    skus = [random.Random(seed).randbytes(30).hex() for seed in range(6_000)]
    text = "".join(f"tea,{sku}\n" for sku in skus)
    (tmp_path / "short.csv").write_text("order,sku\n1,tea\n")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(text.encode()))
    (tmp_path / "a.json").write_text(json.dumps([[sku] for sku in skus], indent=1) + "\n")
    pq.write_table(pa.table({"order": skus[:3_000] * 2, "sku": skus}), tmp_path / "a.parquet")
    for path in tmp_path.iterdir():
        assert read_from(path).point is None, path
    for encoding in ("utf-16", "iso2022_jp"):
        path = tmp_path / "a.csv"
        path.write_text(text, encoding)
        assert read_from(path, encoding=encoding).point is None


@pytest.mark.parametrize(
    "rewritten", [b"tea,jam\n" * 10, b"oat,milk\n" * 30_000, gzip.compress(b"tea,jam\n")], ids=["short", "long", "gzip"]
)
def test_a_point_that_does_not_fit_the_file_is_refused(tmp_path, rewritten):
    path = tmp_path / "a.csv"
    path.write_bytes(b"tea,jam\n" * 20_000)
    point = read_from(path).point
    path.write_bytes(rewritten)
    with pytest.raises(InputError, match=r"a\.csv: it has been rewritten"):
        read_from(path, point)


def test_appended_records_may_lack_a_field_that_the_first_ones_had(tmp_path):
    path = tmp_path / "a.jsonl"
    content = '{"shop": "UK", "items": ["tea"]}\n' * 5_000
    path.write_text(content)
    point = read_from(path, segment_field="shop").point
    path.write_text(content + '{"items": ["jam"]}\n')
    assert read_from(path, point, segment_field="shop").items == [["jam"]]
