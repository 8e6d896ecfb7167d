"""The dashboard beside a worker that is publishing."""

import pytest
from playwright.sync_api import expect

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

            page.get_by_role("button", name="Live").click()
            append(worker.orders, pairs)
            worker.until(lambda: '"baskets":160' in worker.get("/api/v1/snapshot")[1])
            expect(summary).to_contain_text("120 baskets")
            page.get_by_role("button", name="Paused").click()
            expect(summary).to_contain_text("160 baskets")
            assert page.evaluate(ZOOM) == zoom
    expect(page.locator("#notices")).to_contain_text("The server does not answer. What you see may be out of date.")
    expect(page.locator("#live")).to_have_text("Offline")
    expect(row).to_be_visible()
