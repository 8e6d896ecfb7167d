"""Every release must open the stores that earlier ones wrote, and go on with them."""

import shutil
from pathlib import Path

import pytest

import streamfim
from streamfim.formats.state import VERSION
from streamfim.store.protocol import CompareAndSet
from streamfim.testing import oracle
from tests.service.running import stored_partitions, stream_of, to_end, written
from tests.store.specimen import EDITS, HOUR, IN_FILE, ON_TOPIC, SETTINGS, SHOP, SHOP_ORDERS, START, WHOLE_FILE
from tests.support.servers import RedisServer

FIXTURES = sorted(Path(__file__).with_name("fixtures").glob("*/*"))


def name_of(path):
    return f"{path.parent.name}/{path.name}"


@pytest.fixture(params=FIXTURES, ids=name_of)
def old_store(request, tmp_path):
    if request.param.suffix == ".sqlite":
        yield shutil.copy(request.param, tmp_path)
    else:
        shutil.copy(request.param, tmp_path / "dump.rdb")
        with RedisServer(tmp_path) as server:
            yield server.url


@pytest.fixture
def edits(request):
    """The events that the store holds beside those that every version has."""
    return [] if request.node.callspec.params["old_store"].parent.name == "version-1" else EDITS


def assert_holds(client, events):
    for hours, segment in ((6, None), (2, None), (6, "UK")):
        baskets = oracle.baskets(events, START + (10 - hours) * HOUR, START + 10 * HOUR, segment)
        itemsets = oracle.itemsets(baskets, 1, 2)
        view = {"window": f"{hours}h", "segment": segment}
        assert oracle.listed_itemsets(client.itemsets(**view)) == itemsets
        assert oracle.listed_rules(client.rules(**view)) == oracle.rules(itemsets)


def test_there_is_a_fixture_of_each_kind():
    assert {path.suffix for path in FIXTURES} == {".sqlite", ".rdb"}


def test_an_old_store_is_read_mined_again_and_continued(old_store, edits, tmp_path):
    client = streamfim.Client(old_store)
    stored = IN_FILE[:-1] + ON_TOPIC + edits
    assert_holds(client, stored)
    assert client.recommend(["bread"])[0].because == ["bread"]
    assert client.changes().meta["compared"]["recent"]["baskets"] == client.meta("2h")["baskets"]
    assert [row.offset for row in client.rejected()] == [1_101, 501]

    published = client.meta()["id"]
    assert_holds(to_end(old_store, **SETTINGS), stored)
    assert client.meta()["id"] != published
    assert stream_of(old_store).manifest().version == VERSION  # so that an older release stops, and misreads nothing

    (tmp_path / "orders.jsonl").write_text(WHOLE_FILE)
    assert_holds(to_end(old_store, tmp_path / "orders.jsonl", **SETTINGS), IN_FILE + ON_TOPIC + edits)
    assert client.status()["events"]["rejected"] == 1


def test_an_old_stores_orders_can_be_edited_and_cancelled(old_store, edits, tmp_path):
    later = [
        {"id": "order-252", "time": START + 9 * HOUR, "items": ["jam"], "version": 1},
        {"id": "order-251", "cancel": True},
    ]
    stored = IN_FILE[:-1] + ON_TOPIC + edits
    client = to_end(old_store, written(tmp_path / "later.jsonl", later), version_field="version", **SETTINGS)
    assert_holds(client, stored + later)
    assert client.item_counts(segment="UK")["jam"] == 1


@pytest.mark.parametrize(
    "old_store", [path for path in FIXTURES if path.parent.name > "version-2"], ids=name_of, indirect=True
)
def test_an_old_store_knows_its_customers_its_stock_and_whom_to_forget(old_store, tmp_path):
    def pair():
        (rule,) = client.rules(antecedent="T", consequent="M")
        return rule.count, rule.customers

    client = streamfim.Client(old_store, stream="shop")
    assert pair() == (9, 3)
    assert [(one.item, one.name) for one in client.recommend(["T"])] == [("M", "Mug")]
    assert client.product("M")["price"] == 5

    again = [order | {"id": 100 + order["id"]} for order in SHOP_ORDERS]
    to_end(old_store, written(tmp_path / "again.jsonl", again), **SHOP).close()
    assert pair() == (18, 3)


def test_a_compare_and_set_expects_the_bytes_that_were_read(old_store):
    for partition in stored_partitions(old_store):
        store = partition.stream.store
        key = partition.stream.keys.partition(partition.generation, partition.name)
        fields = ["cursor", "keeping"]
        respelt = {field: b" " + value for field, value in zip(fields, store.get(key, fields), strict=True)}
        store.compare_and_set(key, CompareAndSet(put=respelt))
        cursor, retention, _ = partition.state()
        for _ in range(2):
            assert partition.commit(cursor, cursor)
            assert partition.rewrite(retention, retention)
        store.compare_and_set(key, CompareAndSet(put=respelt))
        assert not partition.commit(cursor, cursor)
