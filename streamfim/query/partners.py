"""Reading the stored partners of some items, and recommending for a cart from them."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import msgspec

from streamfim.core.errors import InputError
from streamfim.core.text import to_names
from streamfim.formats.item_rules import item_field
from streamfim.formats.meta import decode_meta
from streamfim.formats.snapshot import BEST_SELLERS_FIELD, META, View
from streamfim.query.snapshots import possible_stored_views
from streamfim.results.recommendations import BestSeller, Partner, recommend
from streamfim.results.row_types import Recommendation
from streamfim.store.stream import Stream

MAX_CART_ITEMS = 1_000
_decode_partners = msgspec.json.Decoder(list[Partner]).decode
_decode_best_sellers = msgspec.json.Decoder(list[BestSeller]).decode


class StoredPartners(NamedTuple):
    """The partners of some items and the best sellers, still as the JSON that is stored."""

    version: tuple[bytes | None, ...]  # equal for two reads of the same snapshots
    best_sellers: bytes
    of_item: dict[str, bytes]

    def recommend(self, cart: Sequence[str], limit: int, exclude: Collection[str]) -> list[Recommendation]:
        """Recommend what goes with a cart, the best first. Every item of the cart must be among those read."""
        partners = [_decode_partners(self.of_item[item]) for item in cart]
        return recommend(cart, partners, lambda: _decode_best_sellers(self.best_sellers), limit, exclude)


def cart_of(items: Iterable[Any], limit: int) -> list[str]:
    """Turn a caller's items into distinct names. Raises InputError for too many of them, or a negative limit."""
    cart = to_names(items)
    if len(cart) > MAX_CART_ITEMS or limit < 0:
        raise InputError(f"a cart holds at most {MAX_CART_ITEMS:,} items, and the limit is not negative")
    return cart


def read_partners(stream: Stream, view: View, items: Collection[str]) -> StoredPartners | None:
    """Read the items' partners in one round trip. Returns None if no partners are published for the window.

    What a segment lacks, whether one item or its whole snapshot, is taken from all segments together.
    """
    views = possible_stored_views(View(view.window))
    if view.segment:
        views = possible_stored_views(view) + views
    keys = [stream.keys.view("partners", stored_view) for stored_view in views]
    fields = [META, BEST_SELLERS_FIELD, *map(item_field, items)]
    replies = stream.store.get_each(keys, fields)  # for each view, the values of the fields
    if view.window:
        replies = [reply for reply in replies if _is_of_window(reply[0], view.window)]
    if not any(reply[0] for reply in replies):
        return None
    metas, best_sellers, *partners = zip(*replies, strict=True)  # for each field, its values in the views
    of_item = dict(zip(items, map(_first_stored, partners), strict=True))
    return StoredPartners(metas, _first_stored(best_sellers), of_item)


def _is_of_window(stored_meta: bytes | None, window: str) -> bool:
    if not stored_meta:
        return False
    return decode_meta(stored_meta)["window"] == window


def _first_stored(values: Iterable[bytes | None]) -> bytes:
    return next(filter(None, values), b"[]")
