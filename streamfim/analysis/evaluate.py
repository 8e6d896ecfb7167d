"""A forward test of the recommendations: train on the past, hide an item of each later basket, and look for it."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from statistics import fmean

import numpy as np

from streamfim.analysis.config import MiningConfig
from streamfim.analysis.partners import PartnerLists
from streamfim.core.errors import InputError
from streamfim.core.text import counted
from streamfim.core.times import FOREVER, format_duration, parse_instant
from streamfim.formats.encoded_events import EncodedEvents
from streamfim.mining.baskets import Baskets
from streamfim.results.listing import Listing
from streamfim.results.recommendations import recommend
from streamfim.window.basket_index import Span
from streamfim.window.event_log import Log

LIMIT = 10
SHOWN = 5
DAYS_APART = 7
TRAINING_SHARE = 0.8


@dataclass
class _Score:
    hits: int = 0
    coverage: list[float] = field(default_factory=list)
    reach: list[float] = field(default_factory=list)


def evaluate(entries: Iterable[EncodedEvents], config: MiningConfig) -> Listing:
    log = Log(config.item_mapper)
    for some in entries:
        if len(some):
            log.append(some)
    if not log.size:
        raise InputError("there are no baskets to evaluate on")
    times = log.times[: log.size]
    days = _test_days(int(times.min()), int(times.max()), config)
    scores = {"partners": _Score(), "best sellers": _Score()}
    carts = 0
    chance = random.Random(0)
    for training, test in _by_day(log, days, config) if days else _by_order(log):
        # Sorted, so that the choice does not depend on the order of arrival.
        baskets = sorted(sorted(basket) for basket in test if len(basket) > 1)
        if baskets and len(training):
            draws = [chance.sample(basket, min(len(basket), SHOWN + 1)) for basket in baskets]
            _try_carts(draws, training, config, scores)
            carts += len(draws)
    if not carts:
        raise InputError("no test basket holds two items or has baskets before it; try another --from")
    rows = [
        {"method": method, "carts": carts, "hit_rate": score.hits / carts}
        | {"coverage": fmean(score.coverage), "items_with_partners": fmean(score.reach) if score.reach else None}
        for method, score in scores.items()
    ]
    window = format_duration(config.windows.sizes[0])
    split = (
        f"Tested on {counted(len(days), 'day')}, every seventh from {days[0]:%Y-%m-%d}, each trained on the window "
        f"of {window} before it."
        if days
        else f"The input has no times or a single day: trained on the first {TRAINING_SHARE:.0%} of its baskets."
    )
    method = f"Each cart shows up to {SHOWN} items of a basket. A hit is one more of its items in the top {LIMIT}."
    return Listing.of_records("method", list(rows[0]), rows, notes=[split, method])


def _try_carts(draws: list[list[str]], training: Baskets, config: MiningConfig, scores: dict[str, _Score]) -> None:
    partner_lists = PartnerLists(training, config.item_mapper)
    items = int(np.count_nonzero(training.item_counts))
    scores["partners"].reach.append(len(partner_lists) / items)
    for method, score in scores.items():
        shown: set[str] = set()
        for hidden, *cart in draws:
            partners = [partner_lists.partners(item) if method == "partners" else [] for item in cart]
            top = {found.item for found in recommend(cart, partners, lambda: partner_lists.best_sellers, LIMIT)}
            score.hits += hidden in top
            shown |= top
        score.coverage.append(len(shown) / items)


def _test_days(oldest: int, newest: int, config: MiningConfig) -> list[datetime]:
    """Midnights in the user's zone, from --from or else from when a window is full or half the input is past."""
    zone = config.fields.timezone
    first, last = config.windows.limits(zone)
    newest = newest if last is None else min(newest, last - 1)
    oldest_day, newest_day = (datetime.fromtimestamp(moment / 1000, zone).date() for moment in (oldest, newest))
    if last is not None and oldest_day >= newest_day:
        raise InputError(f"--to: the input starts on {oldest_day}, so there is no day to test")
    if first == -FOREVER:
        if oldest_day >= newest_day:
            return []
        first = oldest + min(config.windows.sizes[0], (newest - oldest) // 2)
    day = max(datetime.fromtimestamp(first / 1000, zone).date(), oldest_day + timedelta(1))
    if day > newest_day:
        raise InputError(f"--from: the input ends on {newest_day}, so there is no day to test")
    steps = range(0, (newest_day - day).days + 1, DAYS_APART)
    return [datetime.combine(day + timedelta(step), time(), zone) for step in steps]


def _by_day(log: Log, days: list[datetime], config: MiningConfig) -> Iterator[tuple[Baskets, Baskets]]:
    training = Span(log)
    test = Span(log)
    for day in days:
        start = parse_instant(day)
        training.move(start - config.windows.sizes[0], start, start)
        test.move(start, end := parse_instant(day + timedelta(1)), end)
        yield training.baskets(), test.baskets()


def _by_order(log: Log) -> Iterator[tuple[Baskets, Baskets]]:
    span = Span(log)
    span.move(-FOREVER, FOREVER, FOREVER)
    whole = span.baskets()
    rows = whole.rows.take(whole.rows.lengths > 0)
    cut = int(len(whole) * TRAINING_SHARE)
    yield (
        Baskets.of_rows(whole.names, rows.take(slice(cut))),
        Baskets.of_rows(whole.names, rows.take(slice(cut, None))),
    )
