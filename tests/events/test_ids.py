"""Which streams of ids are refused and which pass, however their records fall into batches."""

import json
import random
from itertools import chain

import msgspec
import numpy as np
import pytest

import streamfim
from streamfim.config.fields import Fields
from streamfim.core.errors import InputError
from streamfim.core.events import NO_TIME, Records
from streamfim.events.ids.review import describe_fault, has_fault, review_ids
from streamfim.formats.id_history import IdHistory
from streamfim_plugins.json_decoder import build
from tests.service.running import DAY, jsonl, written
from tests.support.processes import run
from tests.support.shops import START, as_lines, baskets, item_counts, whole_orders, without

CONSTANT = whole_orders(3_000, lambda _: 0)
SOUND = whole_orders(3_000)
VANISHING = as_lines(SOUND[:1_500]) + without("id", as_lines(SOUND[1_500:]))


def invoice(lines, seconds_apart=0):
    return [{"id": "573585", "time": START + line * seconds_apart, "items": [f"sku{line}"]} for line in range(lines)]


def receipt_by_units(units):
    return [{"id": "7", "time": START, "items": [sku]} for sku in random.Random(0).choices("ABCDEFGHIJ", k=units)]


def daily_invoice(lines, seconds_apart):
    return [line | {"time": START + day * seconds_apart} for day in range(365) for line in invoice(lines)]


def daily_receipts(a_day):
    orders = whole_orders(365 * a_day, lambda number: number % a_day)
    return [order | {"time": START + n // a_day * DAY + n % a_day * 600} for n, order in enumerate(orders)]


def versions(version_of):
    return [order | {"id": "7", "version": version_of(n)} for n, order in enumerate(whole_orders(2_000))]


def reviewed(events, step):
    """Return the history at the end or at the fault, the offset reached, and the number of rejected records."""
    payloads = [json.dumps(event).encode() for event in events]
    decode = build(Fields(version_field="version", line_field="line"))
    history = IdHistory()
    rejected = 0
    for start in range(0, len(events), step):
        offsets = np.arange(start, min(start + step, len(events)))
        records = Records(payloads[start : start + step], offsets, np.full(len(offsets), NO_TIME), offsets[-1] + 1)
        batch, _, history = review_ids(decode(records).with_times(START * 2_000), history)
        rejected += len(batch.rejected)
        if has_fault(history):
            break
    return history, batch.end, rejected


RUNAWAYS = {
    "whole orders": lambda: CONSTANT,
    "a third of them": lambda: CONSTANT[::3],
    "without times": lambda: without("time", CONSTANT[::3]),
    "at one time": lambda: [order | {"time": START} for order in CONSTANT[::3]],
    "all alike": lambda: [order | {"items": ["tea", "mug"]} for order in CONSTANT],
    "one item each": lambda: [order | {"items": order["items"][:1]} for order in CONSTANT[::3]],
    "eight a day": lambda: [order | {"time": START + n // 8 * DAY} for n, order in enumerate(CONSTANT)],
    "in three segments": lambda: [order | {"segment": n % 3} for n, order in enumerate(CONSTANT)],
    "all in their first version": lambda: [order | {"version": 1} for order in CONSTANT],
    "with times for versions": lambda: [order | {"version": order["time"]} for order in CONSTANT],
    "lines": lambda: as_lines(CONSTANT),
    "lines of a large catalogue": lambda: as_lines(whole_orders(3_000, lambda _: 0, catalogue=1_000)),
    "lines of slow orders": lambda: as_lines(whole_orders(3_000, lambda _: 0, 300, catalogue=10**6)),
    "one order in fifty": lambda: whole_orders(40_000, lambda number: number % 50 and number),
    "lines of one order in five": lambda: as_lines(whole_orders(3_000, lambda number: number % 5 and number)),
    "after a large invoice": lambda: invoice(2_400) + CONSTANT[::3],
    "300 of 3,000 orders": lambda: whole_orders(3_000, lambda number: number % 10 and number),
    "one small order over and over, without times": lambda: without("time", as_lines(CONSTANT[:1])) * 3_000,
    "more lines than an order may have": lambda: [line | {"id": 0} for line in invoice(2_401)],
}
HARMLESS = {
    "an invoice of 1,114 lines": lambda: invoice(1_114),
    "an invoice of 2,400 lines": lambda: invoice(2_400),
    "an invoice of 1,114 lines, sent ten times": lambda: invoice(1_114, seconds_apart=1) * 10,
    "the same without times": lambda: without("time", invoice(1_114)) * 10,
    "a receipt with a row for each of 900 units": lambda: receipt_by_units(900),
    "that receipt without times, sent three times": lambda: without("time", receipt_by_units(900)) * 3,
    "retries of one line without a time": lambda: without("time", invoice(1)) * 5_000,
    "a daily receipt of 60 lines": lambda: daily_invoice(60, DAY + 1),
    "a daily receipt of 20 lines, with dates only": lambda: daily_invoice(20, DAY),
    "retries": lambda: SOUND[1:2] * 5_000,
    "retries of lines": lambda: invoice(5) * 1_000,
    "counted versions": lambda: versions(lambda n: n + 1) + versions(lambda n: n + 2_001),
    "timed versions": lambda: versions(lambda n: START + n),
    "versions of lines": lambda: [line | {"line": line["items"][0]} for line in as_lines(versions(lambda n: n + 1))],
    "daily receipts": lambda: daily_receipts(5) * 2,
    "lines of daily receipts": lambda: as_lines(daily_receipts(20)),
    "one receipt in 500 segments": lambda: [order | {"segment": n} for n, order in enumerate(CONSTANT[:500])],
    "its lines": lambda: as_lines([order | {"segment": n} for n, order in enumerate(CONSTANT[:500])]),
    "the id 0 among others": lambda: whole_orders(3_000, int),
    "whole orders that lose their ids": lambda: SOUND[:1_500] + without("id", SOUND[1_500:]),
    "whole orders, some without ids": lambda: whole_orders(3_000, lambda number: number if number % 3 else None),
    "lines that never had ids": lambda: without("id", as_lines(SOUND)),
    "small orders sent twice": lambda: [*chain(*zip(*[as_lines(SOUND)[::5]] * 2, strict=True)), *VANISHING[-500:]],
    "lines, then whole orders without ids": lambda: [*as_lines(SOUND), {"items": ["a"]}, *without("id", SOUND)],
    "many cancels of one order": lambda: [{"id": 1, "time": START + n, "cancel": True} for n in range(3_000)],
}


@pytest.mark.slow
@pytest.mark.parametrize("name", RUNAWAYS)
def test_an_id_that_gathers_many_orders_is_found_at_one_offset_whatever_the_batches(name):
    events = RUNAWAYS[name]()
    outcomes = [reviewed(events, step) for step in (10**6, 997, 37)]
    assert [history.runaway and history.runaway.id for history, _, _ in outcomes] == ["0"] * 3
    assert len({end for _, end, _ in outcomes}) == 1


TIMES = {
    "none": lambda number: {},
    "dates": lambda number: {"time": START + number // 100 * DAY},
    "20 s apart": lambda number: {"time": START + number * 20},
}


@pytest.mark.parametrize("times", TIMES)
@pytest.mark.parametrize("lines_an_order", [1, 3])
@pytest.mark.parametrize("catalogue", [10, 100, 4_000, 10**6])
def test_mine_refuses_order_lines_with_one_id_whatever_the_catalogue(tmp_path, catalogue, lines_an_order, times):
    rng = random.Random(0)
    lines = [
        {"id": 0, "items": [f"sku{item}"]} | TIMES[times](number)
        for number in range(3_000)
        for item in rng.sample(range(catalogue), lines_an_order)
    ]
    with pytest.raises(InputError, match="the id '0' gathers"):
        streamfim.mine(written(tmp_path / "lines.jsonl", lines), max_length=1)


@pytest.mark.parametrize("name", HARMLESS)
def test_sound_ids_pass(name):
    events = HARMLESS[name]()
    for step in (10**6, 499):
        history, end, rejected = reviewed(events, step)
        assert (has_fault(history), end, rejected) == (False, len(events), 0)


def test_the_history_stays_small():
    history, _, _ = reviewed(as_lines(whole_orders(20_000, lambda number: "x" * 900 + str(number))), 10_000)
    assert len(msgspec.json.encode(history)) < 1_100


@pytest.mark.parametrize("share_kept", [0, 0.5, 0.95])
def test_lines_that_lose_their_ids_are_found_at_one_offset_whatever_the_batches(share_kept):
    rng = random.Random(0)
    before = as_lines(SOUND[:100])
    later = as_lines([order if rng.random() < share_kept else order | {"id": None} for order in SOUND[100:]])
    lost = [offset for offset, line in enumerate(before + later) if line["id"] is None]
    for step in (10**6, len(before), 3):
        history, end, rejected = reviewed(before + later, step)
        assert f"200 from offset {lost[0]} on have none" in describe_fault(history, "offset")
        assert (end, rejected) == (lost[199] + 1, 200)


@pytest.mark.slow
def test_a_line_without_an_id_now_and_then_is_only_rejected():
    lines = [line if n % 1_100 else line | {"id": None} for n, line in enumerate(as_lines(SOUND) * 30, 1)]
    history, end, rejected = reviewed(lines, 50_000)
    assert (has_fault(history), end, rejected) == (False, len(lines), len(lines) // 1_100)


def test_mine_refuses_both_faults_and_the_flags_that_it_names_mend_them(tmp_path):
    constant = written(tmp_path / "constant.jsonl", CONSTANT)
    vanishing = written(tmp_path / "vanishing.jsonl", VANISHING)
    with pytest.raises(InputError, match=r"the id '0' gathers .* from row 1 on.*--id-field none.*--trust-ids"):
        streamfim.mine(constant)
    with pytest.raises(InputError, match=r"lines have lost their ids.*--id-field.*--trust-ids"):
        streamfim.mine(vanishing)
    assert streamfim.mine(constant, id_field="none").baskets == 3_000
    assert streamfim.mine(vanishing, id_field="number").baskets == 3_000
    assert streamfim.mine(constant, trust_ids=True).baskets == 1

    few = streamfim.mine(written(tmp_path / "few.jsonl", VANISHING[: len(as_lines(SOUND[:1_500])) + 3]))
    assert few.baskets == 1_500
    assert "Left out 3 rows" in few.notes[0]


def test_mine_refuses_a_frame_with_one_id():
    pandas = pytest.importorskip("pandas")
    rows = [{"id": 0, "number": line["number"], "sku": line["items"][0]} for line in as_lines(SOUND)]
    with pytest.raises(InputError, match="the id '0' gathers"):
        streamfim.mine(pandas.DataFrame(rows), id_field="id", items_field="sku")
    assert streamfim.mine(pandas.DataFrame(rows), id_field="number", items_field="sku").baskets == 3_000


def test_a_window_refuses_one_id_for_everything():
    window = streamfim.Window()
    with pytest.raises(InputError, match=r"the id 'guest' gathers.*trust_ids"):
        window.add(baskets(3_000), ids=iter(["guest"] * 3_000))
    assert len(window) == 0
    with pytest.raises(InputError, match="the id '0' gathers"):
        for basket in baskets(3_000):
            window.add([basket], ids=[0])
    trusting = streamfim.Window(trust_ids=True)
    trusting.add(baskets(3_000), ids=[0] * 3_000)
    assert len(trusting) == 1


@pytest.mark.slow
def test_the_command_refuses_a_constant_id_and_a_misspelt_field_on_a_pipe(tmp_path):
    constant = written(tmp_path / "constant.jsonl", CONSTANT)
    assert "the id '0' gathers" in run("mine", constant, status=2).stderr
    refused = run("mine", "-", "--time-field", "tme", input=jsonl(SOUND[:3]), status=2)
    assert "--time-field: none of the first records has 'tme'" in refused.stderr
    mended = run("mine", constant, "--id-field", "none")
    assert f"3,000 baskets of {len(item_counts(CONSTANT))} items" in mended.stderr
