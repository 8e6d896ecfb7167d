"""Seeded damage to ordinary input. The only failure allowed is an InputError about a file as a whole."""

import json
import os
import random

import pytest

from streamfim.core.errors import InputError
from streamfim.core.text import to_name
from streamfim.events.files import delimited, source
from tests.events.reading import decode, read

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "300"))
FILES = [
    ("a.csv", 'order,sku,qty,date,time\n1,"b,c",2,14/03/2026,8:00\n2,a,-1,2026-03-15,9 pm\n'),
    ("a.csv", ",a,b,c\n0,1,0,1\n1,0,1,1\n2,1,1,0\n"),
    ("a.csv", "tid,items\n1,\"['a', 'b']\"\n2,['c']\n"),
    ("a.txt", "Title\n\nbread;milk\nmilk\ntea;bread;é\n"),
    ("a.dat", "1 2 3\n2 3\n"),
    ("a.basket", 'a=2, "b c" # note\nb, c\n'),
    ("a.jsonl", '{"id": 1, "time": "2026-03-01T08:26:00Z", "items": ["a", 7]}\n{"id": 1, "cancel": true}\n'),
    ("a.json", '[\n{"items": ["a"]},\n["b"]]'),
]
SETTINGS = [
    {},
    {},
    {},
    {"layout": "table"},
    {"layout": "onehot"},
    {"layout": "baskets", "header": "yes"},
    {"id_field": "1"},
    {"items_field": "2", "time_field": "1"},
    {"skip_rows": 2},
    {"encoding": "gb18030"},
    {"item_separator": ";"},
    {"id_field": "1", "version_field": "2"},
    {"id_field": "1", "version_field": "4", "line_field": "2", "cancel_where": "3=*"},
    {"id_field": ["1", "2"], "version_field": "3", "cancel_where": "3=-1", "where": "2=a"},
]
FRAGMENTS = [*(bytes([byte]) for byte in b',;\t"\n\r []{}\\=#-.0:/e\0\xff\xc3'), b"\n\n", b"9" * 30, "²٣".encode()]
VALUES = [
    None,
    True,
    0,
    -1,
    1.5,
    1e308,
    10**400,
    "",
    " ",
    "a",
    "1",
    "\ud800",
    "2026-03-01",
    "0001-01-01T00:00+14:00",
    "31/12/9999 23:59",
    "1 Jan 99999999999999999999",
    "8:00",
    [],
    [1],
    [[]],
    {},
    {"k": []},
]


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.randint(1, 5)):
        position = rng.randrange(len(content) + 1)
        content[position : position + rng.choice([0, 0, 1, 3, 20])] = rng.choice([b"", *FRAGMENTS])
    return bytes(content)


def test_damaged_files_give_sound_batches_or_a_message():
    for seed in range(5 * ROUNDS):
        rng = random.Random(seed)
        name, text = rng.choice(FILES)
        try:
            outcome = read(damaged(text.encode(), rng), name, **rng.choice(SETTINGS))
        except InputError:
            continue
        offsets = [*outcome.offsets, *outcome.rejected, *outcome.skipped]
        assert len(set(offsets)) == len(offsets), seed
        assert all(0 < offset < outcome.batches[-1].end for offset in offsets), seed
        assert all(name and to_name(name) == name for items in outcome.items for name in items), seed


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"items_field": "lines[].sku", "quantity_field": "lines[].n", "where": ["kind=a", "kind=1", "lines[].n=1"]},
        {"id_field": ["id", "kind"], "time_field": ["time", "kind"], "quantity_field": "kind", "item_separator": ","},
    ],
)
def test_a_record_reads_the_same_alone_as_among_others(settings):
    rng = random.Random(0)

    def mostly(value):
        return value if rng.random() < 0.8 else rng.choice(VALUES)

    def record():
        lines = [mostly({"sku": mostly("a"), "n": mostly(1)}) for _ in range(2)]
        fields = {"id": "1", "time": "2026-03-01T08:26:00Z", "kind": "1", "cancel": False, "segment": "UK"}
        fields |= {"items": [mostly("a"), mostly(7)], "lines": lines}
        payload = json.dumps({key: mostly(value) for key, value in fields.items()}).encode()
        return payload if rng.random() < 0.9 else damaged(payload, rng)

    def result_per_record(outcome):
        events = zip(outcome.items, outcome.ids, outcome.milliseconds, outcome.segments, strict=True)
        by_offset = dict(zip(outcome.offsets, events, strict=True)) | outcome.rejected | outcome.skipped
        return [by_offset[offset] for offset in range(outcome.batches[0].end)]

    records = [record() for _ in range(ROUNDS)]
    together = result_per_record(decode(records, **settings))
    alone = [result_per_record(decode([payload], **settings))[0] for payload in records]
    assert together == alone


def test_the_way_text_is_cut_into_pieces_and_parsed_changes_nothing(monkeypatch):
    cells = ["a", "é", " b", "", '"c,d"', '"e""f"', 'g"h', '"i" j', ' "k"', '"l\nm"', "n,o", "\0"]

    def result(text):
        outcome = read(text, layout="lines", delimiter=",", id_field="order")
        return outcome.offsets, outcome.items, outcome.ids, outcome.rejected, outcome.skipped

    for seed in range(ROUNDS // 3):
        rng = random.Random(seed)
        rows = [",".join(rng.choices(cells, [30, 9, 9, 3, 5, 5, 1, 1, 1, 1, 1, 1], k=2)) for _ in range(30)]
        text = rng.choice(["\n", "\r\n", "\r"]).join(["order,sku", *rows, rng.choice(["", "a", '"a'])])
        expected = result(text)
        with monkeypatch.context() as patch:
            patch.setattr(source, "PIECE_BYTES", rng.randint(10, 60))
            patch.setattr(delimited, "_MIN_ARROW_BYTES", 0)
            assert result(text) == expected, seed
