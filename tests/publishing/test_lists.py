"""Bans, stock, variety, fall-backs, history and the live catalogue, through each interface."""

import msgspec
import pandas as pd
import pytest

import streamfim
from tests.cli.calling import call
from tests.service.running import running, to_end, written
from tests.support.servers import wait_until
from tests.web.shop import http, served

DAY = 86_400
T0 = 1_700_006_400
CATALOGUE = """sku,label,type,department,price
1,Petrol,fuel,FUEL,"£1,000.50"
2,Cigarettes red,smokes,TOBACCO,£9
3,Cigarettes blue,smokes,TOBACCO,£9
4,Oil,car care,AUTO,£5.25
5,Wipes,car care,AUTO,
6,Gum,sweets,FOOD,£1
7,Pasta,pasta,FOOD,£2
8,Sauce,sauce,FOOD,£3
9,New pasta,pasta,FOOD,£2
"""
BASKETS = {"UK": {"12": 30, "13": 20, "14": 10, "15": 8, "16": 5}, "IT": {"78": 40, "6": 50}}
EVENTS = [
    {"items": list(basket), "segment": segment, "time": T0}
    for segment, baskets in BASKETS.items()
    for basket, count in baskets.items()
    for _ in range(count)
]


@pytest.fixture
def catalogue(tmp_path):
    (tmp_path / "products.csv").write_text(CATALOGUE)
    return tmp_path / "products.csv"


@pytest.fixture
def shop(tmp_path, catalogue):
    def publish(store=tmp_path / "store.db", **settings):
        return to_end(store, written(tmp_path / "orders.jsonl", EVENTS), catalogue=catalogue, **settings)

    return publish


def items(recommendations):
    return "".join(row.item for row in recommendations)


@pytest.mark.parametrize("patterns", [["2", "3"], ["Cigarettes*"], ["department=TOBACCO"], ["Type=sm?kes"]])
def test_one_pattern_works_everywhere(shop, catalogue, tmp_path, patterns):
    client = shop()
    assert items(client.recommend(["1"], 3)) == "234"
    assert items(client.recommend(["1"], 3, exclude=patterns)) == "456"
    assert {item for rule in client.rules(consequent=patterns) for item in rule.consequent} == {"2", "3"}
    for flag in ("never_recommend", "not_consequent", "ignore_item"):
        client = shop(tmp_path / f"{flag}.db", **{flag: patterns})
        assert items(client.recommend(["1"], 9, history=["2"])) == "45678"
        assert bool(client.rules(consequent="2")) == (flag == "never_recommend")
        result = streamfim.mine(
            [event["items"] for event in EVENTS], catalogue=pd.read_csv(catalogue), **{flag: patterns}
        )
        assert result.recommend(["1"]) == client.recommend(["1"])


def test_a_pattern_that_matches_nothing_is_reported(shop, tmp_path):
    client = shop(never_recommend=["Cigars*", "New pasta"], ignore_item="aisle=7")
    reported = ["--ignore-item 'aisle=7' matches no item.", "--never-recommend 'Cigars*' matches no item."]
    assert client.status()["warnings"] == reported
    assert client.rules(not_consequent=["9", "Beer"]).notes[0] == "--not-consequent 'Beer' matches no item."
    assert "--exclude 'x*' matches no" in call("recommend 1 --exclude x* --store", tmp_path / "store.db").stderr
    assert streamfim.mine([["a"]], item=["a", "b"]).notes == ["--item 'b' matches no item."]


@pytest.mark.slow
def test_stock_takes_an_item_out_of_every_answer(shop, store):
    client = shop(store)
    with served(store) as url, http(f"{url}/api/v1") as api:

        def over_http(**query):
            found = api.get("recommend", params={"item": "1", "limit": 2, **query}).json()["recommendations"]
            return "".join(row["item"] for row in found)

        assert over_http() == over_http(segment="UK") == "23"
        assert call("unavailable --add Cigarettes* --add later --remove 3 --output csv --store", store).lines == [
            *["item,name", "2,Cigarettes red", "later,"]
        ]
        assert client.unavailable("UK", add=["department=AUTO"]) == ["4", "5"]
        assert items(client.recommend(["1"], 2)) == "34"
        assert items(client.recommend(["1"], 2, segment="UK", history=["2", "4"])) == "36"
        wait_until(lambda: (over_http(), over_http(segment="UK")) == ("34", "36"), 10)
        query = {"item": "9", "history": ["6", "6"], "variety": "type", "segment": "IT"}
        expected = client.recommend(["9"], segment="IT", history=["6", "6"], variety="type")
        assert api.get("recommend", params=query).json()["recommendations"] == msgspec.to_builtins(expected)
    call("unavailable --add Beer* --store", store, status=2)


def test_a_large_stock_list_is_not_read_for_each_answer(shop, redis_server):
    client = shop(redis_server.url)
    redis_server.client.sadd("streamfim:{default}:unavailable", "2", *range(100, 1_000))
    assert items(client.recommend(["1"], 1)) == "3"
    redis_server.client.config_resetstat()
    assert {items(client.recommend(["1"], 1)) for _ in range(100)} == {"3"}
    assert redis_server.client.info("commandstats").get("cmdstat_smembers", {"calls": 0})["calls"] < 50
    redis_server.client.srem("streamfim:{default}:unavailable", "2")
    wait_until(lambda: items(client.recommend(["1"], 1)) == "2", 10)


def test_a_user_without_the_set_commands_fails_only_once_there_is_a_set(shop, redis_server):
    shop(redis_server.url)
    redis_server.client.execute_command("ACL", "SETUSER", "shop", "on", ">secret", "~*", "+hget", "+hmget", "+select")
    client = streamfim.Client(redis_server.url.replace("://", "://shop:secret@"))
    assert items(client.recommend(["1"], 1)) == "2"
    redis_server.client.sadd("streamfim:{default}:unavailable", "2")
    with pytest.raises(streamfim.StreamfimError, match="smembers"):
        client.recommend(["1"])


def test_variety(shop, tmp_path):
    assert items(shop().recommend(["1"], variety="department")) == "246"
    client = shop(tmp_path / "varied.db", variety="department")
    assert items(client.recommend(["1"])) == "246"
    assert items(client.recommend(["1", "7"])) == "24"
    with pytest.raises(streamfim.InputError, match="department"):
        client.recommend(["1"], variety="departmnt")


def test_fall_backs_are_marked(shop):
    client = shop()
    first, second = client.recommend(["New pasta"], 2)
    assert (first.item, first.name, first.because, first.basis, first.scope) == (
        "8",
        "Sauce",
        ["New pasta"],
        "category",
        None,
    )
    assert (second.item, second.because, second.basis) == ("1", None, None)
    found = [(row.item, row.scope) for row in client.recommend(["7"], 3, segment="IT")]
    assert found == [("8", "all segments"), ("6", None), ("1", "all segments")]


def test_history_raises_what_is_bought_often_and_still_sold(shop):
    found = shop().recommend(["1"], 9, history=["8", *"77777", "9", "<script>", "1"])
    assert items(found).index("7") < items(found).index("8") < items(found).index("6")
    assert {row.item: row.name for row in found if row.basis == "history"} == {"7": "Pasta", "8": "Sauce"}
    assert sorted(items(found)) == list("2345678")


def test_with_a_level_a_cart_of_skus_is_understood(shop):
    client = shop(level="type", never_recommend="department=TOBACCO")
    [found] = client.recommend(["1"], 1)
    assert (found.item, found.because, client.names()["1"]) == ("car care", ["1"], "Petrol")
    assert [rule.consequent for rule in client.rules(antecedent="Pasta")] == [["sauce"]]
    assert client.rule(["7"], ["Sauce"])["count"] == 40


def test_value_is_the_count_times_the_prices(shop):
    rules = {"".join(rule.antecedent + rule.consequent): rule.value for rule in shop().rules(sort="value")}
    assert (next(iter(rules.values())), rules["78"], rules["15"]) == (30 * 1009.5, 200, None)


@pytest.mark.parametrize(
    "prices", [["1.234,50 €", "2,5 €"], ["1,234.50", "2.5"], [1234.5, 2.5], ["EUR 1 234,50", "2,50"]]
)
def test_prices_as_people_write_them(prices):
    catalogue = pd.DataFrame({"sku": ["a", "b"], "cost": prices})
    assert streamfim.mine([["a", "b"]], min_count=1, catalogue=catalogue, price_column="cost").rules[0].value == 1237


@pytest.mark.slow
@pytest.mark.parametrize("ban", ["never_recommend", "ignore_item"])
def test_a_changed_catalogue_is_taken_up_and_a_broken_one_is_not(tmp_path, catalogue, ban):
    orders = written(tmp_path / "orders.jsonl", EVENTS)
    with running(tmp_path / "store.db", orders, catalogue=catalogue, **{ban: "department=TOBACCO"}) as worker:

        def best():
            return [row.name for row in worker.client.recommend(["1"], 1) if row.because]

        worker.until(lambda: best() == ["Oil"])
        catalogue.write_text(CATALOGUE.replace("Cigarettes blue,smokes,TOBACCO", "Mints,sweets,FOOD"))
        worker.until(lambda: best() == ["Mints"])
        assert worker.client.rules(consequent="Mints")[0].consequent_names == ["Mints"]
        for broken, cause in [("sku,label,department\n", "no rows"), ("sku,label\n1,a\n", "lost the column")]:
            catalogue.write_text(broken)
            worker.until(lambda cause=cause: cause in "".join(worker.client.status()["warnings"]))
            assert best() == ["Mints"]
        catalogue.write_text(CATALOGUE)
        worker.until(lambda: best() == ["Oil"] and not worker.client.status()["warnings"])


def test_partners_use_a_longer_retention_and_offer_only_what_still_sells(tmp_path):
    old = [{"items": ["tea", other], "time": T0} for other in ("mug", "gone") for _ in range(9)]
    new = [{"items": [item], "time": T0 + 60 * DAY} for item in ["tea", "mug", *["milk"] * 40]]
    orders = written(tmp_path / "orders.jsonl", old + new)
    for retention, partners in [(None, []), ("90d", ["mug"])]:
        client = to_end(tmp_path / f"{retention}.db", orders, retention=retention)
        assert [row.item for row in client.recommend(["tea"]) if row.because] == partners
        assert client.meta()["baskets"] == 42


def test_a_result_does_not_recommend_from_a_window_that_has_moved():
    window = streamfim.Window(min_count=1)
    window.add([["tea", "mug"]] * 3 + [["jam"]])
    asked, unasked = window.result(), window.result()
    assert asked.recommend(["tea"])[0].because == ["tea"]
    window.add([["milk"]])
    assert asked.recommend(["mug"])[0].item == "tea"
    with pytest.raises(streamfim.StreamfimError, match="changed"):
        unasked.recommend(["tea"])
