"""Partners, and the forward test that judges them."""

import random
from collections import Counter
from datetime import date, timedelta
from itertools import product
from statistics import fmean, median

import pandas as pd
import pytest

from streamfim import Window
from streamfim.analysis.config import MiningConfig
from streamfim.analysis.evaluate import evaluate
from streamfim.analysis.partners import Offer, PartnerLists
from streamfim.cli.demo.shop import Shop
from streamfim.cli.offline import events_of
from streamfim.core.errors import InputError
from streamfim.mining import partners
from streamfim.testing.shards import ListShards
from tests.support.windows import in_one_shard


def evaluated(file, **settings):
    config = MiningConfig({"window": "30d", **settings})
    return {row.method: row for row in evaluate(events_of([str(file)], config), config)}


def lists_of(baskets, check_stop=lambda: None, **settings):
    return PartnerLists(baskets, baskets, Offer.of(MiningConfig(settings)), 0, check_stop)


def by_field(lists):
    return {field: found for field, _ in lists.fields() if (found := lists.partners(field))}


def brute_force(baskets, ages, categories, kinds, banned):
    """By field: each partner with its count and score. `categories` has each item's, and `kinds` its one."""
    mean = fmean(len(basket) ** -0.5 for basket in baskets)
    counts = Counter()
    weights = Counter()
    for basket, age in zip(baskets, ages, strict=True):
        owners = basket | {category for item in basket for category in categories[item]}
        for key in (*owners, *product(owners, basket)):
            counts[key] += 1
            weights[key] += len(basket) ** -0.5 / mean * 0.5 ** (min(150, max(0, age - 29)) / 30)
    lists = {}
    for owner in filter(str.__instancecheck__, counts):
        scores = {
            other: weights[owner, other] / (weights[owner] + 10) / weights[other] ** 0.3
            for other in categories.keys() - {owner, *banned}
            if counts[owner, other] >= 3 and counts[owner, other] * len(baskets) > counts[owner] * counts[other]
            if owner not in categories[other] and kinds.get(owner) != kinds[other]
        }
        best_of_kind = {}
        for other in sorted(scores, key=lambda other: (-round(scores[other], 7), other)):
            best_of_kind.setdefault(kinds[other], other)
        lists[owner] = {other: scores[other] for other in list(best_of_kind.values())[:20]}
    prominence = Counter()
    for item in categories:
        prominence.update({other: score**2 for other, score in lists.get(item, {}).items()})
    usual = median(prominence.values())
    return {
        f"{'item' if owner in categories else 'category'}:{owner}": {
            other: (counts[owner, other], pytest.approx(score * (1 + prominence[other] / usual) ** -0.1, abs=1e-6))
            for other, score in scores.items()
        }
        for owner, scores in lists.items()
        if scores
    }


def as_found(lists):
    for partners_of_one in by_field(lists).values():
        assert [one.score for one in partners_of_one] == sorted((one.score for one in partners_of_one), reverse=True)
    return {field: {one.item: (one.count, one.score) for one in found} for field, found in by_field(lists).items()}


def random_baskets(seed):
    chance = random.Random(seed)
    weights = [1 / (rank + 5) for rank in range(120)]
    return [{str(item) for item in chance.choices(range(120), weights, k=chance.randint(1, 15))} for _ in range(500)]


ITEMS = list(map(str, range(120)))


@pytest.mark.parametrize("with_catalogue", [False, True])
@pytest.mark.parametrize(("seed", "shards"), [(0, 1), (1, 1), (2, 1), (0, 2), (1, 3), (2, 7), (3, 40)])
def test_partners_equal_brute_force(seed, shards, with_catalogue):
    baskets = random_baskets(seed)
    categories = dict.fromkeys(ITEMS, ())
    kinds = dict(zip(ITEMS, ITEMS, strict=True))
    banned = set()
    settings = {}
    if with_catalogue:
        table = pd.DataFrame({"sku": ITEMS[:100]}).assign(
            aisle=[row % 7 for row in range(100)], type=[row % 40 for row in range(100)]
        )
        categories |= {row.sku: (f"type={row.type}", f"aisle={row.aisle}") for row in table.itertuples()}
        kinds |= {row.sku: row.type for row in table.itertuples()}
        banned = {"0", *table.sku[table.aisle == 2]}
        settings = {"catalogue": table, "variety": "type", "never_recommend": "aisle=2", "not_consequent": "0"}
    lists = lists_of(ListShards(ITEMS, shards).baskets([list(map(int, basket)) for basket in baskets]), **settings)
    assert as_found(lists) == brute_force(baskets, [0] * len(baskets), categories, kinds, banned)
    singles = Counter(item for basket in baskets for item in basket - banned)
    assert [one.item for one in lists.best_sellers] == sorted(singles, key=lambda item: (-singles[item], item))[:100]


def test_a_basket_weighs_less_after_30_days():
    baskets = random_baskets(5)
    ages = [number % 250 for number in range(len(baskets))]
    window = Window()
    window.add(baskets, time=[date(2026, 12, 1) - timedelta(age) for age in ages])
    expected = brute_force(baskets, ages, dict.fromkeys(ITEMS, ()), dict(zip(ITEMS, ITEMS, strict=True)), ())
    assert as_found(lists_of(window.result().source)) == expected


def test_evaluate_never_trains_on_the_test_day(tmp_path):
    def hit_rate(pair_days):
        lines = [f"{day}-{n},filler{n % 15},2026-03-{day:02}" for day in range(1, 9) for n in range(150)]
        lines += [f"{day}+{n},{item},2026-03-{day:02}" for day in pair_days for n in range(5) for item in "ab"]
        (tmp_path / "orders.csv").write_text("\n".join(["order,item,date", *lines]))
        return evaluated(tmp_path / "orders.csv", from_="2026-03-07", id_field="order")["partners"].hit_rate

    assert hit_rate([7, 8]) == 0
    assert hit_rate([6, 7]) == 1


def test_to_that_leaves_no_day_is_refused(tmp_path):
    (tmp_path / "orders.csv").write_text("order,item,date\n1,a,2026-03-01\n1,b,2026-03-01\n2,a,2026-03-09\n")
    with pytest.raises(InputError, match="--to"):
        evaluated(tmp_path / "orders.csv", to="2026-03-02")


def test_partners_of_the_largest_baskets_can_be_stopped():
    steps = iter(range(3))
    with pytest.raises(StopIteration):
        lists_of(in_one_shard([range(2_000)] * 3), check_stop=steps.__next__)


@pytest.mark.parametrize(("size", "left_out"), [(2_000, 0), (2_001, 3)])
def test_huge_baskets_count_only_for_the_best_sellers(size, left_out):
    ordinary = [["tea", "mug"]] * 4 + [["jam"]] * 5 + [[]]
    huge = [["tea", *range(size - 1)]] * 3
    lists = lists_of(in_one_shard(ordinary + huge))
    assert lists.baskets_left_out == left_out
    assert (lists.best_sellers[0].item, lists.best_sellers[0].count) == ("tea", 7)
    if left_out:
        assert sorted(by_field(lists)) == ["item:mug", "item:tea"]
        assert by_field(lists) == by_field(lists_of(in_one_shard(ordinary)))
    else:
        assert lists.items_with_partners == size + 1


def test_a_window_of_huge_baskets_alone_has_no_partners():
    lists = lists_of(in_one_shard([range(2_001)] * 3))
    assert (lists.items_with_partners, lists.baskets_left_out) == (0, 3)


def test_a_file_without_times_is_split_by_row_order(data):
    scores = evaluated(data / "groceries.csv")
    assert 1000 < scores["partners"].carts < 9835 / 5
    assert scores["partners"].coverage > scores["best sellers"].coverage


def test_online_retail_meets_its_hit_rate_and_reach(data):
    scores = evaluated(data / "online_retail.csv.gz", from_="2011-09-01")
    assert scores["partners"].carts > 1400
    assert scores["partners"].hit_rate >= 0.18 > 3 * scores["best sellers"].hit_rate
    assert scores["partners"].items_with_partners >= 0.7


def test_working_in_passes_does_not_change_the_partners(monkeypatch):
    baskets = in_one_shard([*(event["items"] for event in Shop().events(3_000, 0, 3_000, False)), []])

    def results():
        return by_field(lists_of(baskets))

    whole = results()
    monkeypatch.setattr(partners, "_LISTED_AT_ONCE", 500)
    assert results() == whole
    assert whole
