"""The dashboard beside a worker that is publishing."""

import csv
import re
import signal

import pytest
from playwright.sync_api import expect

from tests.service.running import running, sales, stream_of, written
from tests.support.processes import TEXTBOOK, WorkerProcess
from tests.web.shop import append, served

pytestmark = pytest.mark.slow

ZOOM = "document.getElementById('scatter').layout.xaxis.range"


def test_from_no_baskets_through_updates_to_an_outage(page, following, tmp_path):
    store = tmp_path / "store.db"
    summary = page.locator("#summary")
    with served(store) as url:
        page.goto(url)
        expect(page.get_by_text("No rules have been published")).to_be_visible()
        expect(page.locator("#waiting")).to_contain_text("Nothing is reading orders or mining them.")
        with following(store) as worker:
            expect(page.get_by_text("There are no baskets yet")).to_be_visible(timeout=200_000)
            expect(page.locator("#table-panel")).to_contain_text(re.compile("The service is watching .*orders.jsonl"))
            pairs = [{"items": [f"left {number}", f"right {number}"]} for number in range(40)]
            append(worker.orders, pairs)
            page.get_by_role("button", name="Next").click()
            expect(page.locator("#pager")).to_contain_text("26–50 of 80 rules")
            plot = page.locator("#scatter .nsewdrag")
            plot.drag_to(plot, source_position={"x": 60, "y": 40}, target_position={"x": 300, "y": 170}, force=True)
            page.wait_for_function("() => document.getElementById('scatter').layout.xaxis.autorange === false")
            zoom = page.evaluate(ZOOM)
            page.locator("#table tbody tr").nth(20).locator("td").last.click()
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
        expect(page.locator("#health")).to_contain_text("The store holds nothing for this stream.")
        page.get_by_role("link", name="Rules", exact=True).click()
        expect(notices).to_contain_text("The store holds nothing for this stream.")
        expect_mark("Stopped", "bad")


def test_a_pause_holds_one_snapshot_or_says_that_it_is_gone_and_an_update_keeps_selected_text(page, tmp_path):
    store = tmp_path / "store.db"
    orders = written(tmp_path / "orders.jsonl", [{"items": ["tea", "mug"]}] * 3)
    rows = page.locator("#table tbody tr")

    def download():
        with page.expect_download() as saving:
            page.get_by_role("link", name="Download CSV").click()
        with saving.value.path().open(encoding="utf-8-sig") as file:
            return [row["count"] for row in csv.DictReader(file)]

    with running(store, orders) as service, served(store) as url:
        page.goto(url)
        expect(rows).to_have_count(2)
        rows.first.locator("bdi").first.select_text()
        selected = page.evaluate("getSelection().toString()")
        append(orders, [{"items": ["tea", "mug"]}])
        expect(rows.first.locator("td").nth(2)).to_have_text("4")
        assert page.evaluate("getSelection().toString()") == selected != ""

        page.get_by_role("button", name="Fresh").click()
        assert download() == ["4", "4"]
        append(orders, [{"items": ["jam", "scones"]}] * 2)
        service.until(lambda: len(service.client.rules()) == 4)
        rows.first.locator("td").last.click()
        expect(page.locator("#detail-panel")).to_contain_text("The paused snapshot is gone")
        page.get_by_role("link", name="Download CSV").click()
        expect(page.locator("#download-notice")).to_contain_text("The snapshot on show is gone")
        expect(rows).to_have_count(2)
        expect(page.locator("#scatter .trace").first.locator(".point")).to_have_count(2)

        page.get_by_role("button", name="Resume", exact=True).click()
        expect(rows).to_have_count(4)
        expect(page.locator("#detail")).to_contain_text("4 of the 4 baskets")
        assert download() == ["2", "2", "4", "4"]


def test_on_kafka_and_redis_through_a_stopped_miner_a_dead_ingester_and_a_lost_broker(
    page, tmp_path, broker, redis_server
):
    topic = broker.create_topic()
    broker.send(topic, [{"items": ["tea", "mug"]}] * 3)
    common = ["--store", redis_server.url, "--takeover", "3s"]
    mark = page.locator("#live")

    def ingester():
        return WorkerProcess(tmp_path, "--role", "ingest", "--source", broker.url(topic), *common)

    def expect_state(word, why=None):
        expect(mark).to_have_text(word, timeout=120_000)
        assert (mark.get_attribute("data-tone") == "good") == (word == "Fresh")
        if why:
            expect(page.locator("#notices")).to_contain_text(re.compile(f"{word} since .* UTC. .*{why}"))
            expect(page.locator("#table tbody tr")).to_have_count(2)

    mining = ["--role", "mine", "--every", "200ms", "--algorithm", "eclat", *TEXTBOOK]
    with WorkerProcess(tmp_path, *mining, *common) as miner, ingester() as first:
        miner.until(lambda: redis_server.client.dbsize())
        with served(redis_server.url) as url:
            page.goto(url)
            expect(page.locator("#table tbody tr")).to_have_count(2, timeout=200_000)
            expect_state("Fresh")
            miner.process.send_signal(signal.SIGSTOP)
            expect_state("Stopped", "miner")
            miner.process.send_signal(signal.SIGCONT)
            expect_state("Fresh")

            first.kill()
            expect_state("Stale", f"Nobody reads .*{topic}")
            with ingester():
                expect_state("Fresh")
                broker.process.send_signal(signal.SIGSTOP)
                try:
                    expect_state("Stale", topic)
                finally:
                    broker.process.send_signal(signal.SIGCONT)
                expect_state("Fresh")
