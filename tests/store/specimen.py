"""The generated stream that the stored fixtures hold.

`python -m tests.store.specimen FOLDER` writes it in the present formats. Do that into a new folder of `fixtures`
when a format changes. Never change an old folder, or the events here: those are what users have on their disks.
"""

import os
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.service.running import jsonl, to_end, written
from tests.support.processes import run
from tests.support.servers import KafkaBroker, RedisServer

START = 1_700_006_400
HOUR = 3_600
SETTINGS = {"window": ["2h", "6h"], "slide": "1h", "max_length": 2}
_ITEMS = ["bread", "milk", "面包", "meta", "007"]


def event(number):
    """Make the event with this number. Two in three belong to an order, and a few of those cancel it."""
    time = START + 30 * number
    items = [_ITEMS[number % 5], _ITEMS[number * number % 7 % 5]]
    if number % 3 == 0:
        return {"time": time, "items": items}
    order = number // 4
    if number % 50 == 0:
        return {"time": time, "id": f"order-{order}", "cancel": True}
    return {"time": time, "items": items, "id": f"order-{order}", "segment": ["UK", "FR"][order % 2]}


OLD = [event(number) for number in range(-900, -880)]
IN_FILE = [event(number) for number in range(1_100)]
ON_TOPIC = [event(number) for number in range(1_050, 1_110)]
WHOLE_FILE = "not an event\n".join([jsonl(IN_FILE[:500]), jsonl(IN_FILE[500:])])
FILE_SO_FAR = WHOLE_FILE[:-9]  # with a half-written last line
# From format version 2 on: a file with two contents, whose events have versions and lines or lack a time.
_EDITED = {"id": "order-260", "time": START + 9 * HOUR}
FIRST_EDITS = [_EDITED | {"version": 2, "line": "a", "items": ["mistake"]}]
EDITS = [
    _EDITED | {"version": 1, "items": ["milk"]},
    _EDITED | {"version": 2, "line": "a", "items": ["007"]},
    _EDITED | {"version": 2, "line": "b", "items": ["meta"]},
    {"id": "order-260", "version": 3, "line": "b", "items": []},
    {"id": "order-261", "cancel": True},
]
# In the folder `version-2-customers`: a second stream, with a catalogue, stock and a forgotten customer.
SHOP = {"stream": "shop", "window": "6h", "min_customers": 1}
SHOP_ORDERS = [
    {"id": number, "time": START + number, "customer": f"c{number % 4}", "items": ["T", "M", "J"]}
    for number in range(12)
]


def _fill_shop(store):
    Path("catalogue.csv").write_text("sku,name,aisle,price\nT,Tea,drinks,2\nM,Mug,home,5\nJ,Jam,food,3\n")
    to_end(store, written(Path("shop.jsonl"), SHOP_ORDERS), **SHOP).close()
    run("forget", "--customer", "c0", "--store", store, "--stream", "shop")
    run("unavailable", "--add", "J", "--store", store, "--stream", "shop")
    to_end(store, catalogue="catalogue.csv", **SHOP).close()


def _fill(store, broker, topic):
    Path("orders.jsonl").write_text(FILE_SO_FAR)
    Path("old.jsonl").write_text(jsonl(OLD))
    to_end(store, "old.jsonl", "orders.jsonl", broker.url(topic), **SETTINGS).close()
    for edits in (FIRST_EDITS, EDITS):
        Path("edits.jsonl").write_text(jsonl(edits))
        to_end(store, "edits.jsonl", version_field="version", line_field="line", **SETTINGS).close()
    _fill_shop(store)


def write(folder):
    """Store the stream in SQLite and in Redis, and put a copy of each into a new folder."""
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch, KafkaBroker(Path(scratch, "kafka")) as broker:
        os.chdir(scratch)  # a partition's label is the path that was given
        topic = broker.create_topic(name="orders")
        broker.send(topic, ON_TOPIC)
        _fill("store.db", broker, topic)
        with closing(sqlite3.connect("store.db")) as db:
            db.execute("VACUUM INTO ?", [str(folder / "store.sqlite")])
        with RedisServer(Path(scratch, "redis")) as redis:
            _fill(redis.url, broker, topic)
            redis.client.save()
            shutil.copy(redis.folder / "dump.rdb", folder / "redis.rdb")


if __name__ == "__main__":
    write(Path(sys.argv[1]).absolute())
