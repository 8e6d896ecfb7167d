"""The four formats, and names that a terminal or a spreadsheet would misread."""

import csv
import io
import json
import re

import pyarrow.parquet
import pytest
from rich.cells import cell_len

from streamfim.core.text import UNPRINTABLE
from tests.cli.calling import as_lines, call

AWKWARD = [
    "=cmd()", "+1", "-Infinity", "@sum", "a;=cmd()", "a,b", 'say "hi"', "a:{b}", "meta", "[bold]x[/bold]", ":smile:",
    "\x1b[2Jgone", "\x9b31m", "two\nlines", "\u202eevil", "面包", "007",
]  # fmt: skip
PAIRS = as_lines([name, "~"] for name in AWKWARD)
SINGLES = "mine - --min-count 1 --find frequent --max-length 1 --ignore-item '~' --limit 99"


def parquet(done):
    return pyarrow.parquet.read_table(io.BytesIO(done.bytes))


def test_results_go_to_standard_output_and_the_rest_to_standard_error():
    done = call("mine book.csv --min-count 2 --min-confidence 0.7 --max-consequent 1 --item I4")
    assert done.stdout.splitlines() == [
        "antecedent  consequent  count  support  confidence  lift  kulczynski  imbalance",
        "─" * 79,
        "I4          → I2            2    0.222        1.00  1.29       0.643      0.714",
        "1 rule.",
    ]
    assert done.stderr.splitlines()[:2] == [
        "book.csv: read with --format csv --delimiter , --header no --layout baskets",
        "9 baskets of 5 items.",
    ]
    assert "--min-count 2 --min-confidence 0.7" in done.stderr


def test_a_table_shows_the_first_rows_and_the_other_formats_all():
    command = "mine book.csv --min-count 1 --min-confidence 0"
    rows = call(command, "--output", "jsonl").rows
    assert call(command).lines[22:] == [f"The first 20 of {len(rows)} rules. --limit or --output gives more."]
    assert call(command, "--limit", 30).lines[32:] == [f"The first 30 of {len(rows)} rules."]
    assert call(command, "--output", "jsonl", "--limit", 3).rows == rows[:3]
    assert parquet(call(command, "--output", "parquet")).to_pylist() == rows
    as_text = [{k: ", ".join(v) if isinstance(v, list) else str(v) for k, v in row.items()} for row in rows]
    assert list(csv.DictReader(io.StringIO(call(command, "--output", "csv").stdout))) == as_text


def test_undefined_and_infinite_measures():
    def output(format):
        command = "mine - --min-count 2 --antecedent m --measures conviction,odds_ratio --output"
        return call(command, format, input="g,m\ng,m\ng\ng,t\n")

    assert output("jsonl").rows[0]["conviction"] is None
    assert output("csv").lines[1].endswith(",1.0,,")
    assert output("table").lines[2].endswith("1.00 – –")
    assert parquet(output("parquet")).schema.field("conviction").type == "double"
    command = "mine - --antecedent x --measures odds_ratio --output"
    text = "x,y\n" * 3 + "x\nx\nz\nz\n"
    assert call(command, "jsonl", input=text).rows[0]["odds_ratio"] == "Infinity"
    assert call(command, "csv", input=text).lines[1].endswith(",Infinity")
    assert call(command, "table", input=text).lines[2].endswith(" ∞")
    assert parquet(call(command, "parquet", input=text))["odds_ratio"].to_pylist() == [float("inf")]


def test_json_lines_and_parquet_give_every_name_back():
    done = call(SINGLES, "--output", "jsonl", input=PAIRS)
    assert sorted(row["items"][0] for row in done.rows) == sorted(AWKWARD)
    assert not UNPRINTABLE.search(done.stdout.replace("\n", ""))
    assert parquet(call(SINGLES, "--output", "parquet", input=PAIRS)).to_pylist() == done.rows


@pytest.mark.parametrize("column", ["items", "names"])
def test_csv_holds_no_formula_and_gives_every_name_back(folder, column):
    with (folder / "names.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["sku", "name"], *zip(AWKWARD, reversed(AWKWARD), strict=True)])
    text = call(SINGLES, "--output", "csv", "--catalogue", "names.csv", input=PAIRS).stdout
    for separator in ",;":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
        assert not [cell for cell in cells if cell[0] in "=+-@" or UNPRINTABLE.search(cell)]
    cells = [row[column] for row in csv.DictReader(io.StringIO(text))]
    assert sorted(json.loads(cell) if cell[0] == '"' else cell for cell in cells) == sorted(AWKWARD)


@pytest.mark.parametrize(
    "command",
    [SINGLES, "mine - --min-count 1 --explain", "explain - --if '\x1b[2Jgone' --then '~'", "mine - --item '\x1b*'"],
)
def test_no_escape_reaches_the_terminal(command):
    done = call(command, input=PAIRS, columns=200)
    assert not UNPRINTABLE.search((done.stdout + done.stderr).replace("\n", ""))
    assert r"\x1b" in done.stdout + done.stderr


def test_a_file_name_cannot_reach_the_terminal_either(folder):
    (folder / "\x1b[2J.csv").write_text("a,b\n")
    assert call("mine", "\x1b[2J.csv").stderr.startswith(r"\x1b[2J.csv: read with")
    assert "\x1b" not in call("mine", "\x1b[3J.csv", status=2).stderr


def test_markup_in_a_name_stays_text():
    assert {"[bold]x[/bold] 1 0.0588", ":smile: 1 0.0588"} <= set(call(SINGLES, input=PAIRS).lines)


@pytest.mark.parametrize(
    ("format", "first", "second"),
    [("table", 'a, "b,c" 2', '"a,b", c 2'), ("csv", '"a, ""b,c""",2', '"""a,b"", c",2')],
)
def test_separators_in_names_leave_two_pairs_distinct(format, first, second):
    text = as_lines([["a,b", "c"], ["a", "b,c"]] * 2)
    lines = call("mine - --find closed --output", format, input=text).lines
    assert any(line.startswith(first) for line in lines)
    assert any(line.startswith(second) for line in lines)


@pytest.mark.parametrize("columns", [None, 80])
def test_wide_characters_line_up(columns):
    text = "面包,牛奶\n面包,尿布,啤酒,鸡蛋\n牛奶,尿布,啤酒,cola\n面包,牛奶,尿布,啤酒\n面包,牛奶,尿布,cola\n"
    done = call("mine - --min-count 2 --limit 99", input=text, columns=columns)
    assert any(line.startswith("尿布, 牛奶 → 啤酒 2 0.400 0.667") for line in done.lines)
    rows = done.stdout.splitlines()[:-1]
    assert len({cell_len(row) for row in rows}) == len({cell_len(row.split("→")[0]) for row in rows[2:]}) == 1


@pytest.mark.parametrize(("flags", "kept"), [("", "count"), ("--measures all --sort fisher", "fisher")])
def test_a_narrow_terminal_wraps_names_and_says_which_columns_it_lacks(flags, kept):
    text = "PINK REGENCY TEACUP AND SAUCER,GREEN REGENCY TEACUP AND SAUCER\n" * 1200 + "JAM\n"
    done = call(f"mine - {flags}", input=text, columns=80)
    assert max(map(cell_len, done.stdout.splitlines())) <= 80
    assert {"confidence", "lift", kept} <= set(done.lines[0].split())
    assert (done.stdout.count("SAUCER"), done.stdout.count("…")) == (4, 0)
    left_out = re.search(r"No room for (.*); --output csv", done.stderr)[1].split(", ")
    assert "imbalance_ratio" in left_out
    assert len(left_out) + len(done.lines[0].split()) == len(call(f"mine - {flags}", input=text).lines[0].split())


def test_parquet_is_not_written_to_a_terminal():
    assert call("mine book.csv --output parquet", columns=80, status=2).stderr.endswith("add > FILE.parquet.\n")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--min-count 8 --find frequent", "lower --min-count"),
        ("--min-support 60%", "lower --min-support"),
        ("--min-count 4 --min-confidence 0.9", "--min-confidence 0.9"),
        ("--max-length 1", "--max-length 1"),
        ("--prune insignificant", "--prune none lists them"),
        ("--item I9", "--item left none of 16 rules"),
        ("--not-antecedent '*'", "--not-antecedent left none"),
        ("--min-measure 'lift>=9'", "--min-measure lift=9 left none"),
        ("--ignore-item '*'", "--ignore-item"),
        ("--max-basket-size 1", "--max-basket-size"),
        ("--to 2020-01-01", "No row has a time"),
    ],
)
def test_an_empty_result_is_a_success_and_names_its_filter(flags, cause):
    done = call(f"mine book.csv {flags}")
    assert done.lines in (["0 rules."], ["0 itemsets."])
    assert cause in "\n".join(line for line in done.stderr.splitlines() if not line.startswith("Settings"))


def test_an_empty_result_keeps_its_columns():
    command = "mine book.csv --min-count 9 --find frequent --output"
    assert (call(command, "jsonl").stdout, call(command, "csv").stdout) == ("", "items,count,support\n")
    table = parquet(call(command, "parquet"))
    assert (table.num_rows, table.schema.names) == (0, ["items", "count", "support"])
