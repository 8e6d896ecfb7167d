"""What the dashboard says is so, and needs no terminal to be understood."""

import re

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

FLAG_OR_COMMAND = re.compile(r"--[a-z]|streamfim [a-z]+|`")


def test_a_rule_has_a_sentence_that_fits_its_table_and_shows_its_customers_and_value(page, gifts):
    page.goto(f"{gifts.url}/#if=POT&then=CUP&item=POT")
    detail = page.locator("#detail")
    expect(detail).to_contain_text("ROSES TEACUP is in 2.12 times as many baskets as TEAPOT ROSES")
    expect(detail).to_contain_text(
        "75% of the baskets with TEAPOT ROSES hold ROSES TEACUP, but only 35.3% the other way"
    )
    expect(page.locator(".contingency th")).to_have_text(
        ["ROSES TEACUP", "without", "all", "TEAPOT ROSES", "without", "all"]
    )
    expect(page.locator(".headline div").last).to_have_text("Value300")
    expect(page.locator(".headline")).to_contain_text("Customers60")
    expect(page.locator("#table th").nth(6)).to_have_text("Customers")
    expect(page.locator("#table th").nth(7)).to_have_text("Value")


def test_a_change_says_what_moved_and_opens_to_both_periods(page, gifts):
    compared = gifts.meta()["compared"]
    page.goto(f"{gifts.url}/#view=changes")
    expect(page.locator("#summary")).to_contain_text(f"{compared['before']['baskets']:,} baskets of 4 Oct 2024")
    change = page.locator(".falling li").first
    expect(change).to_contain_text(re.compile(r"ADVENT \w+ does not sell now\."))
    expect(change.locator(".figure")).to_contain_text("of all baskets")
    change.locator(".badge").click()
    expect(change.locator("thead")).to_contain_text("7 Oct 2024, 00:00 to 8 Oct 2024, 00:00 UTC")
    expect(change.get_by_role("row", name="With both").locator("td")).to_have_text(["With both", "150", "0"])


def test_every_change_goes_the_way_of_its_column(page, url):
    page.goto(f"{url}/#view=changes")
    for column, sign in {".rising": 1, ".falling": -1}.items():
        expect(page.locator(column)).to_be_visible()
        for text in page.locator(f"{column} .figure").all_text_contents():
            before, now = map(float, re.findall(r"([\d.]+)%", text))
            assert sign * (now - before) > 0, text


def test_changes_compares_two_segments(page, gifts):
    page.goto(f"{gifts.url}/#view=changes")
    page.locator("#compared").select_option("France")
    page.locator("#against").select_option("Spain")
    expect(page.get_by_role("heading", name="Stronger in France")).to_be_visible()
    expect(page.locator(".rising")).to_contain_text(re.compile(r"ADVENT \w+ sells in France, and not in Spain\."))


def test_a_cart_says_when_its_list_is_the_whole_shops_and_finds_those_products(page, gifts):
    page.goto(f"{gifts.url}/#view=cart&segment=Germany")
    expect(page.locator("#recommended li").first).to_contain_text("HEART DECORATION 0A best seller in Germany")
    page.get_by_label("Add an item").fill("teapot")
    page.get_by_role("option", name="TEAPOT ROSES").click()
    expect(page.locator("#recommended li").first).to_contain_text("Goes with TEAPOT ROSES in the whole shop")
    expect(page.locator("#recommended")).to_contain_text("Germany has no list of its own")


def test_a_thin_segment_says_why_and_offers_what_there_is(page, gifts):
    page.goto(f"{gifts.url}/#segment=Germany&window=1d")
    table = page.locator("#table-panel")
    expect(table).to_contain_text("14 baskets are too few to tell a pattern from chance.")
    expect(table.get_by_role("button")).to_have_text(["Show 4 days", "Show the whole shop", "Try the cart"])
    expect(page.locator("#segment option[value=Germany]")).to_have_text("Germany · 14 baskets, no rules")
    expect(page.locator("#segment option[value=France]")).to_have_text(re.compile(r"baskets, \d+ rules"))
    table.get_by_role("button", name="Show the whole shop").click()
    expect(page.locator("#table tbody tr").first).to_be_visible()


@pytest.mark.parametrize(
    ("place", "awaited"),
    [
        ("segment=Malta", "1 basket is too few"),
        ("segment=Moon", "There are no rules for this choice"),
        ("sort=beauty", "This link does not fit"),
        ("min_measure=lift%3Dmuch", "This link does not fit"),
        ("if=POT&then=MAT", "too rare here"),
    ],
)
def test_no_flag_or_command_appears_outside_health(page, gifts, place, awaited):
    page.goto(f"{gifts.url}/#{place}")
    expect(page.locator("main")).to_contain_text(awaited)
    assert not FLAG_OR_COMMAND.search(page.locator("main").inner_text())


def test_health_gives_the_reasons_for_skipped_rows_and_no_support_over_the_whole(page, gifts):
    page.goto(f"{gifts.url}/#view=health&segment=Malta")
    expect(page.locator(".card", has_text="Skipped events").locator("td")).to_have_text(["It names no item", "1"])
    expect(page.locator(".tiles .card", has_text="Threshold")).to_contain_text("More than the window has")


def test_any_name_leads_to_its_products_page(page, gifts):
    facts = page.locator("#product-facts")
    page.goto(f"{gifts.url}/#search=matches")
    page.locator("#table").get_by_role("link", name="CIGARS").first.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("CIGARS")
    expect(facts).to_contain_text("Baskets50")
    expect(facts).to_contain_text("Banned")
    expect(page.locator("#product-partners li").first).to_contain_text("MATCHESTogether in 50 baskets")
    expect(page.locator("#product-rules li")).to_have_count(2)

    page.goto(f"{gifts.url}/#view=cart&cart=JP")
    page.locator("#recommended").get_by_role("link", name="JUMBO BAG PINK").first.click()
    expect(facts).to_contain_text("Unavailable")
    expect(facts).to_contain_text("Allowed")

    page.get_by_role("link", name="Changes").click()
    page.locator(".falling").get_by_role("link", name="ADVENT CANDLE").first.click()
    expect(page.locator("#product-changes")).to_contain_text("does not sell now")
    page.locator("#product-rules").get_by_role("link", name="Open").first.click()
    expect(page.locator("#detail")).to_contain_text("150 of the 150 baskets")
