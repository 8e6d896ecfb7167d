"""Flags, variables and the settings file, and what is said of a bad one."""

import pytest

from streamfim.cli.group import streamfim
from tests.cli.calling import call


def test_a_flag_beats_a_variable_which_beats_the_file(folder):
    (folder / "streamfim.toml").write_text("min_count = 2\nmax-length = 2\nmin_confidence = 0.9\nevery = '1s'\n")
    env = {"STREAMFIM_MIN_COUNT": "3", "STREAMFIM_MAX_LENGTH": "3"}
    said = call("mine book.csv --min-count 4", env=env).stderr
    assert "--min-count 4 --min-confidence 0.9 --max-length 3 --max-consequent any" in said


@pytest.mark.parametrize(
    ("file", "flags", "in_force"),
    [
        ("min_count = 2", "--min-support 50%", "--min-support 0.5 (a count of 5)"),
        ("min_count = 4", "--min-support auto", "--min-support auto (a count of 2)"),
        ("min_support = 0.5", "--min-count 2", "auto --min-count 2"),
    ],
)
def test_one_threshold_replaces_the_other(folder, file, flags, in_force):
    (folder / "streamfim.toml").write_text(file)
    assert in_force in call(f"mine book.csv {flags}").stderr


def test_several_values_replace_and_do_not_add(folder):
    def items(flags="", **env):
        rows = call(f"mine book.csv --find frequent --max-length 1 --output jsonl {flags}", env=env).rows
        return "".join(sorted(row["items"][0][1] for row in rows))

    (folder / "streamfim.toml").write_text('\ufeffignore_item = ["I1", "I2"]\r\n', "utf-8")
    assert items() == "345"
    assert items(STREAMFIM_IGNORE_ITEM="I3") == "1245"
    assert items(STREAMFIM_IGNORE_ITEM='["I3", "I4"]') == "125"
    assert items("--ignore-item I4 --ignore-item I5", STREAMFIM_IGNORE_ITEM="I3") == "123"


def test_another_file_is_named_by_flag_or_variable(folder):
    (folder / "streamfim.toml").write_text("min_count = 2")
    (folder / "other.toml").write_text("min_count = 6\noutput = 'CSV'")
    assert "--min-count 6" in call("mine book.csv --config other.toml").stderr
    assert call("mine book.csv", env={"STREAMFIM_CONFIG": "other.toml"}).stdout.startswith("antecedent,consequent,")
    assert "lost.toml: No such file" in call("mine book.csv --config lost.toml", status=2).stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"min_cuont = 2", "did you mean 'min_count'?"),
        (b"min_count = 0", "min_count: 0 is not a whole number of at least 1"),
        (b"find = ['rules']", "find: give one value"),
        (b"window = 30d", 'line 1, column 12); write settings as in window = "30d"'),
        (b"[mining]\nmin_count = 2", "not in a section such as [mining]"),
        ("item = 'thé'".encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_fault_in_the_file_names_the_file(folder, text, cause):
    (folder / "streamfim.toml").write_bytes(text)
    said = call("mine book.csv", status=2).stderr
    assert said.startswith("Error: streamfim.toml: ")
    assert cause in said


def test_a_fault_in_a_variable_names_the_variable():
    assert "STREAMFIM_WINDOW: '30' is not" in call("mine book.csv", env={"STREAMFIM_WINDOW": "30"}, status=2).stderr
    assert "must be true or false" in call("run", env={"STREAMFIM_UNTIL_END": "perhaps"}, status=2).stderr
    said = call("mine book.csv", env={"STREAMFIM_MINCOUNT": "3", "STREAMFIM_SERVICE_PORT": "80"}).stderr
    assert "STREAMFIM_MINCOUNT is no setting; did you mean STREAMFIM_MIN_COUNT?" in said
    assert "SERVICE_PORT" not in said


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("mien book.csv", "No such command"),
        ("mine", "Missing argument"),
        ("mine book.csv --min-suport 1%", "--min-support"),
        ("mine book.csv lost.csv", "lost.csv: No such file"),
        ("mine .", "Is a directory"),
        ("mine kafka://127.0.0.1/orders", "`streamfim run --source` reads a topic"),
        ("mine book.csv --min-support 20", "a count as --min-count"),
        ("mine book.csv --min-confidence 50", "50 is more than 100%; write a share as 0.01 or 1%."),
        ("mine book.csv --min-support 1% --min-count 2", "not both"),
        ("mine book.csv --min-measure lift=high", "'high' is not a number"),
        ("mine book.csv --algorithm fp-growth", "did you mean 'fpgrowth'?"),
        ("mine book.csv --sort Lift", "did you mean 'lift'?"),
        ("mine book.csv --output xml", "not one of table, jsonl, csv, parquet"),
        ("mine book.csv --output csv --explain", "goes with --output table"),
        ("mine book.csv --from 2026-02-01 --to 2026-01-01", "later than --from"),
        ("mine book.csv --timezone Paris", "not a time zone"),
        ("mine book.csv --segment UK", "--segment-field"),
        ("mine book.csv --level brand", "needs --catalogue"),
        ("mine book.csv --catalogue lost.csv", "lost.csv: No such file"),
        ("mine book.csv --plugin lost.py", "no file lost.py"),
        ("mine book.csv --min-count 1 --max-itemsets 3", "--min-count"),
        ("changes --min-count 2", "--min-count needs a FILE"),
        ("changes book.csv --window 7d", "two windows"),
        ("explain --if a --then b --layout lines", "--layout needs a FILE"),
        ("explain book.csv --if I1 --then I1", "no item in common"),
        ("explain book.csv --if i1 --then I2", "did you mean 'I1'?"),
        ("send book.csv orders", "kafka://HOST:PORT"),
        ("demo --seconds nan", "--seconds"),
    ],
)
def test_bad_input_exits_with_2_and_its_cause(command, cause):
    done = call(command, status=2)
    assert cause in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize("command", ["rules", "itemsets", "changes", "recommend a", "status", "segments", "rejected"])
def test_a_missing_store_exits_with_1_and_is_not_made(folder, command):
    assert "no store streamfim.db; start `streamfim run`" in call(command, status=1).stderr
    assert not (folder / "streamfim.db").exists()


@pytest.mark.parametrize("name", streamfim.commands)
def test_help_has_every_flag_and_lists_no_argument_as_one(name):
    done = call(f"{name} --help")
    flags = {flag for parameter in streamfim.commands[name].params for flag in parameter.opts if flag[0] == "-"}
    assert flags <= set(done.stdout.split())
    assert not any(line.startswith(("FILE...", "[FILE", "ITEM...")) for line in done.lines)
