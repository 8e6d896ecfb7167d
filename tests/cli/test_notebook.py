"""Results in Python: as notebook tables and frames, and in the page for users of other libraries."""

import math
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import polars as pl
import pytest

import streamfim
from tests.support.pages import ROOT

FIVE = ["bread,milk", "bread,diapers,beer,eggs", "milk,diapers,beer,cola", "bread,milk,diapers,beer"]
FIVE += ["bread,milk,diapers,cola"]
ANIMALS = "legs,coat,type\n4,fur,mammal\n4,fur,mammal\n2,feathers,bird\n2,feathers,bird\n2,fur,mammal\n"


def notebook_table(shown):
    page = ElementTree.fromstring(f"<div>{shown._repr_html_()}</div>")
    return [[cell.text for cell in row] for row in page.iter("tr")], page.find("p").text


def test_a_notebook_shows_names_as_text():
    result = streamfim.mine([["<script>", "a&b, c"]] * 2)
    (header, first, _), caption = notebook_table(result)
    assert (header[:3], first[:3]) == (["antecedent", "consequent", "count"], ["<script>", '"a&b, c"', "2"])
    assert caption == "2 rules."


def test_a_notebook_shows_the_first_rows_or_why_there_are_none():
    rows, caption = notebook_table(streamfim.mine([list("abcde")] * 2).itemsets)
    assert (len(rows), caption) == (21, "The first 20 of 31 itemsets.")
    assert "lower --min-count" in notebook_table(streamfim.mine([["a"], ["b"]]).rules)[1]


@pytest.mark.parametrize("min_count", [2, 9])
def test_frames_have_the_same_types_when_a_measure_is_undefined_or_nothing_is_found(min_count):
    rules = streamfim.mine([["g", "m"], ["g", "m"], ["g"]], min_count=min_count, measures="chi2").rules
    pandas = rules.to_pandas()
    polars = rules.to_polars()
    assert list(pandas.columns) == polars.columns == list(rules.fields)
    assert pandas["antecedent"].tolist() == polars["antecedent"].to_list() == [rule.antecedent for rule in rules]
    assert [pandas[name].dtype for name in ("count", "chi2")] == ["int64", "float64"]
    assert [polars.schema[name] for name in ("antecedent", "count", "chi2")] == [pl.List(str), pl.Int64, pl.Float64]
    assert all(map(math.isnan, pandas["chi2"]))
    assert polars["chi2"].null_count() == len(rules) == (2 if min_count == 2 else 0)


@pytest.mark.slow
def test_pandas_is_optional():
    script = """
import sys
sys.modules["pandas"] = None
import polars, streamfim
frame = polars.DataFrame({"order": [1, 1, 2, 2], "item": ["a", "b", "a", "b"]})
frame.write_parquet("orders.parquet")
for baskets in (frame, "orders.parquet", [["a", "b"]] * 2):
    rules = streamfim.mine(baskets).rules
    print(rules.to_polars().height, "<table>" in rules._repr_html_())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "2 True\n" * 3, done.stderr


def documented(heading, groceries=None):
    """Run the streamfim column of a table, and give its variables."""
    section = (ROOT / "docs/coming-from.md").read_text("utf-8").split(f"## {heading}\n")[1].split("\n## ")[0]
    Path("groceries.csv").write_text(groceries or "\n".join(FIVE))
    Path("orders.csv").write_text("Beleg,Ware\n1,a\n1,b\n2,a\n")
    Path("animals.csv").write_text(ANIMALS)
    variables = {"baskets": [basket.split(",") for basket in FIVE]}
    exec("\n".join(re.findall(r"\| `([^`]+)` \|$", section, re.M)), variables)
    return variables


def sizes(variables, *names):
    return [len(list(variables[name])) for name in names]


def test_coming_from_mlxtend():
    """The sizes are those that the mlxtend column gives."""
    found = documented("mlxtend")
    assert (len(found["itemsets"]), len(found["rules"])) == (17, 15)
    assert sizes(found, "pairs", "maximal", "lifted", "beer") == [13, 4, 16, 1]
    assert {"items", "zhang", "antecedent_count"} <= {*found["itemsets"], *found["rules"]}


def test_coming_from_arules():
    found = documented("arules")
    rules = list(found["rules"])
    assert found["lines"].baskets == 2
    assert [rule.lift for rule in found["best"]] == sorted((rule.lift for rule in rules), reverse=True)[:3]
    assert list(found["milk"]) == [rule for rule in rules if rule.consequent == ["milk"]] != []
    assert list(found["beer"]) == [r for r in rules if "beer" in r.antecedent + r.consequent and r.lift >= 1.2] != []
    assert 0 < len(found["lean"]) < len(found["scored"]) == len(rules)
    assert sizes(found, "closed") == [11]


def test_coming_from_arules_gives_its_count_on_groceries(data):
    assert len(documented("arules", (data / "groceries.csv").read_text())["rules"]) == 5668


def test_coming_from_orange():
    found = documented("Orange")
    assert {rule.consequent[0] for rule in found["classes"]} == {"type=mammal", "type=bird"}
    assert sizes(found, "itemsets", "rules", "stats") == [14, 16, 16]
