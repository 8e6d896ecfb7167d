"""The commands that read a store, on a shop whose tea changes its partner in the last week."""

import csv
import io
import shutil

import pyarrow.parquet
import pytest

from tests.cli.calling import as_lines, call
from tests.support.processes import run

NAMES = {"T": "Green tea", "M": "Mug\x1b[2J", "C": "=Cake()", "B": "面包", "J": "Jam, plum"}
FLAGS = ["--min-count", "10", "--catalogue", "names.csv"]
READERS = ["rules", "itemsets", "changes", "recommend T", "segments", "rejected", "explain --if B --then J"]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    events = []
    for day in range(1, 29):
        baskets = [("UK", ["T", "M" if day <= 21 else "C"])] * 6 + [("=FR", ["B", "J"])] * 4
        baskets += [("UK", [item]) for item in "MCBXXXXX"]
        noon = f"2026-02-{day:02}T12:00:00Z"
        events += [{"time": noon, "segment": segment, "items": items} for segment, items in baskets]
    (folder / "orders.jsonl").write_text(as_lines(events) + "{broken\n")
    with (folder / "names.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("sku", "name"), *NAMES.items()])
    run("run", "--source", "orders.jsonl", "--until-end", "--window", "7d,30d", *FLAGS, cwd=folder)
    return folder


@pytest.fixture(autouse=True)
def in_the_shop(shop, folder):
    shutil.copytree(shop, folder, dirs_exist_ok=True)


def sides(rows):
    """The rules in short, as "T>M"."""
    return {"".join(row["antecedent"]) + ">" + "".join(row["consequent"]) for row in rows}


def test_rules_are_those_that_mine_finds_with_a_shops_settings():
    published = call("rules --output jsonl")
    settings = published.stderr.split("Settings: ")[1].split("\n")[0]
    assert published.rows == call(f"mine orders.jsonl --window 30d --output jsonl {settings}").rows
    assert sides(published.rows) == {"T>M", "M>T", "T>C", "C>T", "B>J", "J>B"}
    assert published.stderr.startswith("Window 30d: 504 baskets from 2026-01-29T13:00:00Z up to 2026-02-28T13:00:00Z")


def test_choosing_rules():
    assert sides(call("rules --window 7d --item T --output jsonl").rows) == {"T>C", "C>T"}
    assert sides(call("rules --antecedent 'Green*' --sort count --limit 1 --output jsonl").rows) == {"T>M"}
    assert call("itemsets --segment =FR --find maximal --output jsonl").rows[0]["names"] == ["面包", "Jam, plum"]
    assert "--item left none of 6 rules." in call("rules --item coffee").stderr
    assert "From the worker: Pruning removed all" in call("rules --segment =FR").stderr
    assert "the worker keeps 30d, 7d" in call("rules --window 1d", status=2).stderr


def test_a_reader_can_share_the_workers_settings_file(folder):
    (folder / "streamfim.toml").write_text('window = ["7d", "30d"]\nmin_count = 10\ncatalogue = "elsewhere.csv"')
    assert "Window 30d" in call("rules").stderr
    assert call("changes --output jsonl").rows
    assert call("explain --if T --then M --output jsonl").rows[0]["count"] == 126


def test_changes_are_the_same_from_the_store_and_from_the_file():
    rows = call("changes --output jsonl").rows
    assert {(*sides([row]), row["change"]) for row in rows} == {
        ("T>C", "new"), ("C>T", "new"), ("T>M", "gone"), ("M>T", "gone"),
    }  # fmt: skip
    assert call("changes orders.jsonl --output jsonl", *FLAGS).rows == rows
    assert sides(call("changes orders.jsonl --consequent C --output jsonl", *FLAGS).rows) == {"T>C"}
    assert call("changes").lines[0] == "antecedent consequent change moved tested now was count was p_value"
    assert call("changes", columns=60).lines[0] == "antecedent consequent change moved tested now was"


def test_changes_up_to_an_earlier_day():
    done = call("changes orders.jsonl --to 2026-02-22", *FLAGS)
    assert done.lines == ["0 changes."]
    assert "126 baskets from 2026-02-15T00:00:00Z up to 2026-02-22T00:00:00Z, against 252" in done.stderr
    assert "none differs by more than chance" in done.stderr


def test_recommend():
    first, second, filler = call("recommend T --limit 3 --output jsonl").rows
    assert [(row["item"], row["because"]) for row in (first, second)] == [("M", ["T"]), ("C", ["T"])]
    assert first["because_names"] == [call("itemsets --item T --output jsonl").rows[0]["names"][0]] != ["T"]
    assert "because" not in filler
    done = call("recommend T --exclude M --limit 2")
    assert done.lines[2].split()[:2] == ["=Cake()", "[C]"]
    assert done.lines[3].endswith("(best seller)")
    assert done.stderr == ""


def test_recommend_points_out_typing_errors():
    assert call("recommend 'green tea' coffee X T --segment Mars").stderr.splitlines() == [
        "There is no segment 'Mars', so this is for all segments together.",
        "No basket holds 'green tea'; did you mean Green tea [T]?",
        "No basket holds 'coffee'.",
        "'X' has no partners: it is in 140 baskets.",
    ]


def test_explain_is_the_same_from_the_store_and_from_the_file():
    question = "--if T --then M --window 30d"
    assert call(f"explain {question}").stdout == call(f"explain orders.jsonl --catalogue names.csv {question}").stdout
    assert "not among the itemsets" in call("explain --if T --then J", status=1).stderr


def test_segments_and_rejected():
    assert [(row["segment"], row["baskets"]) for row in call("segments --output jsonl").rows] == [
        ("UK", 392), ("=FR", 112),
    ]  # fmt: skip
    (row,) = call("rejected --output jsonl").rows
    assert (row["partition"], row["offset"], row["reason"]) == ("orders.jsonl", 505, "not valid JSON")


def test_status():
    done = call("status", columns=80)
    assert {"Events 504 accepted, 0 skipped, 1 rejected", "Worker none is running"} <= set(done.lines)
    assert max(map(len, done.stdout.splitlines())) <= 80
    assert call("status --output jsonl").rows[0]["snapshot"]["baskets"] == 504
    assert "a table, or jsonl" in call("status --output csv", status=2).stderr


@pytest.mark.parametrize("command", [*READERS, "plugins"])
def test_every_format_is_safe_and_holds_the_same_rows(command):
    rows = call(command, "--output", "jsonl").rows
    table = pyarrow.parquet.read_table(io.BytesIO(call(command, "--output", "parquet").bytes))
    header, *cells = csv.reader(io.StringIO(call(command, "--output", "csv").stdout))
    assert len(rows) == table.num_rows == len(cells) > 0
    assert header == table.schema.names
    assert not [cell for row in cells for cell in row if cell.startswith("=") or "\x1b" in cell]
    shown = call(command, columns=80).stdout
    assert "\x1b" not in shown
    assert max(map(len, shown.splitlines())) <= 80


@pytest.mark.parametrize("format", ["table", "jsonl", "csv"])
@pytest.mark.parametrize(
    "command",
    [
        "rules",
        "itemsets",
        "changes",
        "recommend M",
        "explain --if T --then M",
        "mine orders.jsonl --catalogue names.csv",
    ],
)
def test_the_catalogues_names_are_in_every_output(command, format):
    assert "Green tea" in call(command, "--output", format).stdout


@pytest.mark.slow
def test_the_help_and_the_readers_import_no_numba(folder):
    for command in ["--help", "mine --help", "status", *READERS[:-1]]:
        imported = run(*command.split(), cwd=folder, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        assert "streamfim.cli.group" in imported
        assert "numba" not in imported, command


def test_reset_asks_first():
    assert "nothing was deleted" in call("reset", input="\n", status=2).stderr
    assert call("rules --output jsonl").rows
    assert "Deleted the stream 'default'" in call("reset", input="y\n").stderr
    assert "no rules have been published" in call("rules", status=1).stderr
    assert "nothing to delete" in call("reset --yes --stream other").stderr
