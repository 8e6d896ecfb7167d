"""The `recommend` route, which a shop calls on every page view.

Beside a busy thread, each call that lets go of the GIL must wait to have it back, and one read of the store makes a
dozen such calls. So the partners that carts have asked for are cached while their snapshot is the current one, and the
carts that must wait for the store share one read. Everything here is used from the event loop only, and needs no lock.
"""

import asyncio
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple
from urllib.parse import parse_qs

import msgspec

from streamfim.config.options import refuse_unknown
from streamfim.core.errors import InputError
from streamfim.formats.snapshot import View
from streamfim.query.client import Client
from streamfim.results.shelf import MAX_CART_ITEMS, Request, Shelf, Wanted
from streamfim.web.replies import Reply, Scope, tagged_by_content
from streamfim.web.schemas import Recommendations

DEFAULT_LIMIT = 10
MAX_LIMIT = 1_000
_PARAMETERS = frozenset({"item", "exclude", "history", "variety", "limit", "window", "segment"})
_MAX_QUERY_FIELDS = 3 * MAX_CART_ITEMS
_MAX_ITEMS_ON_LOOP = 50  # a larger cart is too much arithmetic for the event loop
_CHECK_AFTER_S = 0.1  # then the snapshot is checked in the background
_TRUST_FOR_S = 0.25  # then a cart waits for the check
_MAX_CACHED_ITEMS = 50_000  # of all views together; about 1.5 kB each
_MAX_CACHED_VIEWS = 2_000
_REFILL_STEP = 100  # items; more would hold up the carts that share the read
_GROWTH_STEP = 16  # items; adding up the sizes of all caches is too slow to do for each new item


class Recommender:
    """Answers requests for recommendations from a cache of partners for each view."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._caches: dict[View, _PartnerCache] = {}  # by the view as the request wrote it
        self._pool = ThreadPoolExecutor(4, "recommend")  # its own, so that no download keeps a cart waiting

    async def reply(self, scope: Scope) -> Reply:
        """Answer one request. Raises InputError for a bad query, and whatever `Client.shelf` raises."""
        query = _parse_query(scope["query_string"])
        limit = _parse_limit(_last_value(query, "limit"))
        cart, exclude, history = (query.get(name, ()) for name in ("item", "exclude", "history"))
        request = Request.of(cart, limit, exclude, history, _last_value(query, "variety"))
        wanted = request.wanted()
        cache = self._cache_of(View(_last_value(query, "window"), _last_value(query, "segment")))
        shelf = cache.get(wanted) or await cache.read(wanted)
        # With levels, a pattern is held against the whole catalogue.
        if len(cart) + len(exclude) > _MAX_ITEMS_ON_LOOP or (exclude and shelf.catalogue.roles.levels):
            recommendations = await asyncio.to_thread(shelf.recommend, request)
        else:
            recommendations = shelf.recommend(request)
        return tagged_by_content(scope, msgspec.json.encode(Recommendations(recommendations)))

    def _cache_of(self, view: View) -> "_PartnerCache":
        if view not in self._caches:
            if len(self._caches) >= _MAX_CACHED_VIEWS:
                self._caches.clear()
            read_partners = partial(self._client.shelf, window=view.window, segment=view.segment)
            self._caches[view] = _PartnerCache(read_partners, self._pool, self._clear_if_full)
        return self._caches[view]

    def _clear_if_full(self) -> None:
        if sum(cache.size for cache in self._caches.values()) > _MAX_CACHED_ITEMS:
            self._caches.clear()


class _Waiter(NamedTuple):
    """A cart that waits for the next read of the store."""

    cart: Collection[Wanted]
    answer: asyncio.Future[Shelf]  # is done early if the request is cancelled


class _PartnerCache:
    """The partners read so far for one window and segment, all from one snapshot.

    After a new snapshot, each read also takes in some of the items that were cached of the last one. Otherwise nearly
    every cart would wait for the store, for seconds.
    """

    def __init__(
        self,
        read_partners: Callable[[Collection[Wanted]], Shelf],
        pool: ThreadPoolExecutor,
        on_growth: Callable[[], None],
    ) -> None:
        self._read_partners = read_partners
        self._pool = pool
        self._on_growth = on_growth
        self._partners: Shelf | None = None
        self._checked_at = 0.0  # when the last read began
        self._to_refill: list[Wanted] = []  # the first to have been asked for, and so the likeliest, come first
        self._waiters: list[_Waiter] = []
        self._reader: asyncio.Task[None] | None = None

    @property
    def size(self) -> int:
        """The number of items whose partners are cached."""
        return len(self._partners.entries) if self._partners else 0

    def get(self, cart: Collection[Wanted]) -> Shelf | None:
        """Give the cached partners, or None if they lack one of the cart's items or may be out of date."""
        age = time.monotonic() - self._checked_at
        partners = self._partners
        if partners is None or age > _TRUST_FOR_S or not all(item in partners.entries for item in cart):
            return None
        if age > _CHECK_AFTER_S:
            self._start_reader()  # a read of no items brings the stock, and tells of a new snapshot
        return partners

    async def read(self, cart: Collection[Wanted]) -> Shelf:
        """Wait for the next read of the store, which takes in the items of every waiting cart."""
        answer: asyncio.Future[Shelf] = asyncio.get_running_loop().create_future()
        self._waiters.append(_Waiter(cart, answer))
        self._start_reader()
        return await answer

    def _start_reader(self) -> None:
        if self._reader is None or self._reader.done():
            self._reader = asyncio.create_task(self._read_while_carts_wait())

    async def _read_while_carts_wait(self) -> None:
        await self._read_once()
        while self._waiters:
            await self._read_once()

    async def _read_once(self) -> None:
        waiters = self._take_waiters()
        items = {item for waiter in waiters for item in waiter.cart}
        items.update(self._to_refill[:_REFILL_STEP])
        del self._to_refill[:_REFILL_STEP]
        began = time.monotonic()
        try:
            partners = await asyncio.get_running_loop().run_in_executor(self._pool, self._read_partners, items)
        except Exception as error:
            self._partners = None
            # The carts that came meanwhile fail too, since they would only wait for the same time-out again.
            for waiter in waiters + self._take_waiters():
                if not waiter.answer.done():
                    waiter.answer.set_exception(error)
            return
        for waiter in waiters:
            if not waiter.answer.done():
                waiter.answer.set_result(partners)
        self._remember(partners, began)

    def _take_waiters(self) -> list[_Waiter]:
        waiters = self._waiters
        self._waiters = []
        return waiters

    def _remember(self, partners: Shelf, checked_at: float) -> None:
        """Add what was read to the cache, or replace the cache if the snapshot is a new one."""
        size_before = self.size
        if self._partners and self._partners.version == partners.version:
            self._partners.entries.update(partners.entries)
            self._partners.unavailable = partners.unavailable
        else:
            self._to_refill = list(self._partners.entries) if self._partners else []
            self._partners = partners
        self._checked_at = checked_at
        if self.size // _GROWTH_STEP != size_before // _GROWTH_STEP:
            self._on_growth()


def _parse_query(query_string: bytes) -> dict[str, list[str]]:
    try:
        query = parse_qs(query_string.decode(), errors="strict", max_num_fields=_MAX_QUERY_FIELDS)
    except UnicodeError:
        raise InputError("the query is not percent-encoded UTF-8") from None
    except ValueError:
        raise InputError(f"the query has more than {_MAX_QUERY_FIELDS:,} parameters") from None
    if not _PARAMETERS.issuperset(query):
        refuse_unknown(query, _PARAMETERS, "parameter")
    return query


def _last_value(query: dict[str, list[str]], name: str) -> str | None:
    return query[name][-1] if name in query else None


def _parse_limit(text: str | None) -> int:
    if text is None:
        return DEFAULT_LIMIT
    if not (text.isdecimal() and len(text) < 10 and int(text) <= MAX_LIMIT):
        raise InputError(f"limit: {text!r} is not a whole number from 0 to {MAX_LIMIT:,}")
    return int(text)
