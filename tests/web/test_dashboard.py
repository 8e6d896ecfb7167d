"""The dashboard in headless Chromium, over a store that stands still."""

import csv
import re

import pytest
from playwright.sync_api import expect

from tests.web.shop import MARKUP, MARKUP_NAME, TOKEN, served

pytestmark = pytest.mark.slow

ROWS = "#table tbody tr"
SELECTED = '#table tr[aria-selected="true"]'


def words(rule):
    """Matches the start of the rule's row."""
    return re.compile(r"^\s*" + r"\s*".join(map(re.escape, rule.antecedent_names + rule.consequent_names)) + r"\s*\d")


def test_searching_filtering_sorting_and_downloading(page, url, client):
    def expect_rules(**choice):
        expect(page.locator(ROWS)).to_have_text(
            [words(rule) for rule in client.rules(**{"sort": "lift"} | choice)[:25]]
        )

    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(url)
    expect_rules()
    page.get_by_role("button", name="Next").click()
    expect(page.locator(ROWS).first).to_have_text(words(client.rules(sort="lift")[25]))
    page.get_by_role("button", name="Support").click()
    expect_rules(sort="support")
    page.get_by_role("button", name="Support").click()
    expect_rules(sort="support", reverse=True)
    page.get_by_label("Sort by").select_option("imbalance_ratio")
    expect(page.get_by_role("columnheader", name="Imbalance ratio")).to_have_attribute("aria-sort", "ascending")

    page.get_by_role("button", name="1 day").click()
    page.get_by_label("Segment").select_option("High Street")
    page.get_by_label("Search items").fill("pasta")
    page.get_by_role("button", name="Filter", exact=True).click()
    page.get_by_label("at least").fill("50")
    page.get_by_role("button", name="Apply").click()
    page.get_by_label("Where the item is").select_option("not_consequent")
    page.get_by_label("Item to filter by").fill("sauce")
    page.get_by_role("option", name="pasta sauce").click()
    choice = {"window": "1d", "segment": "High Street", "search": "pasta", "sort": "imbalance_ratio"}
    choice |= {"min_measure": "confidence=0.5", "not_consequent": "pasta sauce"}
    expect_rules(**choice)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    with download.value.path().open(encoding="utf-8-sig") as file:
        assert [int(row["count"]) for row in csv.DictReader(file)] == client.rules(**choice).columns()["count"] != []
    page.reload()
    expect_rules(**choice)

    page.get_by_label("Search items").fill("caviar")
    expect(page.get_by_text("No rule matches")).to_be_visible()
    page.get_by_role("button", name="Clear the filters").click()
    expect_rules(window="1d", segment="High Street", sort="imbalance_ratio")
    assert all(address.startswith(url) for address in asked)


def click_centre(page, shape):
    shape.scroll_into_view_if_needed()
    box = shape.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(page.locator("#tooltip")).to_be_visible()
    page.mouse.down()
    page.mouse.up()


def test_a_click_in_either_chart_selects_in_the_table(page, url, client):
    rules = client.rules(sort="lift")
    page.goto(url)
    points = page.locator("#scatter .trace").first.locator(".point")
    expect(points).to_have_count(len(rules))
    # Points are drawn by rising lift. This one stands apart, and its rule is not on the first page.
    position = max(range(25, len(rules)), key=lambda at: rules[at].support * rules[at].confidence)
    drawn = sorted(range(len(rules)), key=lambda at: rules[at].lift)
    click_centre(page, points.nth(drawn.index(position)))
    expect(page.locator(SELECTED)).to_have_text(words(rules[position]))
    expect(page.locator(SELECTED)).to_be_in_viewport()
    expect(page.locator("#detail")).to_contain_text(f"{rules[position].count:,} of the")

    arrow = page.locator("""#network .link[data-rule$='[["gin"],["tonic water"]]'] .reach""")
    arrow.dispatch_event("click")
    expect(page.locator(SELECTED)).to_contain_text("London Dry Gin Indian Tonic")
    page.get_by_role("button", name="Rules with nappies").locator("circle").click()
    expect(page.locator(ROWS)).to_have_count(len(client.rules(item="nappies")))
    expect(page.locator(SELECTED)).to_contain_text("nappies")


def test_by_keyboard_from_a_search_to_a_cart(page, url, client):
    page.goto(url)
    expect(page.locator(ROWS)).to_have_count(25)
    page.keyboard.press("/")
    page.keyboard.type("london")
    expect(page.locator(ROWS)).to_have_count(2)
    page.get_by_role("button", name="Lift").focus()
    for key in ("Tab", "Enter", "ArrowDown"):
        page.keyboard.press(key)
    rule = client.rules(search="london", sort="lift")[1]
    expect(page.locator(SELECTED)).to_have_text(words(rule))
    expect(page.locator(SELECTED)).to_be_focused()
    cells = page.locator(".contingency tbody tr").first.locator("td")
    expect(cells).to_have_text([str(rule.count), str(rule.antecedent_count - rule.count), str(rule.antecedent_count)])
    expect(page.locator(".measures details")).to_have_count(len(client.meta()["measures"]))

    page.get_by_role("button", name="Try it in the cart").press("Enter")
    expect(page.locator("#recommended li").first).to_contain_text(f"Goes with {rule.antecedent_names[0]}")
    page.get_by_label("Add an item").press_sequentially("pasta")
    expect(page.locator("#cart-item-options li")).to_have_count(2)
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    expected = [one.name or one.item for one in client.recommend([*rule.antecedent, "pasta sauce"])]
    expect(page.locator("#recommended strong")).to_have_text(expected)
    page.reload()
    expect(page.locator("#cart .chip")).to_have_text([rule.antecedent_names[0], "pasta sauce"])
    page.get_by_role("button", name="Empty it").press("Enter")
    expect(page.locator("#recommended li").first).to_contain_text("A best seller")


def test_names_stay_text(page, url):
    page.goto(f"{url}/#search=bold")
    click_centre(page, page.locator("#scatter .point").first)
    page.locator("#network .link").first.dispatch_event("pointermove")
    for part in ("#table", "#detail", "#tooltip", "#network"):
        expect(page.locator(part)).to_contain_text(MARKUP)
        expect(page.locator(part)).to_contain_text(MARKUP_NAME)
    page.get_by_role("button", name="Try it in the cart").click()
    page.get_by_label("Add an item").fill("<")
    expect(page.get_by_role("option", name="<")).to_have_count(1)
    expect(page.locator("#recommended")).to_contain_text(MARKUP)
    assert page.locator("main img, main b, main a[href=x], #tooltip :is(img, b, a[href=x])").count() == 0


def test_changes_health_and_links_that_no_longer_fit(page, url):
    page.goto(f"{url}/#view=changes")
    expect(page.locator(".falling")).to_contain_text("croutons")
    expect(page.locator(".rising")).to_contain_text("wafer cones")

    page.get_by_role("link", name="Health").click()
    page.get_by_role("button", name="1 day").click()
    expect(page.locator(".tiles dt + dd")).to_have_text(
        ["1 day", "1,500", "5 baskets", re.compile(r"\w"), "Unknown", "1"]
    )
    expect(page.locator("#health")).to_contain_text("The last run read its sources to their end")
    expect(page.locator("#rejected tbody tr")).to_have_count(1)

    page.goto(f"{url}/#segment=Moon&sort=beauty&page=99")
    page.get_by_role("button", name="Show all baskets").click()
    page.get_by_role("button", name="Reset the filters and the order").click()
    expect(page.locator(ROWS)).to_have_count(25)


def test_a_narrow_dark_screen(page, url):
    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    page.set_viewport_size({"width": 340, "height": 700})
    page.emulate_media(color_scheme="dark")
    page.goto(url)
    for view, part in {
        "Changes": ".rising",
        "Health": "#rejected tbody tr",
        "Cart": "#recommended li",
        "Rules": ".point",
    }.items():
        page.get_by_role("navigation").get_by_role("link", name=view).click()
        expect(page.locator(part).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), view
    page.locator(f"{ROWS} td.number").first.click()
    expect(page.locator(".headline")).to_be_in_viewport()
    dark = background()
    page.get_by_role("button", name="Light").click()
    page.reload()
    expect(page.get_by_role("button", name="Dark")).to_be_visible()
    assert background() != dark


def test_signing_in_and_out(page, shop_store):
    with served(shop_store, TOKEN) as url:
        page.goto(f"{url}/#view=changes")
        page.get_by_label("Token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("That is not the token.")
        page.get_by_label("Token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(page.locator(".rising")).to_be_visible()
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("Token")).to_be_visible()
        assert page.context.cookies() == []


def test_an_arrow_key_outlasts_a_search_that_is_still_under_way(page, url):
    page.goto(url)
    page.get_by_role("link", name="Cart").click()
    page.get_by_label("Add an item").fill("past")
    expect(page.locator("#cart-item-options li")).to_have_count(2)
    held = []
    page.route("**/items?*", lambda route: held.append(route))
    page.keyboard.type("a")
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    while not held:
        page.wait_for_timeout(20)
    held[0].continue_()
    assert page.locator("#cart .chip").text_content() == "pasta sauce"
