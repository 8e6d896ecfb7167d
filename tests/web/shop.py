"""A small shop with all that the API can show: two windows, segments, a catalogue, odd names and rejected events."""

import csv
import json
from contextlib import contextmanager

import httpx
from prometheus_client import CollectorRegistry

from streamfim import Client
from streamfim.cli.demo.shop import Shop
from streamfim.config.settings import HttpSettings
from streamfim.web.listener import listening
from streamfim.web.probes import Vitals
from streamfim.web.server import serving
from tests.support.servers import HOST

DAY_MS = 86_400_000
START = 20_000 * DAY_MS
MARKUP = "<img src=x onerror=\"document.title='obeyed'\">"
MARKUP_NAME = "<b>bold</b> & <a href='x'>linked</a>"
FORMULA = "=1+1, crème"
NAMES = {"gin": "London Dry Gin", "tonic water": "Indian Tonic", FORMULA: MARKUP_NAME}
TOKEN = "correct horse+battery/é"


def append(path, events):
    with path.open("a") as file:
        file.writelines(json.dumps(event) + "\n" for event in events)


def write_shop(folder):
    """The flags with which a worker reads it."""
    shop = Shop()
    summer = START + 3 * DAY_MS
    events = shop.events(4_500, START, summer, False) + shop.events(1_500, summer, summer + DAY_MS, True)
    events += [{"time": START + DAY_MS, "items": [MARKUP, FORMULA]}] * 40
    append(folder / "orders.jsonl", [*events, {"time": "never", "items": ["milk"]}])
    with (folder / "catalogue.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("sku", "name"), *NAMES.items()])
    files = ["--source", folder / "orders.jsonl", "--catalogue", folder / "catalogue.csv"]
    return [*files, "--window", "1d", "--window", "4d", "--min-count", "5", "--measures", "all", "--algorithm", "eclat"]


@contextmanager
def serving_here(client, token=None, listen=(HOST, 0), vitals=None):
    """The address of a server in this process."""
    vitals = vitals or Vitals(CollectorRegistry(), list, list)
    with listening(HttpSettings(listen, token), has_api=bool(client)) as listener:
        url = listener.url
        with serving(listener, vitals.answer, client, token):
            yield url


@contextmanager
def served(store, token=None):
    with Client(store) as client, serving_here(client, token) as url:
        yield url


def http(url, **options):
    return httpx.Client(base_url=url, trust_env=False, timeout=60, **options)
