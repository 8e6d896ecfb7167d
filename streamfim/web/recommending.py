"""The `recommend` route, which a shop calls on every page view.

Beside a busy miner, each call that lets go of the GIL must wait to have it back, and one read of the store
makes a dozen. So the partners that carts have asked for are kept while their snapshot is the current one, and
the carts that must wait for the store share a read.
"""

import asyncio
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from urllib.parse import parse_qs

import msgspec

from streamfim.config.options import refuse_unknown
from streamfim.core.errors import InputError
from streamfim.core.text import to_names
from streamfim.query.client import Client
from streamfim.query.partners import MAX_CART_ITEMS, StoredPartners, cart_of
from streamfim.web.replies import Reply, Scope, tagged

DEFAULT_LIMIT = 10
MAX_LIMIT = 1_000
_PARAMETERS = frozenset({"item", "exclude", "limit", "window", "segment"})
_CHECK_AFTER_S = 0.1  # then the snapshot is checked in the background
_TRUST_FOR_S = 0.25  # then a cart waits for the check
_MAX_KEPT_ITEMS = 50_000  # of all views together; about 1.5 kB each
_MAX_VIEWS = 2_000

_Waiter = tuple[Collection[str], "asyncio.Future[StoredPartners]"]


class Recommender:
    """Used from the event loop only."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._shelves: dict[tuple[str | None, str | None], _Shelf] = {}
        self._pool = ThreadPoolExecutor(4, "recommend")  # its own, so that no download keeps a cart waiting

    async def reply(self, scope: Scope) -> Reply:
        query = _parsed(scope["query_string"])
        limit = _limit(query.get("limit", [str(DEFAULT_LIMIT)])[-1])
        cart = cart_of(query.get("item", ()), limit)
        exclude = to_names(query.get("exclude", ()))
        view = (
            query["window"][-1] if "window" in query else None,
            query["segment"][-1] if "segment" in query else None,
        )
        shelf = self._shelves.get(view) or self._new_shelf(*view)
        if (partners := shelf.at_hand(cart)) is None:
            partners = await shelf.read(cart)
        if len(cart) > 50:  # too much arithmetic for the event loop
            found = await asyncio.to_thread(partners.recommend, cart, limit, exclude)
        else:
            found = partners.recommend(cart, limit, exclude)
        return tagged(scope, msgspec.json.encode({"recommendations": found}))

    def _new_shelf(self, window: str | None, segment: str | None) -> "_Shelf":
        if len(self._shelves) >= _MAX_VIEWS:
            self._shelves.clear()
        read = partial(self._client.partners, window=window, segment=segment)
        shelf = self._shelves[window, segment] = _Shelf(read, self._pool, self._make_room)
        return shelf

    def _make_room(self) -> None:
        if sum(shelf.size for shelf in self._shelves.values()) > _MAX_KEPT_ITEMS:
            self._shelves.clear()


class _Shelf:
    """The partners read so far for one window and segment, all from one snapshot."""

    def __init__(
        self, read: Callable[[Collection[str]], StoredPartners], pool: ThreadPoolExecutor, on_growth: Callable[[], None]
    ) -> None:
        self._read = read
        self._pool = pool
        self._on_growth = on_growth
        self._kept: StoredPartners | None = None
        self._checked = 0.0
        self._waiters: list[_Waiter] = []
        self._reader: asyncio.Task[None] | None = None

    @property
    def size(self) -> int:
        return len(self._kept.of_item) if self._kept else 0

    def at_hand(self, cart: Collection[str]) -> StoredPartners | None:
        age = time.monotonic() - self._checked
        kept = self._kept
        if kept is None or age > _TRUST_FOR_S or not all(item in kept.of_item for item in cart):
            return None
        if age > _CHECK_AFTER_S:
            self._start_reading()
        return kept

    async def read(self, cart: Collection[str]) -> StoredPartners:
        answer: asyncio.Future[StoredPartners] = asyncio.get_running_loop().create_future()
        self._waiters.append((cart, answer))
        self._start_reading()
        return await answer

    def _start_reading(self) -> None:
        if self._reader is None or self._reader.done():
            self._reader = asyncio.create_task(self._serve_waiters())

    async def _serve_waiters(self) -> None:
        while True:
            waiters = self._waiters
            self._waiters = []
            began = time.monotonic()
            items = {item for cart, _ in waiters for item in cart}
            try:
                found = await asyncio.get_running_loop().run_in_executor(self._pool, self._read, items)
            except Exception as error:
                # Those who came meanwhile would only wait for the same time-out again.
                waiters = [*waiters, *self._waiters]
                self._waiters = []
                self._kept = None
                for _, answer in waiters:
                    if not answer.done():
                        answer.set_exception(error)
                return
            for _, answer in waiters:
                if not answer.done():
                    answer.set_result(found)
            self._keep(found, began)
            if not self._waiters:
                return

    def _keep(self, found: StoredPartners, checked: float) -> None:
        before = self.size
        if self._kept and self._kept.version == found.version:
            self._kept.of_item.update(found.of_item)
        else:
            self._kept = found
        self._checked = checked
        if self.size // 16 != before // 16:  # adding up every shelf is too slow for each new item
            self._on_growth()


def _parsed(query_string: bytes) -> dict[str, list[str]]:
    try:
        query = parse_qs(query_string.decode(), errors="strict", max_num_fields=3 * MAX_CART_ITEMS)
    except UnicodeError:
        raise InputError("the query is not percent-encoded UTF-8") from None
    except ValueError:
        raise InputError(f"the query has more than {3 * MAX_CART_ITEMS:,} parameters") from None
    if not _PARAMETERS.issuperset(query):
        refuse_unknown(query, _PARAMETERS, "parameter")
    return query


def _limit(text: str) -> int:
    if not (text.isdecimal() and len(text) < 10 and int(text) <= MAX_LIMIT):
        raise InputError(f"limit: {text!r} is not a whole number from 0 to {MAX_LIMIT:,}")
    return int(text)
