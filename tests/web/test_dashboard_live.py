"""The dashboard beside a worker that is publishing."""

import re

import pytest
from playwright.sync_api import expect

from tests.service.running import running, sales, stream_of, written
from tests.web.shop import append, served

pytestmark = pytest.mark.slow

ZOOM = "document.getElementById('scatter').layout.xaxis.range"


def test_from_no_baskets_through_updates_to_an_outage(page, following, tmp_path):
    store = tmp_path / "store.db"
    summary = page.locator("#summary")
    with served(store) as url:
        page.goto(url)
        expect(page.get_by_text("Waiting for the first rules")).to_be_visible()
        with following(store) as worker:
            expect(page.get_by_text("This window has no rules")).to_be_visible(timeout=200_000)
            pairs = [{"items": [f"left {number}", f"right {number}"]} for number in range(40)]
            append(worker.orders, pairs)
            page.get_by_role("button", name="Next").click()
            expect(page.locator("#pager")).to_contain_text("26–50 of 80 rules")
            plot = page.locator("#scatter .nsewdrag")
            plot.drag_to(plot, source_position={"x": 60, "y": 40}, target_position={"x": 300, "y": 170}, force=True)
            page.wait_for_function("() => document.getElementById('scatter').layout.xaxis.autorange === false")
            zoom = page.evaluate(ZOOM)
            page.locator("#table tbody tr").nth(20).click()
            page.locator(".measures summary", has_text="Lift").click()
            row = page.locator('#table tr[aria-selected="true"]')
            row.focus()
            key = row.get_attribute("data-key")
            scrolled = page.evaluate("scrollY")

            append(worker.orders, pairs * 2)
            expect(page.locator("#detail")).to_contain_text("3 of the 3 baskets")
            expect(row.locator("td").nth(2)).to_have_text("3")
            expect(row).to_be_focused()
            expect(page.locator(".measures details[open]")).to_contain_text("Lift")
            assert (row.get_attribute("data-key"), page.evaluate("scrollY")) == (key, scrolled)
            assert scrolled > 0

            page.get_by_role("button", name="Fresh").click()
            append(worker.orders, pairs)
            worker.until(lambda: '"baskets":160' in worker.get("/api/v1/snapshot")[1])
            expect(summary).to_contain_text("120 baskets")
            page.get_by_role("button", name="Paused").click()
            expect(summary).to_contain_text("160 baskets")
            assert page.evaluate(ZOOM) == zoom
    expect(page.locator("#notices")).to_contain_text("The server does not answer. What you see may be out of date.")
    expect(page.locator("#live")).to_have_text("Offline")
    expect(row).to_be_visible()


def test_the_mark_shows_the_one_status_and_is_green_only_while_that_is_fresh(page, tmp_path):
    store = tmp_path / "store.db"
    orders = written(tmp_path / "orders.jsonl", sales("a", 3))
    mark = page.locator("#live")
    notices = page.locator("#notices")

    def expect_mark(word, tone):
        expect(mark).to_have_text(word)
        expect(mark).to_have_attribute("data-tone", tone)

    with served(store) as url:
        with running(store, takeover="60s"):
            with running(store, orders, role="ingest", takeover="60s"):
                page.goto(url)
                expect_mark("Fresh", "good")
                expect(notices).to_be_empty()
                held = []
                page.route("**/api/v1/status*", lambda route: held.append(route))
                expect_mark("No answer", "warn")
                page.unroute("**/api/v1/status*")
                expect_mark("Fresh", "good")

            expect_mark("Stale", "warn")
            for view in ("Cart", "Changes", "Rules"):
                page.get_by_role("link", name=view, exact=True).click()
                expect(notices).to_contain_text(re.compile(r"Stale since .* UTC\. Nobody reads .*orders.jsonl"))
                expect(notices).not_to_contain_text("streamfim retire")
            notices.get_by_role("link", name="What to do").click()
            expect(page.locator("#health")).to_contain_text("streamfim retire")

        expect_mark("Stopped", "bad")
        stream_of(store).reset()
        expect(notices).to_contain_text("The store holds nothing for this stream.")
        expect_mark("Stopped", "bad")
