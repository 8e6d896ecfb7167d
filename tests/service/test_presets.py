"""A source's records give the same baskets from a topic, whether they were put there as they are or by `send`."""

import random
import re
import shlex

import pytest

from streamfim.core.errors import InputError
from streamfim.testing.oracle import listed_itemsets
from tests.cli.calling import as_lines, call
from tests.service.running import running, to_end
from tests.support.vendors import HISTORIES

pytestmark = pytest.mark.slow


def itemsets_of(tmp_path, url, **settings):
    client = to_end(tmp_path / "store.db", url, window="1d", max_length="any", **settings)
    return listed_itemsets(client.itemsets(limit=1000))


@pytest.mark.parametrize("preset", HISTORIES)
def test_a_topic_of_the_sources_own_records(broker, tmp_path, preset):
    records = HISTORIES[preset].records
    shuffled = random.Random(1).sample(records, len(records))
    topic = broker.create_topic(2)
    for partition in range(2):
        broker.send(topic, shuffled[partition::2], partition)
    assert itemsets_of(tmp_path, broker.url(topic), preset=preset) == HISTORIES[preset].itemsets


@pytest.mark.parametrize("preset", HISTORIES)
def test_a_sent_file_read_with_the_flags_that_send_names(broker, tmp_path, preset):
    path = tmp_path / "orders.jsonl"
    path.write_text(as_lines(HISTORIES[preset].records))
    url = broker.url(broker.create_topic(2))
    said = call("send --preset", preset, path, url).stderr
    advice = re.search("Read the topic with (.*?),", said)
    words = shlex.split(advice[1]) if advice else []
    settings = {flag[2:].replace("-", "_"): value for flag, value in zip(words[::2], words[1::2], strict=True)}
    assert itemsets_of(tmp_path, url, **settings) == HISTORIES[preset].itemsets


def test_the_workers_of_one_topic_must_agree_on_the_preset(broker, tmp_path):
    store = tmp_path / "store.db"
    topic = broker.create_topic()
    broker.send(topic, HISTORIES["segment"].records)
    with running(store, broker.url(topic), preset="segment", takeover="10s") as first:
        first.until_counts({"TEA": 2, "MUG": 1, "JAM": 1})
        with pytest.raises(InputError, match=r"--preset segment, and this one with ga4"):
            to_end(store, broker.url(topic), preset="ga4")
