"""The demo's story: two weeks of winter, and then six days, one at a time, in which summer begins.

Each step appends orders to the file that the worker follows, waits until they are published, and prints what a client
then reads.
"""

import time
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from streamfim.cli.demo.shop import Shop
from streamfim.cli.output import say
from streamfim.core.times import DAY_MS, now_ms
from streamfim.results.listing import show

if TYPE_CHECKING:
    from streamfim.query.client import Client
    from streamfim.worker.lifecycle import Worker

_ORDERS_PER_DAY = 1_500
_HISTORY_DAYS = 14
_STORY_DAYS = 6
_FIRST_SUMMER_DAY = 3
_POLL_SECONDS = 0.05


class StoryInterrupted(Exception):
    """The worker was stopped, or failed, before the end of the story."""


class Story:
    """Feeds a running worker with the shop's orders, and prints how its rules change.

    `worker_run` is the future of the worker's `run`, and `orders_file` is the worker's source.
    """

    def __init__(self, worker: "Worker", worker_run: Future[None], client: "Client", orders_file: Path) -> None:
        self._worker = worker
        self._worker_run = worker_run
        self._client = client
        self._orders_file = orders_file
        self._shop = Shop()
        self._orders_written = 0
        self._next_day = now_ms() // DAY_MS - _HISTORY_DAYS - _STORY_DAYS  # in days since 1970
        self._reported_rules: set[str] = set()

    def play(self, seconds: float) -> None:
        """Load the history, and then spread the story's days over `seconds`. Raises StoryInterrupted."""
        self._load_history()
        started = time.monotonic()
        for day in range(1, _STORY_DAYS + 1):
            due = started + seconds * (day - 0.5) / _STORY_DAYS
            self._pause(due - time.monotonic())
            self._play_day(day)
        self._pause(started + seconds - time.monotonic())
        self._print_recommendations(["pasta", "strawberries"])

    def _load_history(self) -> None:
        from streamfim.cli.tables import print_listing

        say(f"Loading {_HISTORY_DAYS} winter days of a generated grocer.")
        self._append_orders(days=_HISTORY_DAYS, summer=False)
        self._wait_until_published()
        print(f"Dashboard: {self._worker.url}\n\nThe strongest rules:\n")
        print_listing(self._client.rules(limit=8), ["antecedent", "consequent", "count", "confidence", "lift"])
        print(flush=True)

    def _play_day(self, day: int) -> None:
        self._append_orders(days=1, summer=day >= _FIRST_SUMMER_DAY)
        meta = self._wait_until_published()
        news = "  Summer begins." if day == _FIRST_SUMMER_DAY else ""
        print(f"Day {day}: {meta['baskets']:,} baskets in the window, {meta['rules']} rules.{news}", flush=True)
        for change in self._client.changes():
            rule = f"{show(change.antecedent)} → {show(change.consequent)}"
            if rule not in self._reported_rules:
                self._reported_rules.add(rule)
                confidences = f"{change.before_confidence:.0%} → {change.confidence:.0%}"
                print(f"  {change.change:9}{rule}: {confidences}", flush=True)

    def _print_recommendations(self, cart: list[str]) -> None:
        items = [recommendation.item for recommendation in self._client.recommend(cart, limit=3)]
        print(f"\nFor a cart of {' and '.join(cart)}, the shop would suggest: {', '.join(items)}.", flush=True)

    def _append_orders(self, days: int, summer: bool) -> None:
        start_ms = self._next_day * DAY_MS
        end_ms = start_ms + days * DAY_MS
        orders = self._shop.events(days * _ORDERS_PER_DAY, start_ms, end_ms, summer)
        with self._orders_file.open("ab") as file:
            file.write(msgspec.json.Encoder().encode_lines(orders))
        self._next_day += days
        self._orders_written += len(orders)

    def _wait_until_published(self) -> Mapping[str, Any]:
        """Block until the rules cover every order written and there are recommendations. Returns the rules' `meta`."""
        while True:
            self._pause(_POLL_SECONDS)
            with suppress(LookupError):  # nothing has been published yet
                meta = self._client.meta()
                next_line = sum(meta["positions"].values())  # a file's lines are counted from 1
                if next_line > self._orders_written and self._client.recommend([], limit=1):
                    return meta

    def _pause(self, seconds: float) -> None:
        """Sleep, but raise StoryInterrupted if the worker is stopping or has ended."""
        is_stopping = self._worker.context.stopping.wait(max(0, seconds))
        if is_stopping or self._worker_run.done():
            raise StoryInterrupted
