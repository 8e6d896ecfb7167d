"""What a worker publishes, read back through `Client` and straight from Redis."""

import json
import random
import subprocess
from collections import Counter
from fractions import Fraction

import msgspec
import pytest

import streamfim
from streamfim.cli.demo.shop import Shop
from streamfim.core.errors import NoSnapshotError
from streamfim.testing import oracle
from streamfim.worker.lifecycle import Worker
from tests.support.pages import code_blocks
from tests.support.servers import require

T0 = 1_700_006_400
DAY = 86_400
TEXTBOOK = {"min_count": 1, "prune": "none", "min_confidence": 0}
AWKWARD = ["a,b", "c", "a", "b,c", "x:y", "{tag}", 'say "hi"', "meta", "rules:0", "best_sellers", "牛奶"]


@pytest.fixture
def publish(tmp_path):
    def publish(store, events, **settings):
        file = tmp_path / "events.jsonl"
        with file.open("a") as lines:
            lines.writelines(json.dumps(event) + "\n" for event in events)
        Worker({"source": str(file), "store": store, "until_end": True, "role": "ingest,mine", **settings}).run()
        return streamfim.Client(store)

    return publish


def random_events(seed, count=600):
    chance = random.Random(seed)
    return [
        {"id": chance.randrange(1, count), "time": T0 + chance.randrange(10 * DAY), "items": chance.sample(AWKWARD, 2)}
        | {"segment": chance.choice(["UK", "a:segment:{b}", None])}
        | ({"cancel": True} if chance.random() < 0.03 else {})
        for _ in range(count)
    ]


def test_every_window_and_segment_equals_the_oracle_whatever_the_names(store, publish):
    events = random_events(0)
    client = publish(store, events, window=["2d", "7d"], slide="1d", **TEXTBOOK)
    for window, days in ((None, 7), ("7d", 7), ("48h", 2)):
        for segment in (None, "UK", "a:segment:{b}"):
            baskets = oracle.baskets(events, T0 + (10 - days) * DAY, segment=segment)
            frequent = oracle.itemsets(baskets, 1, 3)
            view = {"window": window, "segment": segment}
            assert oracle.listed_itemsets(client.itemsets(**view)) == frequent
            assert oracle.listed_itemsets(client.itemsets("closed", **view)) == oracle.closed(frequent)
            assert oracle.listed_itemsets(client.itemsets("maximal", **view)) == oracle.maximal(frequent)
            assert oracle.listed_rules(client.rules(**view)) == oracle.rules(frequent, 0, 1)
            assert client.item_counts(**view) == Counter(item for basket in baskets for item in basket)


def test_redis_alone_gives_each_items_rules_best_first(redis_server, publish):
    client = publish(redis_server.url, random_events(1), **TEXTBOOK)
    every = list(client.rules().json_records())
    for item in AWKWARD:
        stored = json.loads(redis_server.client.hget("streamfim:{default}:rules", f"item:{item}"))
        assert stored == [rule for rule in every if item in rule["antecedent"]] != []
        assert redis_server.client.zscore("streamfim:{default}:items", item) == client.item_counts()[item]
    assert json.loads(redis_server.client.hget("streamfim:{default}:rules", "meta")) == client.meta()


def test_the_service_and_mine_give_the_same_rows(store, publish, tmp_path):
    client = publish(store, random_events(2), window="3d", measures="all", **TEXTBOOK)
    result = streamfim.mine(
        tmp_path / "events.jsonl", window="3d", measures="all", max_length=3, max_consequent=1, **TEXTBOOK
    )
    assert list(client.rules()) == list(result.rules)
    assert list(client.itemsets()) == list(result.itemsets)


def test_expiry_replaces_the_snapshot_and_takes_a_segment_out_of_the_store(redis_server, publish):
    settings = {"window": "2d", "segment_partners": True, "min_support": 0.5, "prune": "none"}
    client = publish(redis_server.url, [{"time": T0, "items": ["a", "b"], "segment": "old"}] * 2, **settings)
    assert (len(client.rules()), len(redis_server.client.keys("*segment:old"))) == (2, 3)
    publish(redis_server.url, [{"time": T0 + 3 * DAY, "items": [item], "segment": "new"} for item in "xyz"], **settings)
    assert (len(client.rules()), client.item_counts()) == (0, {"x": 1, "y": 1, "z": 1})
    assert redis_server.client.hkeys("streamfim:{default}:rules") == [b"meta"]
    assert redis_server.client.keys("*segment:old") == []
    with pytest.raises(NoSnapshotError, match="no segment 'old'"):
        client.rules(segment="old")


def test_only_the_largest_segments_get_rules(store, publish):
    events = [{"items": ["a"], "segment": f"shop{size}"} for size in range(1, 6) for _ in range(size)]
    client = publish(store, events, max_segments=2)
    assert [(one.segment, one.baskets) for one in client.segments()] == [("shop5", 5), ("shop4", 4)]
    assert client.segments().notes == ["3 smaller segments left out by --max-segments."]
    assert client.meta()["baskets"] == 15


def test_over_budget_the_service_climbs_the_ladder_and_says_so(store, publish, caplog):
    events = [{"items": list(range(40))}] * 2 + [{"items": ["a", "b"]}] * 5
    client = publish(store, events, min_count=2, max_length="any", prune="none")
    assert (client.meta()["raised_from"], client.meta()["min_count"]) == (2, 3)
    assert oracle.listed_rules(client.rules()) == oracle.rules(oracle.itemsets(["ab"] * 5), Fraction(1, 10))
    assert "is mined at 3" in caplog.text


def test_a_catalogue_level_and_ignored_items_need_no_new_ingest(store, publish, tmp_path):
    (tmp_path / "catalogue.csv").write_text(
        "sku,name,aisle\n1,Tea,drinks\n2,Coffee,drinks\n3,Scone,bakery\n9,Bag,misc\n"
    )
    events = [{"items": [1, 3, 9]}] * 3 + [{"items": [2, 3]}] * 3 + [{"items": [4]}] * 3
    settings = {"catalogue": tmp_path / "catalogue.csv", **TEXTBOOK}
    client = publish(store, events, **settings)
    assert [(one.item, one.name) for one in client.recommend(["1"], limit=2)] == [("9", "Bag"), ("3", "Scone")]
    assert client.names() == {"1": "Tea", "2": "Coffee", "3": "Scone", "9": "Bag"}
    publish(store, [], level="aisle", ignore_item="Bag", **settings)
    assert client.status()["events"]["accepted"] == 9
    assert client.item_counts() == {"drinks": 6, "bakery": 6, "4": 3}
    assert [one.item for one in client.recommend(["drinks"])] == ["bakery", "4"]
    assert client.meta()["notes"]["baskets"][0] == "--ignore-item took items out of 3 baskets."


def test_recommendations_give_reasons_honour_exclusions_and_end_with_best_sellers(store, publish):
    baskets = ["ax"] * 9 + ["bx"] * 4 + ["by"] * 8 + ["az"] * 3 + ["m"] * 30 + ["n"] * 20
    events = [{"items": list(basket), "segment": "UK"} for basket in baskets]
    events += [{"items": list(basket), "segment": "FR"} for basket in ["aq"] * 3 + ["m"] * 9]
    client = publish(store, events, segment_partners=True)
    found = client.recommend(["a", "b", "unknown"], limit=5, exclude=["z", "m"])
    assert {one.item: one.because for one in found} == {"x": ["a", "b"], "y": ["b"], "q": ["a"], "n": None}
    assert [one.score for one in found] == sorted((one.score for one in found), reverse=True)
    assert [one.item for one in client.recommend("a", limit=1, segment="FR")] == ["q"]

    def marked(recommendations):
        return [msgspec.structs.replace(one, scope="all segments") for one in recommendations]

    assert client.recommend("b", limit=2, segment="FR") == marked(client.recommend("b", limit=2))
    assert client.recommend("a", segment="nowhere") == marked(client.recommend("a"))


def test_a_cart_is_one_round_trip(redis_server, publish):
    client = publish(redis_server.url, Shop().events(2_000, 1000 * T0, 1000 * (T0 + DAY), summer=False))
    client.recommend(["milk"])
    redis_server.client.config_resetstat()
    assert client.recommend(["gin", "pasta", "tea"])[0].item == "tonic water"
    calls = {name: stat["calls"] for name, stat in redis_server.client.info("commandstats").items()}
    assert calls == {"cmdstat_config|resetstat": 1, "cmdstat_hmget": 1, "cmdstat_smembers": 1}


def test_the_documented_node_look_up_agrees_with_client(redis_server, publish, tmp_path):
    require("node")
    client = publish(redis_server.url, Shop().events(3_000, 1000 * T0, 1000 * (T0 + DAY), summer=True))
    chance = random.Random(0)
    items = [*client.item_counts(), "unknown"]
    segments = [None, "nowhere", *(row.segment for row in client.segments())]
    carts = [
        [chance.sample(items, chance.randint(1, 5)), 10, chance.sample(items, 3), chance.choice(segments)]
        for _ in range(40)
    ]
    client.unavailable(add=items[1:4])
    client.unavailable(segments[2], add=items[4:9])
    # The two methods of node-redis that the page uses, answered by the real server.
    harness = f"""
        import {{ execFileSync }} from "node:child_process";
        const ask = (...words) =>
          JSON.parse(execFileSync("redis-cli", ["-2", "--json", "-p", "{redis_server.port}", ...words]));
        const redis = {{
          hmGet: async (key, fields) => ask("HMGET", key, ...fields),
          sMembers: async (key) => ask("SMEMBERS", key),
        }};
        const answers = [];
        for (const request of {json.dumps(carts)}) answers.push(await recommend(redis, ...request));
        console.log(JSON.stringify(answers));
    """
    (tmp_path / "look-up.mjs").write_text(code_blocks("docs/querying.md", "js")[0] + harness)
    answers = json.loads(subprocess.run(["node", tmp_path / "look-up.mjs"], capture_output=True, check=True).stdout)
    expected = [client.recommend(cart, limit, exclude, segment=segment) for cart, limit, exclude, segment in carts]
    assert answers == msgspec.to_builtins(
        [[msgspec.structs.replace(row, scope=None) for row in rows] for rows in expected]
    )


def test_changes_are_published_with_two_windows(store, publish):
    shop = Shop()
    turn = 1000 * (T0 + 9 * DAY)
    events = shop.events(9_000, 1000 * T0, turn, summer=False) + shop.events(
        2_000, turn, turn + 1000 * DAY, summer=True
    )
    client = publish(store, events, window=["1d", "10d"], min_count=10)
    (change,) = client.changes(antecedent="ice cream", consequent="wafer cones")
    assert (change.change, change.before_confidence < 0.1, change.confidence > 0.5) == ("new", True, True)
    assert [period["baskets"] for period in client.meta()["compared"].values()] == [2_000, 9_000]
