import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from streamfim import Client
from tests.support.processes import TEXTBOOK, WorkerProcess, run
from tests.support.servers import require
from tests.web.gift_shop import write_gift_shop
from tests.web.shop import http, served, write_shop


@pytest.fixture(scope="session")
def shop_store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    run("run", *write_shop(folder), "--store", folder / "store.db", "--until-end", "--listen", "127.0.0.1:0")
    return folder / "store.db"


@pytest.fixture(scope="session")
def client(shop_store):
    with Client(shop_store) as client:
        yield client


@pytest.fixture(scope="session")
def url(shop_store):
    with served(shop_store) as url:
        yield url


@pytest.fixture(scope="session")
def api(url):
    with http(f"{url}/api/v1") as api:
        yield api


@pytest.fixture(scope="session")
def gifts(tmp_path_factory):
    """A client of the gift shop's store. Its `url` is that of the dashboard."""
    folder = tmp_path_factory.mktemp("gifts")
    store = folder / "store.db"
    run("run", *write_gift_shop(folder), "--store", store, "--until-end", "--listen", "127.0.0.1:0")
    with Client(store) as client, served(store) as url:
        client.unavailable(add=["JP"])
        client.url = url
        yield client


@pytest.fixture
def following(tmp_path):
    """Starts a worker on a store. It follows `worker.orders`, which is empty, and publishes every rule."""
    orders = tmp_path / "orders.jsonl"
    orders.touch()
    quickly = ["--every", "100ms", "--partners-every", "100ms", "--algorithm", "eclat", "--window", "all"]

    def start(store):
        worker = WorkerProcess(tmp_path, "--source", orders, "--store", store, *TEXTBOOK, *quickly)
        worker.orders = orders
        return worker

    return start


# Not for the session: while playwright runs, no other test in the process can start an event loop.
@pytest.fixture(scope="module")
def browser():
    require("chromium")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    """Fails the test on an uncaught error, or on anything that the content security policy had to block."""
    faults = []
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield page
    assert not faults
