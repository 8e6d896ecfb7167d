"""One wrong date neither erases history nor empties the window, and a slide takes out little of it."""

import random
from datetime import UTC
from itertools import permutations

import pytest

import streamfim
from streamfim.analysis.arguments import EventArguments, cancels, purchases
from streamfim.config.options import build
from streamfim.config.settings import WindowSettings
from streamfim.core.times import format_duration, now_ms
from streamfim.window.sources import EventSource
from tests.support.shorthand import baskets, counts
from tests.support.windows import OneShard

T0 = 1_700_006_400
HOUR = 3_600
DAY = 24 * HOUR
YEAR = 365 * DAY


def filled(orders=200, size="30d"):
    shop = streamfim.Window(size, min_count=1)
    shop.add([["a", "b"]] * orders, time=[T0 + number for number in range(orders)], ids=range(orders))
    return shop


def test_an_order_of_many_lines_in_the_wrong_year_waits():
    shop = filled(2_000)
    shop.add([[f"x{line}"] for line in range(1_114)], time=T0 + YEAR, ids=["typo"] * 1_114)
    result = shop.result()
    assert counts(result.itemsets) == {"a": 2_000, "b": 2_000, "ab": 2_000}
    assert result.notes[0].startswith("1 order waits outside the window")


def test_a_wrong_year_in_a_file_is_named_by_its_row(tmp_path):
    rows = [f"{order},{item},2011-12-{order % 9 + 1:02}" for order in range(50) for item in "ab"]
    rows.insert(40, "999,x,2021-12-05")
    file = tmp_path / "orders.csv"
    file.write_text("\n".join(["order,item,date", *rows]))
    result = streamfim.mine(file, window="60d", min_count=1)
    assert counts(result.itemsets) == {"a": 50, "b": 50, "ab": 50}
    assert "offset 42" in result.notes[0]
    assert counts(streamfim.mine(file, window="60d", to="2012-01-01").itemsets) == {"a": 50, "b": 50, "ab": 50}


def test_the_waiting_orders_count_once_enough_follow_them():
    shop = filled()
    for number in range(1, 23):
        shop.add([["x"]], time=T0 + YEAR + number)
        assert len(shop) == (200 if number <= 20 else number)
    assert "--to brings the earlier events back" in shop.result().notes[0]


@pytest.mark.parametrize("old_ones_first", [True, False])
def test_only_orders_that_came_before_a_jump_have_been_pushed_out_by_it(tmp_path, old_ones_first):
    current = [f"{order},a,2021-12-05" for order in range(850)]
    old = [f"old{order},b,2020-12-05" for order in range(290)]
    file = tmp_path / "orders.csv"
    file.write_text("\n".join(["order,item,date", *(old + current if old_ones_first else current + old)]))
    result = streamfim.mine(file, window="30d", min_count=1, id_field="order")
    assert counts(result.itemsets) == {"a": 850}
    assert any("moved the clock" in note for note in result.notes) == old_ones_first


@pytest.mark.parametrize(("before", "after", "expected"), [(49, 1, 1), (50, 1, 50), (50, 10, 50), (50, 11, 11)])
def test_only_a_well_filled_window_keeps_orders_waiting(before, after, expected):
    shop = filled(before)
    shop.add([["x"]] * after, time=T0 + YEAR)
    assert len(shop) == expected


def test_the_wrong_date_may_come_first():
    shop = streamfim.Window("1d", min_count=1)
    shop.add([["typo"]], time=T0 + YEAR)
    assert len(shop) == 1
    for day in range(5):
        shop.add([[f"day{day}"]] * 3_000, time=T0 + day * DAY)
        assert counts(shop.result().itemsets) == {f"day{day}": 3_000}


def test_a_wrong_date_does_not_empty_the_shorter_window_either():
    windows = OneShard({"window": "7d,30d"})
    times = [T0 + number * 600 for number in range(4_000)]
    windows.add(purchases([["a"]] * 4_001, EventArguments(UTC, now_ms(), [*times, times[-1] + 10 * DAY])), now_ms())
    windows.slide(now_ms())
    assert (windows.longest.size, windows.shortest.size) == (4_000, 7 * 144 - 2)
    assert "a whole window of 7d after" in windows.warnings()[0].text


@pytest.mark.parametrize("orders", [40, 500, 3_000])
@pytest.mark.parametrize("days_late", [3, 28, 365])
@pytest.mark.parametrize("mended_by", ["version", "file"])
def test_mending_a_wrong_date_brings_the_window_back(orders, days_late, mended_by):
    times = [T0 + number * 700 for number in range(orders)]
    sound = (purchases([["a"]] * orders, EventArguments(UTC, now_ms(), times, range(orders))), EventSource())
    told = []
    for number, time in enumerate([times[-1] + days_late * DAY, times[-1] - HOUR]):
        version = number if mended_by == "version" else None
        source = EventSource("", "orders.csv", number) if mended_by == "file" else EventSource()
        told.append((purchases([["b"]], EventArguments(UTC, now_ms(), time, ["typo"], version=version)), source))
    for arrival in permutations([sound, *told]):
        windows = OneShard({"window": "30d"})
        for events, source in arrival:
            windows.add(events, now_ms(), source)
            windows.slide(now_ms())
        assert (windows.longest.size, windows.warnings()) == (orders + 1, [])
        assert windows.clock.present() == 1000 * times[-1]


@pytest.mark.parametrize("seed", range(20))
def test_the_clock_does_not_depend_on_the_order_of_arrival(seed):
    chance = random.Random(seed)
    lines = [(T0 + order * 90, order) for order in range(chance.choice([40, 70, 1_500])) for _ in range(2)]
    lines += [(T0 + chance.choice([1, 2]) * YEAR, -order) for order in range(1, chance.choice([2, 12, 30]))] * 3
    outcomes = set()
    for _ in range(4):
        chance.shuffle(lines)
        shop = streamfim.Window("1d")
        for first in range(0, len(lines), 50):
            times, ids = zip(*lines[first : first + 50], strict=True)
            shop.add([["a"]] * len(ids), times, ids)
        outcomes.add(len(shop))
    assert len(outcomes) == 1


@pytest.mark.parametrize("time", [None, T0 + YEAR])
def test_cancels_and_deletes_hold_without_moving_the_clock(time):
    shop = filled(3_000)
    shop.cancel(range(1_000), time)
    shop.add([[]] * 1_000, time, ids=range(1_000, 2_000), version=1)
    result = shop.result()
    assert (result.baskets, result.notes) == (1_000, [])


def test_deletion_follows_orders_and_not_lines_or_cancels():
    windows = OneShard({"window": "1d"})

    def expiry_after(events):
        windows.add(events, now_ms())
        return windows.clock.expiry(1000 * DAY)

    def at(time, ids):
        return EventArguments(UTC, now_ms(), time, ids)

    assert expiry_after(purchases([["a"]] * 2_000, at(T0, range(2_000)))) == 1000 * (T0 - DAY)
    assert expiry_after(purchases([["a"]] * 5_000, at(T0 + YEAR, ["typo"] * 5_000))) == 1000 * (T0 - DAY)
    assert expiry_after(cancels(at(None, list(range(2_000))))) == 1000 * (T0 - DAY)
    assert expiry_after(cancels(at(T0 + YEAR, list(range(2_000))))) == 1000 * (T0 - DAY)
    for day in range(1, 12):  # a hundred receipt numbers that start again each day
        expiry = expiry_after(purchases([["a"]] * 100, at(T0 + day * DAY, range(100))))
    assert expiry == 1000 * (T0 + DAY)


def test_a_cancel_without_a_time_spares_tomorrows_order_of_that_number(monkeypatch):
    shop = streamfim.Window("8h", min_count=1)
    for hours, action in ((0, "a"), (1, "cancel"), (16, "b")):
        monkeypatch.setattr("streamfim.analysis.api.now_ms", lambda hours=hours: 1000 * (T0 + hours * HOUR))
        if action == "cancel":
            shop.cancel([17])
            assert len(shop) == 0
        else:
            shop.add(baskets(action), ids=[17])
    assert counts(shop.result().itemsets) == {"b": 1}


def test_a_window_of_an_hour_does_not_empty_on_the_hour():
    shop = streamfim.Window("1h")
    sizes = []
    for second in range(0, 3 * HOUR, 20):
        shop.add([["a"]] * 10, time=[T0 + second + 2 * number for number in range(10)])
        sizes.append(len(shop))
    assert max(sizes) == 1_800
    assert min(sizes[180:]) >= 0.96 * 1_800


@pytest.mark.parametrize(
    ("window", "slide"),
    [("30d", "1h"), ("1d", "1h"), ("all", "1h"), ("6h", "15m"), ("1h", "2m"), ("7m", "15s"), ("1h,30d", "2m")],
)
def test_the_default_slide(window, slide):
    assert format_duration(build(WindowSettings, {"window": window}).slide_ms) == slide
