"""Files as shops and tools write them read right, or get a question whose first suggestion reads them right."""

import json
import re
import shlex
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import streamfim
from tests.cli.calling import call

BASKETS = [["oats", "milk"], ["oats", "milk", "figs"], ["rye"], ["oats", "rye"], ["milk", "figs"], ["oats", "milk"]]
COUNTS = Counter(item for basket in BASKETS for item in basket)
_FLAGS = re.compile(r"(?:give|may be) ((?:--[a-z-]+(?: (?!--|if |or |to )(?:'[^']*'|[^\s,;]*[^\s,;.]))? ?)+)", re.I)


def table(header, row, delimiter=",", cancelled=None):
    """A line for each item. `row` takes the order's number, the line's place from 0, the item and the order's state."""
    orders = [(basket, False) for basket in BASKETS] + [(["oats", "salt"], True)] * bool(cancelled)
    rows = [
        row(number, place, item, cancelled if is_cancelled else None)
        for number, (basket, is_cancelled) in enumerate(orders, 1)
        for place, item in enumerate(basket)
    ]
    return "\n".join([*filter(None, [header]), *rows]).replace(",", delimiter) + "\n"


def rows(header, row):
    return (
        "\n".join([*filter(None, [header]), *(row(number, basket) for number, basket in enumerate(BASKETS, 1))]) + "\n"
    )


def padded(basket, filler=""):
    return ",".join([*basket, filler, filler][:3])


def first(place, cell):
    return "" if place else cell


def records(make):
    return table("", lambda number, place, item, _: json.dumps(make(number, place, item)))


ARFF = "% sales\n@RELATION shop\n" + "".join(f"@attribute '{item}' {{VALUES}}\n" for item in COUNTS) + "@data\n"
READ = {
    "shopify.csv": table(
        "Name,Email,Financial Status,Created at,Lineitem quantity,Lineitem name,Lineitem sku,"
        "Cancelled at,Id,Receipt Number",
        lambda n, p, item, gone: (
            f"#10{n},u{n}@x.org,{first(p, 'paid')},2026-03-0{n} 10:00:00 -0500,1,{item},"
            f"{'S1' if item == 'rye' else ''},{first(p, gone or '')},{first(p, 770 + n)},"
        ),
        cancelled="2026-03-08 11:00:00 -0500",
    ),
    "shopify-with-one-date-an-order.csv": table(
        "Name,Created at,Lineitem quantity,Lineitem name",
        lambda n, p, item, _: f"#10{n},{first(p, f'2026-03-0{n}')},1,{item}",
    ),
    "etsy.csv": table(
        "Sale Date,Item Name,Buyer,Quantity,Price,Transaction ID,Listing ID,Date Paid,Order ID,SKU",
        lambda n, p, item, _: f"03/0{n}/26,{item},buyer{n},1,4.50,90{n}{p},55{len(item)},03/0{n}/2026,31{n},",
    ),
    "square.csv": table(
        "Date,Time,Category,Item,Qty,Price Point Name,SKU,Gross Sales,Transaction ID,Payment ID,Event Type,Customer ID",
        lambda n, p, item, back: f"2026-03-0{n},09:00:00,Food,{item},{back or 1.0},Regular,,$2.00,t{n}x,p{n}x,Payment,",
        cancelled="-1.0",
    ),
    "amazon.txt": table(
        "amazon-order-id,merchant-order-id,purchase-date,last-updated-date,order-status,product-name,sku,asin,quantity",
        lambda n, p, item, gone: (
            f"111-00{n},,2026-03-0{n}T08:00:00+00:00,2026-03-09,{gone or 'Shipped'},A {item},{item},B0,1"
        ),
        delimiter="\t",
        cancelled="Cancelled",
    ),
    "woocommerce.csv": rows(
        "Date,Order #,Status,Customer,Customer type,Product(s),Items sold",
        lambda n, basket: f'2026-03-0{n},7{n},completed,,new,"{", ".join(f"{n}× {item}" for item in basket)}",{n}',
    )
    + '2026-03-08,78,cancelled,,new,"1× oats, 1× salt",2\n2026-03-09,79,refunded,,new,-1× oats,-1\n',
    "woocommerce-lines.csv": table(
        "Order Number,Order Status,Order Date,SKU,Item #,Item Name,Quantity",
        lambda n, p, item, gone: f"{n},{gone or 'Completed'},2026-03-0{n},,{p + 1},{item},1",
        cancelled="wc-cancelled",
    ),
    "line-numbers.csv": table("Bill No,Item No,Description", lambda n, p, item, _: f"{n},{10 * p + 10},{item}"),
    "id-of-each-line.csv": table("Transaction ID,Receipt,Item", lambda n, p, item, _: f"{n}{p},R{n},{item}"),
    "short.csv": table("id,Wares", lambda n, p, item, _: f"{n},{item}"),
    "trx.csv": table("TRX_ID,PRODUCT", lambda n, p, item, _: f"T{n},{item}"),
    "unknown-id.csv": table("Kassenbon,Product", lambda n, p, item, _: f"{n},{item}"),
    "unknown-names.csv": table("Nota,Tanggal,Barang", lambda n, p, item, _: f"{n},2026-03-0{n},{item}"),
    "pizza.csv": table("details_id,order_id,pizza_id,quantity", lambda n, p, item, _: f"{n}{p},{n},{item},1"),
    "size.csv": rows("Transaction,Item 1,Item 2,Item 3", lambda n, basket: f"{len(basket)},{padded(basket)}"),
    "pandas.csv": rows("0,1,2", lambda n, basket: padded(basket)),
    "from-r.csv": rows("V1,V2,V3", lambda n, basket: padded(basket, "NA")),
    "nan.csv": rows("", lambda n, basket: padded(basket, "nan")),
    "price.csv": rows("", lambda n, basket: f"{padded(basket)},{n}.50"),
    "total.csv": rows("", lambda n, basket: f"{padded(basket)},{n}.50") + "Total,,,24.00\n",
    "last-comma.csv": rows("", lambda n, basket: padded(basket, "NA") + ","),
    "price-last.csv": rows("", lambda n, basket: f"{','.join(basket)},£{n}.50"),
    "dates.csv": rows("", lambda n, basket: f"2026-03-0{n},{','.join(basket)}"),
    "braces.csv": rows("order,items", lambda n, basket: f'{n},"{{{",".join(basket)}}}"'),
    "printed-lists.txt": rows("", lambda n, basket: str(basket)),
    "sets.txt": rows("", lambda n, basket: f"{{{', '.join(basket)}}}"),
    "one-word.csv": rows("Baskets", lambda n, basket: "|".join(basket)),
    "dense.arff": rows(
        ARFF.replace("VALUES", "t"), lambda n, basket: ",".join("t" if item in basket else "?" for item in COUNTS)
    ),
    "sparse.arff": rows(
        ARFF.replace("VALUES", "0, 1"),
        lambda n, basket: "{" + ", ".join(f"{at} 1" for at, item in enumerate(COUNTS) if item in basket) + "}",
    ),
    "lines.jsonl": records(lambda n, p, item: {"id": 10 * n + p, "order_id": n, "sku": item, "qty": 1}),
    "joined.jsonl": rows("", lambda n, basket: json.dumps({"id": n, "items": ",".join(basket)})),
    "products.jsonl": rows("", lambda n, basket: json.dumps({"order_no": n, "products": basket})),
    "wrapped.json": json.dumps({"count": 6, "orders": [{"id": n, "items": one} for n, one in enumerate(BASKETS)]}),
    "wrapped-lists.json": json.dumps({"baskets": BASKETS}, indent=1),
}
ASKED = {
    "first-lines.csv": table(
        "Invoice,Date,Product", lambda n, p, item, _: f"{first(p, n)},{first(p, '2026-03-01')},{item}"
    ),
    "title.csv": rows("Sales of the week", lambda n, basket: ",".join(basket)),
    "foreign-word.csv": rows("Einkauf", lambda n, basket: ",".join(basket)),
    "remarks.csv": rows("", lambda n, basket: f"{padded(basket)},{'by card' if n % 2 else ''}"),
    "own-columns.csv": rows(",".join(COUNTS), lambda n, basket: ",".join(item * (item in basket) for item in COUNTS)),
    "no-header.csv": table("", lambda n, p, item, _: f"{p + 1},{n},{item},{n}.20"),
    "two-unknown.csv": table("Bon,Ware,Kasse", lambda n, p, item, _: f"{n},{item},{'links' if n % 2 else 'rechts'}"),
    "cancelled-line.csv": table("order,sku,status", lambda n, p, item, _: f"{n},{item},sold") + "6,salt,Cancelled\n",
    "objects.jsonl": rows("", lambda n, basket: json.dumps({"order_id": n, "items": [{"sku": one} for one in basket]})),
    "wrapped-objects.json": json.dumps(
        {"data": [{"id": 1 + n, "products": [{"title": item} for item in one]} for n, one in enumerate(BASKETS)]}
    ),
}
REFUSED = {
    "utility.txt": ("3 5:8:3 5\n3:2:2\n", "utility file of SPMF"),
    "sequences.txt": ("1 -1 2 3 -1 -2\n2 -1 -2\n", "sequence file of SPMF"),
    "printed.jsonl": ("{'items': ['a']}\n", "json.dumps"),
    "container.avro": ("Obj\x01\x04", "Avro container"),
    "bits.json": ("[[0, 1, 1], [1, 0, 1]]", "one-hot"),
    "returns.csv": ("order,sku,qty\n1,a,-1\n1,b,-1\n", "zero or negative"),
    "alone.csv": ("order,sku\n" + "".join(f"{n},a{n % 5}\n" for n in range(50)), "baskets of one item"),
    "late-gaps.csv": (
        "order,sku\n" + "1,a\n1,b\n" * 200 + "2,\n" * 200,
        "200 of 600 order lines have nothing in 'sku'",
    ),
    "lost-ids.csv": ("order,sku\n" + "1,a\n1,b\n" * 10 + ",c\n" * 10, "10 of 30 order lines have no id"),
}


def counts_of(path, *flags):
    found = call("mine --find frequent --max-length 1 --min-count 1 --output jsonl", path, *flags).rows
    return {row["items"][0]: (row["count"], row["support"]) for row in found}


EXPECTED = {item: (count, count / len(BASKETS)) for item, count in COUNTS.items()}


@pytest.mark.parametrize("name", READ)
def test_a_file_reads_right_with_no_flags_and_with_those_that_are_shown(tmp_path, name):
    path = tmp_path / name
    path.write_text(READ[name])
    assert counts_of(path) == EXPECTED
    shown = call("inspect", path).stdout.splitlines()[0].partition("read with ")[2]
    assert counts_of(path, *shlex.split(shown)) == EXPECTED


@pytest.mark.parametrize("name", ASKED)
def test_the_first_suggestion_reads_a_file_right(tmp_path, name):
    path = tmp_path / name
    path.write_text(ASKED[name])
    question = call("mine", path, status=2).stderr.splitlines()[-1]
    assert counts_of(path, *shlex.split(_FLAGS.findall(question)[0])) == EXPECTED, question


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_its_cause(tmp_path, name):
    text, cause = REFUSED[name]
    (tmp_path / name).write_text(text)
    assert cause in call("mine", tmp_path / name, status=2).stderr


def test_a_flag_is_taken_at_its_word(tmp_path):
    (tmp_path / "alone.csv").write_text(REFUSED["alone.csv"][0])
    assert counts_of(tmp_path / "alone.csv", "--id-field", "order")["a0"] == (10, 0.2)


def test_a_wrong_path_gets_the_right_one(tmp_path):
    path = tmp_path / "orders.json"
    path.write_text(ASKED["wrapped-objects.json"])
    question = call("mine --items-field data[].products[].title", path, status=2).stderr
    assert counts_of(path, *shlex.split(_FLAGS.findall(question)[0])) == EXPECTED


def test_a_word_for_no_value_among_other_items_is_an_item(tmp_path):
    (tmp_path / "regions.csv").write_text("EU,NA\nNA,EU\nAS,NA\n")
    assert counts_of(tmp_path / "regions.csv")["NA"] == (3, 1)


def test_ids_are_filled_down_across_blocks():
    orders = [(number if place == 0 else None, item) for number in range(20_001) for place, item in enumerate("abc")]
    result = streamfim.mine(pd.DataFrame(orders, columns=["order", "sku"]), fill_down=True, min_support=1)
    assert (result.baskets, len(result.itemsets)) == (20_001, 7)


def test_lists_of_zeros_and_ones_are_one_hot_or_asked_about():
    matrix = [[1, 0, 1], [1, 1, 1], [0, 0, 1]]
    with pytest.raises(streamfim.InputError, match="columns="):
        streamfim.mine(matrix)
    expected = list(streamfim.mine(np.array(matrix), columns="abc", min_count=1).itemsets)
    assert list(streamfim.mine(matrix, columns="abc", min_count=1).itemsets) == expected


def test_inspect_shows_the_first_baskets_and_what_is_left_out(tmp_path):
    (tmp_path / "square.csv").write_text(READ["square.csv"])
    lines = call("inspect", tmp_path / "square.csv").lines
    assert lines[3] == "t1x 2026-03-01T09:00:00Z oats, milk"
    assert lines[-2:] == [
        "6 baskets of 4 items, with 2.0 in a basket.",
        "Left out 2 rows, the first at row 14: the quantity is zero or negative.",
    ]
    assert [path.name for path in tmp_path.iterdir()] == ["square.csv"]


@pytest.mark.slow
def test_inspect_reads_a_topic_and_names_the_flags_that_fit(broker, kafka_client):
    topic = broker.create_topic(2)
    broker.send(topic, map(json.loads, READ["products.jsonl"].splitlines()))
    command = f"inspect {broker.url(topic)} --kafka-client {kafka_client}"
    [flags] = _FLAGS.findall(call(command, status=2).stdout)
    assert "6 baskets of 4 items, with 2.0 in a basket." in call(f"{command} {flags}").lines
