"""`mine`, `explain` and `evaluate` on files."""

import pytest

from tests.cli.calling import as_lines, call


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("online_retail.csv.gz", "20,728 baskets of 3,941 items."),
        ("groceries.csv", "9,835 baskets of 169 items."),
        ("retail.dat", "88,162 baskets of 16,470 items."),
        ("mushroom.dat", "8,124 baskets of 119 items."),
        ("chess.dat", "3,196 baskets of 75 items."),
        ("T10I4D100K.dat", "100,000 baskets of 870 items."),
        ("BMS-WebView-1.dat", "59,602 baskets of 497 items."),
        ("inquisition.basket", "10 baskets of 40 items."),
        ("inquisition2.basket", "10 baskets of 40 items."),
        ("as-saved/Market_Basket_Optimisation.csv", "7,501 baskets of 119 items."),
        ("as-saved/basket_analysis_TRUE_FALSE.csv", "999 baskets of 16 items."),
        ("as-saved/Groceries_dataset_long.csv", "14,963 baskets of 166 items."),
        ("as-saved/mercado_utf8_trailing_commas.csv", "10 baskets of 5 items."),
    ],
)
@pytest.mark.slow
def test_public_data_needs_no_flag(data, name, said):
    assert said in call("mine --min-support 90%", data / name).stderr.splitlines()


def test_files_and_standard_input_together_count_an_order_once(folder):
    (folder / "lines.csv").write_text("Order ID,SKU,Qty\n1,a,1\n1,b,1\n2,a,1\n2,b,-1\n")
    events = as_lines([{"id": 1, "items": ["a", "b"]}, {"id": 3, "items": ["b"]}])
    done = call("mine lines.csv - --find frequent --min-count 1 --output jsonl", input=events)
    assert [(row["items"], row["count"]) for row in done.rows] == [(["a"], 2), (["b"], 2), (["a", "b"], 1)]
    assert "--id-field 'Order ID' --items-field SKU --quantity-field Qty" in done.stderr
    assert "lines.csv: Left out 1 row, the first at row 5: the quantity is zero or negative." in done.stderr


def test_a_file_with_no_readable_row_is_refused():
    said = call("mine - --items-field products", input=as_lines([{"basket": ["a"]}]), status=2).stderr
    assert "the items field is missing" in said
    assert "does not match --where" in call("mine book.csv --where 1=I9", status=2).stderr


def test_items_that_look_alike_are_pointed_out():
    said = call("mine -", input="Milk,green tea\nmilk,green\xa0tea\nmilk,jam\n").stderr
    assert "'Milk' and 'milk' look alike but are counted apart, as are the spellings of 1 more item." in said
    assert "look alike" not in call("mine book.csv").stderr


def test_a_catalogue_that_names_nothing_is_pointed_out(folder):
    (folder / "names.csv").write_text("sku,name\n1,Radio\n")
    assert "names.csv names none of the items, such as 'I1'" in call("mine book.csv --catalogue names.csv").stderr


def work(algorithm, flags=""):
    """Mine the textbook's baskets with the algorithm showing its work."""
    return call(f"mine book.csv --min-count 2 --explain --algorithm {algorithm} {flags}")


def test_apriori_shows_the_textbooks_candidates():
    lines = work("apriori").lines
    assert [line for line in lines if line.startswith("Level")] == [
        "Level 1: 5 candidates, 5 after pruning, 5 frequent",
        "Level 2: 10 candidates, 10 after pruning, 6 frequent",
        "Level 3: 6 candidates, 2 after pruning, 2 frequent",
        "Level 4: 1 candidate, 0 after pruning, 0 frequent",
    ]
    assert "{I1, I3, I5} pruned: {I3, I5} is not frequent" in lines
    frequent = [line.split(" frequent")[0] for line in lines if line.startswith("{") and "pruned" not in line]
    found = [line.translate(str.maketrans("", "", "{}I, ")) for line in frequent if "rare" not in line]
    assert " ".join(found) == "1:6 2:7 3:6 4:2 5:2 12:4 13:4 15:2 23:4 24:2 25:2 123:2 125:2"


def test_fpgrowth_shows_the_textbooks_tree():
    done = work("fpgrowth")
    tree = ["root", "├─ I2: 7", "│  ├─ I1: 4", "│  │  ├─ I5: 1", "│  │  ├─ I4: 1", "│  │  └─ I3: 2"]
    tree += ["│  │     └─ I5: 1", "│  ├─ I4: 1", "│  └─ I3: 2", "└─ I1: 2", "   └─ I3: 2"]
    assert "\n  ".join(tree) in done.stdout
    assert "I1: 6 nodes I1: 4 → I1: 2" in done.lines
    index = done.lines.index("I5 {I2, I1}: 1 {I2, I1, I3}: 1")
    assert done.lines[index + 1] == "its conditional tree keeps I2: 2, I1: 2"


def test_eclat_shows_the_textbooks_id_lists():
    lists = {"{I1}: 6 baskets 1 4 5 7 8 9", "{I1, I2, I5}: 2 baskets 1 8", "{I1, I4}: 1 baskets 4 too rare"}
    assert lists <= set(work("eclat").lines)


def test_auto_shows_all_three_and_then_the_rules():
    lines = work("auto", "--min-confidence 0.7 --item I5").lines
    assert [line.split(",")[0] for line in lines if ", at a count of 2." in line] == ["apriori", "fpgrowth", "eclat"]
    rules = {line.split(" 2 ")[0] for line in lines if " → " in line and ":" not in line}
    assert rules == {"I1, I5 → I2", "I2, I5 → I1", "I5 → I1, I2", "I5 → I1", "I5 → I2"}


def test_the_work_keeps_to_the_length_and_to_small_files():
    assert "{I1, I2, I3}" not in work("auto", "--max-length 2").stdout
    assert "at most 50 baskets" in call("mine - --explain", input="a,b\n" * 51, status=2).stderr
    assert "does not show its work" in call("mine book.csv --explain --algorithm incremental", status=2).stderr


def test_explain_gives_the_table_and_every_measure():
    text = "x,y\n" * 6 + "x\n" * 2 + "y\n" * 4 + "z\n" * 8
    done = call("explain - --if x --then y", input=text, columns=80)
    assert {"x → y", "baskets with y without", "with x 6 2", "without 4 8"} <= set(done.lines)
    assert "6 of the 8 baskets with x also hold y: 75%, against 50% of all baskets" in done.stdout
    assert max(map(len, done.stdout.splitlines())) <= 80
    (row,) = call("explain - --if x --then y --output jsonl", input=text).rows
    known = {"leverage": 0.1, "conviction": 2, "zhang": 5 / 9, "odds_ratio": 6, "chi2": 10 / 3, "fisher": 713 / 8398}
    assert {name: row[name] for name in known} == pytest.approx(known)


def test_explain_takes_two_items_that_never_meet():
    assert call("explain book.csv --if I4 --then I5").lines[-1] == "No basket holds I4 together with I5."


def test_a_catalogue_names_the_items_in_the_work_and_in_the_question(folder):
    (folder / "names.csv").write_text("sku,name\nI1,Radio\nI5,Battery\n")
    assert "{Battery [I5], Radio [I1]}: 2 frequent" in work("apriori", "--catalogue names.csv").lines
    assert call("explain book.csv --catalogue names.csv --if Battery --then I1").lines[0] == "Battery [I5] → Radio [I1]"


def test_evaluate_beats_best_sellers_where_items_come_in_pairs():
    events = [{"time": f"2026-03-{day:02}", "items": [f"a{n}", f"b{n}"]} for day in range(1, 21) for n in range(20)]
    done = call("evaluate - --window 7d --output jsonl", input=as_lines(events))
    partners, sellers = done.rows
    assert (partners["method"], partners["carts"], partners["hit_rate"]) == ("partners", 40, 1)
    assert sellers["hit_rate"] < 0.6
    assert "Tested on 2 days" in done.stderr
    heading = "method carts hit_rate coverage with partners window ± commonest in lists"
    assert call("evaluate -", input=as_lines(events)).lines[0] == heading


def test_an_unexpected_end_of_file_is_named_and_not_taken_for_ctrl_d(monkeypatch):
    def end_early(*_):
        raise EOFError("Ran out of input")

    monkeypatch.setattr("streamfim.cli.offline.with_result", end_early)
    (error,) = call("mine book.csv", status=1).stderr.splitlines()
    assert error == "Error: a file or connection ended too early: EOFError('Ran out of input')."
