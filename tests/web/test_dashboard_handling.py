"""Finding things in the dashboard, and what a mouse, a keyboard and a phone make of it."""

import csv

import pytest
from playwright.sync_api import expect

from tests.web.gift_shop import LANTERNS

pytestmark = pytest.mark.slow

ROWS = "#table tbody tr"
IS_UNZOOMED = "document.getElementById('scatter').layout.xaxis.autorange"


def test_a_search_looks_within_one_name_first_and_takes_quotes(page, gifts):
    page.goto(gifts.url)
    for typed, found in [("jumbo bag red", "RED SPOT"), ("jumbo lunch", "LUNCH BOX"), ('"bag pink"', "BAG PINK")]:
        page.get_by_label("Search items").fill(typed)
        expect(page.locator(ROWS)).to_contain_text([found, found])
        expect(page.locator(ROWS)).to_have_count(2)
    page.get_by_label("Search items").fill('"jumbo lunch"')
    expect(page.get_by_text("No rule matches")).to_be_visible()


def test_completion_leads_with_the_best_seller_and_tells_of_more(page, gifts):
    page.goto(f"{gifts.url}/#view=cart")
    page.get_by_label("Add an item").fill("heart")
    options = page.locator("#cart-item-options li")
    expect(options.first).to_contain_text("WHITE HANGING HEART HOLDER")
    expect(options.last).to_contain_text("13 more")


def test_a_shared_link_shows_names_and_how_its_filters_combine(page, gifts):
    page.goto(f"{gifts.url}/#item=TOP&item=H7&not_consequent=H9")
    expect(page.locator("#chips :is(.chip, .joint)")).to_have_text(
        [
            "Either side has WHITE HANGING HEART HOLDER",
            "or",
            "Either side has HEART DECORATION 7",
            "and",
            "“Then” lacks HEART DECORATION 9",
        ]
    )
    page.goto(f"{gifts.url}/#view=cart&cart=POT")
    page.reload()
    expect(page.locator("#cart .chip")).to_have_text("TEAPOT ROSES")
    expect(page.locator("#recommended li").first).to_contain_text("Goes with TEAPOT ROSES")


def test_a_double_click_on_a_point_resets_the_plot_and_selects_nothing(page, gifts):
    page.goto(gifts.url)
    plot = page.locator("#scatter .nsewdrag")
    size = plot.bounding_box()
    corner = {"x": size["width"] - 3, "y": size["height"] - 3}
    plot.drag_to(plot, source_position={"x": 3, "y": 3}, target_position=corner, force=True)
    page.wait_for_function(f"() => {IS_UNZOOMED} === false")
    point = page.locator("#scatter .point").first.bounding_box()
    centre = (point["x"] + point["width"] / 2, point["y"] + point["height"] / 2)
    page.mouse.move(*centre)
    expect(page.locator("#tooltip")).to_be_visible()
    page.mouse.dblclick(*centre)
    page.wait_for_function(f"() => {IS_UNZOOMED}")
    page.wait_for_timeout(700)  # a single click would have selected by now
    assert "if=" not in page.url


def test_next_shows_the_top_of_the_page_and_back_undoes_each_step(page, gifts):
    page.set_viewport_size({"width": 1400, "height": 600})
    page.goto(gifts.url)
    page.get_by_role("button", name="Next").click()
    expect(page.locator("#pager")).to_contain_text("26–")
    expect(page.locator(ROWS).first).to_be_in_viewport()
    page.get_by_label("Search items").fill("tea")
    expect(page.locator(ROWS)).to_have_count(2)
    page.go_back()
    expect(page.get_by_label("Search items")).to_have_value("")
    expect(page.locator("#pager")).to_contain_text("26–")
    page.go_back()
    expect(page.locator("#pager")).to_contain_text("1–25")


def test_a_double_click_on_add_adds_one_product(page, gifts):
    page.goto(f"{gifts.url}/#view=cart")
    page.get_by_role("button", name="Add WHITE HANGING HEART HOLDER").dblclick(delay=100)
    expect(page.locator("#cart .chip")).to_have_text(["WHITE HANGING HEART HOLDER"])


def test_a_download_takes_what_has_just_been_typed_and_names_the_segment(page, gifts):
    page.goto(f"{gifts.url}/#segment=France")
    expect(page.locator(ROWS)).to_have_count(25)
    type_and_click = """search => {
        search.value = "advent";
        search.dispatchEvent(new Event("input"));
        document.getElementById("download").click();
    }"""
    with page.expect_download() as saving:
        page.get_by_label("Search items").evaluate(type_and_click)
    assert "France" in saving.value.suggested_filename
    with saving.value.path().open(encoding="utf-8-sig") as file:
        assert [row["count"] for row in csv.DictReader(file)] == ["150", "150"]


def test_a_minimum_equal_to_a_shown_value_keeps_its_row(page, gifts):
    page.goto(f"{gifts.url}/#search=teacup")
    expect(page.locator(ROWS).filter(has_text="35.3%")).to_have_count(1)  # 60 of 170 is a little less
    page.get_by_role("button", name="Filter", exact=True).click()
    for least, rows in [("35.4", 1), ("35.3", 2)]:
        page.get_by_label("at least", exact=False).first.fill(least)
        page.get_by_role("button", name="Apply").click()
        expect(page.locator(ROWS)).to_have_count(rows)


def test_closing_the_panel_gives_the_focus_back_to_its_row(page, gifts):
    page.goto(gifts.url)
    row = page.locator(ROWS).nth(3)
    row.locator("td").last.click()
    page.get_by_role("button", name="Close").press("Enter")
    expect(page.locator("#detail-panel")).to_contain_text("Select a rule")
    expect(row).to_be_focused()


def test_long_names_that_are_alike_keep_what_tells_them_apart_in_the_network(page, gifts):
    page.goto(f"{gifts.url}/#search=lantern")
    labels = page.locator("#network .node text")
    expect(labels).to_have_count(len(LANTERNS))
    shown = " ".join(labels.all_text_contents())
    assert all(shown.count(name.split()[3]) == 1 for name in LANTERNS.values())


def test_on_a_phone_no_table_of_health_is_cut_off(page, gifts):
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(f"{gifts.url}/#view=health")
    expect(page.locator("#health table").first).to_be_visible()
    beyond = "cells => cells.filter(cell => cell.getBoundingClientRect().right > innerWidth).length"
    assert page.locator("#health td").evaluate_all(beyond) == 0
