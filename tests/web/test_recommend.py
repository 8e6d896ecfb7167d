import asyncio
import json
import random
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx
import msgspec
import pytest

from streamfim import Client
from streamfim.cli.demo.shop import PRODUCTS
from streamfim.results.shelf import Entry, Shelf
from streamfim.web.api import create_api
from streamfim.web.recommending import Recommender
from tests.web.shop import FORMULA, append, http

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "asked",
    [
        {},
        {"item": ["gin", "pasta", " gin"], "limit": 3},
        {"item": ["gin"], "exclude": ["tonic water"]},
        {"item": [FORMULA, "unknown"]},
        {"item": ["ice cream"], "window": "1d", "segment": "Harbour"},
        {"item": PRODUCTS[:55], "limit": 1_000},
    ],
    ids=lambda asked: str(asked)[:50],
)
def test_the_quick_route_answers_as_the_documented_one(api, client, asked):
    async def documented():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(create_api(client))) as plain:
            return (await plain.get("http://localhost/api/v1/recommend", params=asked)).json()

    expected = asyncio.run(documented())
    assert expected["recommendations"]
    assert [api.get("recommend", params=asked).json() for _ in ("read", "kept")] == [expected, expected]


def test_a_recommendation_has_its_reason_and_name(api):
    (first,) = api.get("recommend?item=gin&limit=1").json()["recommendations"]
    assert (first["item"], first["name"], first["because"]) == ("tonic water", "Indian Tonic", ["gin"])


def test_carts_that_share_a_read_get_their_own_answers(api, client):
    chance = random.Random(1)
    carts = [[*chance.sample(PRODUCTS, 3), f"new {number}"] for number in range(40)]
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda cart: api.get("recommend", params={"item": cart}).json()["recommendations"], carts)
    assert list(answers) == [msgspec.to_builtins(client.recommend(cart)) for cart in carts]


class VersionedPartners:
    """Stands in for a client. Each item's one partner is named after the snapshot's version."""

    def __init__(self):
        self.version = "old"
        self.reads = []

    def shelf(self, items, window, segment):
        self.reads.append(set(items))
        partner = json.dumps([{"item": self.version, "score": 1, "count": 1, "lift": 1}]).encode()
        return Shelf(version=(self.version,), entries={item: Entry([item], [partner]) for item in items})


def test_the_items_that_were_cached_are_read_from_a_new_snapshot_along_with_others():
    store = VersionedPartners()
    recommender = Recommender(store)

    async def best(item):
        reply = await recommender.reply({"query_string": f"item={item}".encode(), "headers": []})
        return json.loads(reply.body)["recommendations"][0]["item"]

    async def ask():
        assert await best("tea") == "old"
        store.version = "new"
        assert [await best(item) for item in ("gin", "rum", "tea", "soap")] == ["new"] * 4

    asyncio.run(ask())
    assert [items for items in store.reads if "tea" in items][:2] == [{"tea"}, {"rum", "tea"}]
    assert store.reads[-1] == {"soap"}


def test_the_size_of_a_cart_is_limited(api):
    reply = api.get("recommend", params={"item": list(range(1_001))})
    assert (reply.status_code, reply.json()["message"][:32]) == (400, "a cart holds at most 1,000 items")


def test_answers_follow_the_snapshots_and_outlast_an_outage(following, redis_server):
    redis_server.client.config_set("appendonly", "yes")
    redis_server.settings["appendonly"] = "yes"
    with following(redis_server.url) as worker, http(worker.url) as site, Client(redis_server.url) as client:

        def best():
            return json.loads(worker.get("/api/v1/recommend?item=tea")[1])["recommendations"][0]["item"]

        append(worker.orders, [{"items": ["tea", "lemon"]}] * 5 + [{"items": ["soap"]}] * 4)
        worker.until(lambda: client.meta()["baskets"] == 9 and best() == "lemon")
        first = site.get("/api/v1/rules?limit=1")

        append(worker.orders, [{"items": ["tea", "milk"]}] * 50 + [{"items": ["soap"]}] * 50)
        worker.until(lambda: best() == "milk")
        assert site.get("/api/v1/rules?limit=1", headers={"if-none-match": first.headers["etag"]}).status_code == 200
        assert site.get(f"/api/v1/rules{first.json()['next']}").status_code == 409

        redis_server.stop(signal.SIGTERM)
        worker.until(lambda: site.get("/api/v1/recommend?item=tea").status_code == 503)
        assert site.get("/api/v1/rules").json()["error"] == "store_unavailable"
        assert site.get("/healthz").status_code == 200
        redis_server.start()
        assert worker.until(best) == "milk"
