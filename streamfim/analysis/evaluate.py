"""A forward test of the recommendations: train on the past, hide an item of each later basket, and look for it."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from math import sqrt
from statistics import fmean
from typing import NamedTuple

import numpy as np

from streamfim.analysis.config import MiningConfig
from streamfim.analysis.long_names import name_budget
from streamfim.analysis.partners import ListsInMemory, Offer, PartnerLists
from streamfim.config.options import build
from streamfim.config.settings import ServiceSettings
from streamfim.core.errors import InputError
from streamfim.core.text import counted
from streamfim.core.times import FOREVER, format_duration, parse_instant
from streamfim.formats.encoded_events import PURCHASE, EncodedEvents
from streamfim.mining.baskets import Baskets
from streamfim.mining.shards.baskets import ShardedBaskets
from streamfim.mining.shards.view import BasketFacts
from streamfim.results.listing import Listing
from streamfim.results.row_types import MethodScore
from streamfim.results.shelf import BEST_SELLERS_FIELD
from streamfim.window.basket_index import BasketIndex
from streamfim.window.bounds import Reach
from streamfim.window.event_log import EventLog
from streamfim.window.sources import EventSource

_RECOMMENDED = 10
_SHOWN = 5  # the most items in a test cart
_DAYS_APART = 7
_TRAINING_SHARE = 0.8  # of an input without times
_WITH_HISTORY = "partners and history"


class DatedBaskets(NamedTuple):
    """Some baskets, with their customers and days."""

    baskets: Baskets
    facts: BasketFacts

    def take(self, which: slice) -> "DatedBaskets":
        """A range of them."""
        columns = (find()[which].copy for find in self.facts)
        return DatedBaskets(Baskets.of_rows(self.baskets.names, self.baskets.rows.take(which)), BasketFacts(*columns))


class Trial(NamedTuple):
    """A test cart, the item that was hidden from it, and what its customer had bought before."""

    hidden: str
    cart: list[str]
    history: list[str]


class Split(NamedTuple):
    """One test: the carts, and the baskets before them. It is valid until the next is taken."""

    window: DatedBaskets
    lookback: DatedBaskets
    trials: list[Trial]


@dataclass
class _Score:
    """How one method has done. The lists have a value for each split."""

    carts: int = 0
    hits: int = 0
    listed: Counter[str] = field(default_factory=Counter)  # by item: the lists that it was in
    coverage: list[float] = field(default_factory=list)
    items_with_partners: list[float] = field(default_factory=list)

    def row(self, method: str, window: int) -> MethodScore:
        hit_rate = self.hits / self.carts
        commonest = min(self.listed, key=lambda item: (-self.listed[item], item), default="")
        return MethodScore(
            method=method,
            carts=self.carts,
            hit_rate=hit_rate,
            coverage=fmean(self.coverage),
            items_with_partners=fmean(self.items_with_partners) if self.items_with_partners else None,
            window=format_duration(window),
            standard_error=sqrt(hit_rate * (1 - hit_rate) / self.carts),
            commonest_item=commonest,
            commonest_share=self.listed[commonest] / self.carts,
        )


class ForwardTest:
    """The events of an input, and the days on which they are tested. Raises InputError if there are none."""

    def __init__(self, batches: Iterable[EncodedEvents], config: MiningConfig) -> None:
        self._config = config
        self.log = EventLog(config.item_mapper)
        for events in filter(len, batches):
            self.log.append(events, EventSource())
        times = self.log.times[: self.log.size][self.log.kinds[: self.log.size] == PURCHASE]
        if not len(times):
            raise InputError("there are no baskets to evaluate on")
        self.days = _test_days(int(times.min()), int(times.max()), config)

    def splits(self, window: int, lookback: int) -> Iterator[Split]:
        """Yield the tests that have carts. Every window and lookback gets the same carts."""
        chance = random.Random(0)
        for training, earlier, test in self._by_day(window, lookback) if self.days else [self._by_position()]:
            trials = _draw_trials(test, earlier, chance)
            if trials and len(training.baskets):
                yield Split(training, earlier, trials)

    def _by_day(self, window: int, lookback: int) -> Iterator[tuple[DatedBaskets, DatedBaskets, DatedBaskets]]:
        indexes = {length: BasketIndex(self.log) for length in (window, lookback)}
        test = BasketIndex(self.log)
        for day in self.days:
            start = parse_instant(day)
            end = parse_instant(day + timedelta(1))
            for length, index in indexes.items():
                index.move(Reach(start - length, start, start, start))
            self._config.check_ids(indexes[window].census())
            test.move(Reach(start, end, end, end))
            yield _orders_of(indexes[window]), _orders_of(indexes[lookback]), _orders_of(test)

    def _by_position(self) -> tuple[DatedBaskets, DatedBaskets, DatedBaskets]:
        index = BasketIndex(self.log)
        index.move(Reach(-FOREVER, FOREVER, FOREVER, FOREVER))
        whole = _orders_of(index)
        cut = int(index.size * _TRAINING_SHARE)
        training = whole.take(slice(cut))
        return training, training, whole.take(slice(cut, None))


def evaluate(batches: Iterable[EncodedEvents], config: MiningConfig, retention: object = None) -> Listing[MethodScore]:
    """For each window, how well the partners do: alone, with the customer's history, and beside the best sellers.

    `retention` is as the flag takes it. Raises InputError if nothing can be tested.
    """
    kept = build(ServiceSettings, {"retention": retention}).retention or 0
    test = ForwardTest(batches, config)
    rows = []
    lookbacks = {window: config.lookback(kept, window) for window in config.windows.sizes}
    for window, lookback in lookbacks.items():
        scores = {method: _Score() for method in ("partners", "best sellers", _WITH_HISTORY)}
        has_history = False
        for split in test.splits(window, lookback):
            _try_carts(split, config, scores)
            has_history |= any(trial.history for trial in split.trials)
        if not scores["partners"].carts:
            raise InputError("no test basket holds two items or has baskets before it; try another --from")
        rows += [
            score.row(method, window) for method, score in scores.items() if has_history or method != _WITH_HISTORY
        ]
    notes = [*_notes(test.days, lookbacks), *config.unmatched.notes(test.log.vocabulary.names)]
    return Listing.of_rows(MethodScore, rows, notes=notes)


def _orders_of(index: BasketIndex) -> DatedBaskets:
    return DatedBaskets(index.baskets(), index.facts())


def _draw_trials(test: DatedBaskets, earlier: DatedBaskets, chance: random.Random) -> list[Trial]:
    customers = test.facts.customers()
    earlier_customers = earlier.facts.customers()
    theirs = np.flatnonzero(np.isin(earlier_customers, customers) & (earlier_customers > 0))
    histories: dict[int, list[str]] = {}
    for customer, basket in zip(
        earlier_customers[theirs].tolist(), earlier.baskets.rows.take(theirs).lists(), strict=True
    ):
        histories.setdefault(customer, []).extend(map(earlier.baskets.names.__getitem__, basket))

    trials = []
    # Sorted, so that the choice does not depend on the order of arrival.
    for basket, customer in sorted(zip(map(sorted, test.baskets), customers.tolist(), strict=True)):
        if len(basket) > 1:
            hidden, *cart = chance.sample(basket, min(len(basket), _SHOWN + 1))
            trials.append(Trial(hidden, cart, histories.get(customer, [])))
    return trials


def _try_carts(split: Split, config: MiningConfig, scores: dict[str, _Score]) -> None:
    window = ShardedBaskets.of(*split.window)
    lists = PartnerLists(window, ShardedBaskets.of(*split.lookback), Offer.of(config), name_budget(config))
    fields = dict(lists.fields())
    items = int(np.count_nonzero(window.item_counts))
    for method, score in scores.items():
        uses_partners = method != "best sellers"
        shop = ListsInMemory(
            lists, fields.items() if uses_partners else [(BEST_SELLERS_FIELD, fields[BEST_SELLERS_FIELD])]
        )
        listed: Counter[str] = Counter()
        for hidden, cart, history in split.trials:
            found = shop.recommend(cart, _RECOMMENDED, history=history if method == _WITH_HISTORY else ())
            top = [recommendation.item for recommendation in found]
            score.hits += hidden in top
            listed.update(top)
        score.carts += len(split.trials)
        score.listed += listed
        score.coverage.append(len(listed) / items)
        if uses_partners:
            score.items_with_partners.append(lists.items_with_partners / items)


def _notes(days: list[datetime], lookbacks: dict[int, int]) -> list[str]:
    if days:
        periods = [
            format_duration(window) + (f" with pairs from {format_duration(lookback)}" if lookback > window else "")
            for window, lookback in lookbacks.items()
        ]
        split = (
            f"Tested on {counted(len(days), 'day')}, every seventh from {days[0]:%Y-%m-%d}, each trained on the window "
            f"of {' or '.join(periods)} before it."
        )
    else:
        split = f"The input has no times or a single day: trained on the first {_TRAINING_SHARE:.0%} of its baskets."
    hit = f"Each cart shows up to {_SHOWN} items of a basket. A hit is one more of its items in the top {_RECOMMENDED}."
    return [split, hit]


def _test_days(oldest: int, newest: int, config: MiningConfig) -> list[datetime]:
    """Midnights in the user's zone, from --from or else from when a window is full or half the input is past."""
    zone = config.fields.timezone

    def day_of(moment: int) -> date:
        return datetime.fromtimestamp(moment / 1000, zone).date()

    first, last = config.windows.limits(zone)
    if last is not None:
        newest = min(newest, last - 1)
    is_single_day = day_of(oldest) >= day_of(newest)
    if is_single_day and last is not None:
        raise InputError(f"--to: the input starts on {day_of(oldest)}, so there is no day to test")
    if first == -FOREVER:
        if is_single_day:
            return []
        first = oldest + min(config.windows.sizes[0], (newest - oldest) // 2)
    first_day = max(day_of(first), day_of(oldest) + timedelta(1))
    if first_day > day_of(newest):
        raise InputError(f"--from: the input ends on {day_of(newest)}, so there is no day to test")
    steps = range(0, (day_of(newest) - first_day).days + 1, _DAYS_APART)
    return [datetime.combine(first_day + timedelta(step), time(), zone) for step in steps]
