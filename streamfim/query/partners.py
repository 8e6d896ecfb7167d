"""The partners of some items as they are stored, and a cart's recommendations from them."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import msgspec

from streamfim.core.errors import InputError
from streamfim.core.text import to_names
from streamfim.formats.meta import decode_meta
from streamfim.formats.snapshot import BEST_SELLERS_FIELD, META, View, item_field
from streamfim.query.snapshots import candidates
from streamfim.results.recommendations import BestSeller, Partner, recommend
from streamfim.results.row_types import Recommendation
from streamfim.store.stream import Stream

MAX_CART_ITEMS = 1_000
_decode_partners = msgspec.json.Decoder(list[Partner]).decode
_decode_best_sellers = msgspec.json.Decoder(list[BestSeller]).decode


class StoredPartners(NamedTuple):
    version: tuple[bytes | None, ...]  # equal for two reads of the same snapshots
    best_sellers: bytes  # JSON
    of_item: dict[str, bytes]  # JSON

    def recommend(self, cart: Sequence[str], limit: int, exclude: Collection[str]) -> list[Recommendation]:
        """Every item of the cart must have been read."""
        partners = [_decode_partners(self.of_item[item]) for item in cart]
        return recommend(cart, partners, lambda: _decode_best_sellers(self.best_sellers), limit, exclude)


def cart_of(items: Iterable[Any], limit: int) -> list[str]:
    cart = to_names(items)
    if len(cart) > MAX_CART_ITEMS or limit < 0:
        raise InputError(f"a cart holds at most {MAX_CART_ITEMS:,} items, and the limit is not negative")
    return cart


def read_partners(stream: Stream, asked: View, items: Collection[str]) -> StoredPartners | None:
    """In one round trip. A segment falls back to the overall partners. None if there are none."""
    views = [*(candidates(asked) if asked.segment else ()), *candidates(View(asked.window))]
    fields = [META, BEST_SELLERS_FIELD, *map(item_field, items)]
    replies = stream.store.get_each([stream.keys.view("partners", view) for view in views], fields)
    if asked.window:
        replies = [reply for reply in replies if reply[0] and decode_meta(reply[0])["window"] == asked.window]
    if not any(reply[0] for reply in replies):
        return None
    metas, *columns = zip(*replies, strict=True)
    best_sellers, *partners = (next(filter(None, values), b"[]") for values in columns)
    return StoredPartners(metas, best_sellers, dict(zip(items, partners, strict=True)))
