"""Text tables: the four layouts, as people save them, and the ambiguities that need a flag."""

import shlex

import pytest

from streamfim.core.errors import InputError
from tests.events.reading import read

BASKETS = [["bread", "milk"], ["bread", "eggs", "tea"], ["milk"]]
SAMPLES = {
    "baskets": "bread,milk\neggs,bread,tea\nmilk\n",
    "numbered columns": "TID,Item 1,Item 2,Item 3\n1,bread,milk,\n2,eggs,bread,tea\n3,milk,,\n",
    "spilling": "TID,Items\nT1,bread,milk\nT2,eggs,bread,tea\nT3,milk\n",
    "lines": "order_id,sku,qty\n1,bread,1\n1,milk,2\n2,eggs,1\n2,bread,1\n2,tea,3\n3,milk,1\n3,tea,-1\n",
    "onehot": "bread,milk,eggs,tea\n1,1,0,0\n1,0,1,1\n0,1,0,0\n",
    "indexed": ",bread,milk,eggs,tea\n0,True,True,False,False\n1,True,False,True,True\n2,False,True,False,False\n",
    "crosses": "Receipt,bread,milk,eggs,tea\nA,x,x,,\nB,x,,x,x\nC,,x,,\n",
}
VARIANTS = {
    "clean": lambda text: text,
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", " , "),
    "byte-order mark": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no last line end": lambda text: text[:-1],
    "padding": lambda text: text.replace("\n", ",,\n") + ",,,\n\n",
    "empty rows": lambda text: text.replace("\n", "\n\n"),
    "quotes": lambda text: '"' + text.replace(",", '","').replace("\n", '"\n"')[:-1],
    "sep line": lambda text: "sep=|\n" + text.replace(",", "|"),
    "code fence": lambda text: f"```csv\n{text}```\n",
}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("sample", SAMPLES)
def test_a_file_as_people_save_it_reads_as_a_clean_one(sample, variant):
    outcome = read(VARIANTS[variant](SAMPLES[sample]))
    assert (outcome.baskets, outcome.rejected) == (BASKETS, {})


@pytest.mark.parametrize("title", ["Sales report\n\n", "Products\n", "Exported,2026-03-01\nBy,Ann\n\n"])
@pytest.mark.parametrize("sample", ["numbered columns", "lines", "onehot", "indexed"])
def test_a_title_above_the_header_is_passed_over(sample, title):
    assert read(title + SAMPLES[sample]).baskets == BASKETS


@pytest.mark.parametrize("sample", SAMPLES)
def test_the_printed_flags_give_the_same_reading(sample):
    guessed = read(SAMPLES[sample])
    words = shlex.split(guessed.description.partition("read with ")[2])
    settings = {flag[2:].replace("-", "_"): value for flag, value in zip(words[::2], words[1::2], strict=True)}
    told = read(SAMPLES[sample], **settings)
    assert (told.baskets, told.description) == (BASKETS, guessed.description)


@pytest.mark.parametrize(
    ("text", "baskets"),
    [
        ("bread,milk", [["bread", "milk"]]),
        ("bread,milk\nbeer,eggs\n", [["bread", "milk"], ["beer", "eggs"]]),
        ("a,b,,\na,,,\nNA,b,,\n", [["a", "b"], ["a"], ["NA", "b"]]),
        ("7,x\n007,x\n", [["7", "x"], ["007", "x"]]),
        ('"a,b",c\na,"b,c"\n', [["a,b", "c"], ["a", "b,c"]]),
        ("x,y\nx,y\nx\n", [["x", "y"], ["x", "y"], ["x"]]),
        ("1,2,5\n2,4\n2,3\n1,2,4\n", [["1", "2", "5"], ["2", "4"], ["2", "3"], ["1", "2", "4"]]),
        ("item1,item2\nitem3,item1\n", [["item1", "item2"], ["item1", "item3"]]),
        ("product,cart\nhome,product\n", [["cart", "product"], ["home", "product"]]),
        ("Items\na,b\nc\n", [["a", "b"], ["c"]]),
        ('"a,b"\n"b,c"\n', [["a", "b"], ["b", "c"]]),
        ('id,items\n1,"a, b"\n2,c\n', [["a", "b"], ["c"]]),
        (",cart\n0,\"['a,b', 'c']\"\n1,['d']\n", [["a,b", "c"], ["d"]]),
        ("date,milk\n1,0\n1,1\n0,1\n", [["date"], ["date", "milk"], ["milk"]]),
        ("id,a,b,c\n1,0,2,1\n2,1,0,0\nTotal,1,2,1\n", [["b", "c"], ["a"]]),
        ("order,item\n1,a\norder,item\n2,b\n", [["a"], ["b"]]),
        ("a,b,c\n0E+00,1,1\n1E+00,0,1\n0E+00,1,0\n", [["b", "c"], ["a", "c"], ["b"]]),
        ("order,item\n", []),
        ("", []),
    ],
)
def test_files_that_need_no_flag(text, baskets):
    assert read(text).baskets == baskets


TABLE = "colour,size\nred,S\nblue,L\nred,L\n,S\nblue,S\n"


@pytest.mark.parametrize(
    ("text", "flag", "settings", "first"),
    [
        ("1,a,b\n2,b\n3,a\n", "--id-field 1", {"id_field": "1"}, ["a", "b"]),
        ("1,a,b\n2,b\n3,a\n", "--id-field none", {"id_field": "none"}, ["1", "a", "b"]),
        ("T100,I1,I2\nT200,I2\nT300,I1\n", "--id-field 1", {"id_field": "1"}, ["I1", "I2"]),
        (TABLE, "--layout table", {"layout": "table"}, ["colour=red", "size=S"]),
        (TABLE, "--layout baskets", {"layout": "baskets"}, ["colour", "size"]),
        ("Beleg,Ware\n1,a\n1,b\n", "--items-field", {"id_field": "beleg", "items_field": "WARE"}, ["a", "b"]),
        ("user,item\n1,a\n1,b\n", "--id-field", {"id_field": "user"}, ["a", "b"]),
        ("who,a,b\nAnn,1,0\nBo,0,1\n", "--id-field", {"id_field": "who"}, ["a"]),
        ("a,b,c,Notes\n1,0,1,ok\n0,1,1,ok\n", "--ignore-column", {"ignore_column": "notes"}, ["a", "c"]),
        ("1,0,1\n0,1,1\n1,1,0\n", "no header", {"layout": "baskets"}, ["0", "1"]),
        ("Report\n\na,b\nb\n", "--skip-rows 1", {"skip_rows": 1}, ["a", "b"]),
        ("a;b,c\nd;e,f\n", "--delimiter", {"delimiter": ";"}, ["a", "b,c"]),
        ("a b\nb c\n", "--delimiter space", {"delimiter": "space"}, ["a", "b"]),
        ("tid,items\n1,a b\n2,b c\n3,a c\n", "--item-separator space", {"item_separator": "space"}, ["a", "b"]),
        ("café,thé\n".encode("cp1252"), "--encoding", {"encoding": "windows-1252"}, ["café", "thé"]),
        ("面包,牛奶\n".encode("gb18030"), "--encoding", {"encoding": "gb18030"}, ["牛奶", "面包"]),
        ("a\tb\n".encode("utf-16"), "--encoding", {"encoding": "utf-16"}, ["a", "b"]),
    ],
)
def test_an_ambiguous_file_names_the_flag_that_settles_it(text, flag, settings, first):
    with pytest.raises(InputError, match=flag):
        read(text, name="orders.txt")
    assert read(text, name="orders.txt", **settings).baskets[0] == first


@pytest.mark.parametrize(
    ("text", "settings", "baskets"),
    [
        ("colour,notes\nred,ok\n", {"layout": "table", "ignore_column": "notes"}, [["colour=red"]]),
        ("Ann,a,b\nBo,b\n", {"ignore_column": "1"}, [["a", "b"], ["b"]]),
        ("order,sku,product\n1,7,tea\n1,8,jam\n", {"ignore_column": "sku"}, [["jam", "tea"]]),
    ],
)
def test_an_ignored_column_gives_no_items(text, settings, baskets):
    assert read(text, **settings).baskets == baskets


@pytest.mark.parametrize(("before", "after", "line"), [("// exported\n", "", 1), ("```json\n", "", 1), ("", ",", 5)])
def test_a_fault_in_a_json_array_is_named_by_its_line(before, after, line):
    with pytest.raises(InputError, match=f"JSON is malformed.* on line {line}"):
        read(f'{before}[\n {{\n  "items": ["a"]\n }}{after}\n]\n', name="orders.json")


def test_a_misspelt_column_is_named():
    with pytest.raises(InputError, match=r"orders\.csv: --segment-field.*did you mean 'Country'"):
        read("order,sku,Country\n1,a,UK\n", segment_field="Contry")


def test_each_row_left_out_has_its_reason():
    rows = ["1,a,1,UK", "1,b,0,UK", "2,a,1,FR", "3,,1,UK", ",a,1,UK", "4,a,many,UK", "5,a,1,UK,x", "6,c,1,UK"]
    outcome = read("\n".join(["order,sku,qty,land", *rows]), where="land=UK", segment_field="land")
    assert (outcome.offsets, outcome.segments, outcome.batches[-1].end) == ([2, 9], ["UK", "UK"], 10)
    assert outcome.skipped == {
        3: "the quantity is zero or negative",
        4: "does not match --where",
        5: "no item in this order line",
    }
    assert list(outcome.rejected) == [6, 7, 8]


def test_only_the_sign_of_a_quantity_matters():
    bought = ["1", "0,5", "1.234,5", "1 200", "2e0", "２", "3 pcs"]
    returned = ["0", "0,00", "-1", "−1", "(2)", "2-", "0e5"]
    text = "order;sku;qty\n" + "".join(f"1;{quantity};{quantity}\n" for quantity in bought + returned)
    outcome = read(text)
    assert (outcome.baskets, outcome.rejected) == ([sorted(bought)], {})


@pytest.mark.parametrize(
    "written",
    ["2026-03-14 09:30", "14/03/2026 09:30", "3/14/26 9:30 AM", "14.03.2026 09:30:00", "2026/03/14 09:30",
     "14 Mar 2026 09:30", "Sat 14 March 2026 10:30 GMT+2", "46095.3958333", "20260314093000",
     "2026年3月14日 9:30"],
)  # fmt: skip
def test_ways_to_write_a_date(written):
    assert read(f"order,sku,date\n1,a,{written}\n", timezone="Europe/Paris").times == ["2026-03-14T08:30:00Z"]


def test_a_date_and_a_time_in_two_columns():
    outcome = read("Date,Time,Transaction,Item\n2026-03-14,9:58:11,1,a\n,10:00,2,b\n")
    assert (outcome.times, outcome.rejected) == (["2026-03-14T09:58:11Z"], {3: "the time is missing"})


def test_the_order_of_day_and_month_is_proved_by_a_later_row_or_asked_for():
    text = "order,sku,date\n" + "1,a,03/04/2026\n" * 20_000
    assert read(text + "2,a,04/13/2026\n").times[0] == "2026-03-04T00:00:00Z"
    assert read(text, date_order="dmy").times[0] == "2026-04-03T00:00:00Z"
    for unclear in (text, text + "2,a,04/13/2026\n3,a,13/04/2026\n"):
        with pytest.raises(InputError, match="--date-order"):
            read(unclear)
