"""A list of items that is left as JSON text gives what the same list gives once it is parsed."""

import json
import random

import pytest

from streamfim.events.documents import document_decoder
from tests.events.reading import decode

ITEMS = ["tea", " tea", "", "a,b", 'say "]"', "back\\", "[", "{}", "é", "e\u0301", "😀", "a long name of an item"]
ITEMS += [7, "7", 7.0, -1.5e-3, 10**30, None, None, True, [], ["a", {"b": "]"}], {"c": [1, 2]}]


def spelled(value, rng):
    separators = rng.choice([(",", ":"), (" ,\t", " : "), (",\r\n", ":\n")])
    text = json.dumps(value, ensure_ascii=rng.random() < 0.5, separators=separators, indent=rng.choice([None, 1]))
    return text.encode()


@pytest.mark.parametrize("seed", range(5))
def test_any_list_in_any_spelling(seed):
    rng = random.Random(seed)
    lists = [rng.choices(ITEMS, k=rng.randrange(4)) if rng.random() < 0.8 else rng.choice(ITEMS) for _ in range(400)]
    orders = [rng.choice([{"items": items}, {"items": items}, {"items": items}, {}, None]) for items in lists]
    payloads = [spelled({"order": order}, rng) for order in orders]
    as_text = decode(payloads, items_field="order.items")
    parsed = decode(payloads, document_decoder(json.loads), items_field="order.items")
    assert (as_text.offsets, as_text.items) == (parsed.offsets, parsed.items)
    assert (as_text.rejected, as_text.skipped) == (parsed.rejected, parsed.skipped)
    assert len(as_text.items) > 50


def test_more_distinct_items_than_the_first_table_holds():
    names = [f"sku{number}" for number in range(90_000)]
    assert decode([{"items": names}, {"items": [1]}]).items == [sorted(names), ["1"]]


def test_a_number_that_cannot_be_read_costs_only_its_record():
    outcome = decode([b'{"items": ["a"]}', b'{"items": [1e999]}'])
    assert (outcome.items, list(outcome.rejected)) == ([["a"]], [1])
