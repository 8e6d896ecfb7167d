"""How often the same customer has bought an itemset again, summed over the customers.

Of a customer with n baskets that hold it, an itemset has n - 1 *repeats* and n (n - 1) *pairs* of baskets. A basket
without a customer adds to neither. Items are known by their rarity among those wanted: the rarest is 0.
"""

from typing import NamedTuple, Self

import numpy as np

from streamfim.core.rows import Array, Rows
from streamfim.mining.baskets import row
from streamfim.mining.intrinsics import popcount, prefetch, unsigned
from streamfim.mining.jit import helper, kernel
from streamfim.mining.ordering import sorting_order
from streamfim.mining.strata import WantedItemsets

REPEATS = 0  # the columns of a tally
PAIRS = 1
_WORD = 64  # baskets
_PREFETCH_DISTANCE = 8


class Purchases(NamedTuple):
    """Baskets of known customers, with only the wanted items."""

    rows: Rows  # of rarities
    customers: Array
    signs: Array  # 0 for a basket that is in the window, 1 for one that was added to it, and -1 for one removed

    @classmethod
    def select(cls, rows: Rows, customers: Array, places: Array, rarities: Array, is_key: Array, sign: int) -> Self:
        """Take those of the rows at some places that hold a key item. `rarities` is by item, and `is_key` by rarity."""
        rows = rows if len(places) == rows.size else rows.take(places)
        lengths = np.empty(rows.size, np.int64)
        items = np.empty(int(rows.lengths.sum()) + 1, np.int32)
        _copy_wanted(rows, np.where(rarities < 0, -1, 2 * rarities + is_key[rarities]).astype(np.int32), lengths, items)
        kept = np.flatnonzero(lengths)
        selected = Rows.from_lengths(lengths[kept], items[: lengths.sum()])
        return cls(selected, customers[places[kept]], np.full(len(kept), sign, np.int8))

    @classmethod
    def join(cls, parts: list["Purchases"]) -> "Purchases":
        """The baskets of all the parts."""
        if len(parts) == 1:
            return parts[0]
        rows, customers, signs = zip(*parts, strict=True)
        return cls(Rows.join(rows), np.concatenate(customers), np.concatenate(signs))


class RepeatTallies(NamedTuple):
    """As [itemset, REPEATS or PAIRS]: in the window as it is, and as it was before the baskets came and went."""

    now: Array
    before: Array


class _Scratch(NamedTuple):
    """Zero between customers, apart from the two lists."""

    occurrences: Array  # by rarity: in all of one customer's baskets
    bitmaps: Array  # by rarity: over a word of those baskets
    present: Array  # a list of the rarities in that word
    counts: Array  # [itemset, now or before]
    is_found: Array  # by itemset
    found: Array  # a list of those


def tally_repeats(purchases: Purchases, wanted: WantedItemsets) -> RepeatTallies:
    """Tally the wanted itemsets, in their order there. Of each customer, `purchases` has all the baskets or none."""
    itemsets = wanted.itemsets.size
    items = len(wanted.group_starts) - 1
    tallies = RepeatTallies(np.zeros((itemsets, 2), np.int64), np.zeros((itemsets, 2), np.int64))
    scratch = _Scratch(
        occurrences=np.zeros(items, np.int32),
        bitmaps=np.zeros(items, np.uint64),
        present=np.empty(items + 1, np.int32),
        counts=np.zeros((itemsets, 2), np.int64),
        is_found=np.zeros(itemsets, bool),
        found=np.empty(itemsets + 1, np.int64),
    )
    order = sorting_order(purchases.customers.view(np.int64))
    by_customer = Purchases(purchases.rows.take(order), purchases.customers[order], purchases.signs[order])
    _tally(by_customer, wanted, scratch, tallies)
    return tallies


@kernel
def _copy_wanted(rows: Rows, codes: Array, lengths: Array, items: Array) -> None:
    """An item's code is twice its rarity, plus 1 for a key item. A row with no key item, or no other, gets none."""
    size = 0
    for basket in range(len(lengths)):
        prefetch(rows.items, rows.starts[min(basket + _PREFETCH_DISTANCE, len(lengths) - 1)])
        end = size
        has_key = 0
        for item in row(rows, basket):
            code = codes[unsigned(item)]
            items[unsigned(end)] = code >> 1
            end += code >= 0
            has_key |= code & (code >= 0)
        lengths[basket] = (end - size) * (has_key & (end - size > 1))
        size += lengths[basket]


@helper
def _count_word(
    purchases: Purchases, first: int, end: int, wanted: WantedItemsets, scratch: _Scratch, found: int
) -> int:
    """Count the itemsets in up to a word of one customer's baskets. Returns the new length of `scratch.found`."""
    present = 0
    added = np.uint64(0)
    removed = np.uint64(0)
    for basket in range(first, end):
        bit = np.uint64(1) << unsigned(basket - first)
        added |= bit * unsigned(int(purchases.signs[basket] > 0))
        removed |= bit * unsigned(int(purchases.signs[basket] < 0))
        for rarity in row(purchases.rows, basket):
            if scratch.occurrences[unsigned(rarity)] > 1:
                scratch.present[present] = rarity
                present += scratch.bitmaps[unsigned(rarity)] == 0
                scratch.bitmaps[unsigned(rarity)] |= bit
    for rarest in scratch.present[:present]:
        for itemset in range(wanted.group_starts[rarest], wanted.group_starts[rarest + 1]):
            shared = ~np.uint64(0)
            for rarity in row(wanted.itemsets, itemset):
                shared &= scratch.bitmaps[unsigned(rarity)]
            if shared:
                now = popcount(shared & ~(added | removed))
                scratch.counts[itemset, 0] += now
                scratch.counts[itemset, 1] += now - popcount(shared & added) + popcount(shared & removed)
                scratch.found[found] = itemset
                found += not scratch.is_found[itemset]
                scratch.is_found[itemset] = True
    for rarity in scratch.present[:present]:
        scratch.bitmaps[unsigned(rarity)] = 0
    return found


@helper
def _add_customer(tally: Array, itemset: int, baskets: int) -> None:
    tally[itemset, REPEATS] += max(0, baskets - 1)
    tally[itemset, PAIRS] += baskets * (baskets - 1)


@kernel
def _tally(purchases: Purchases, wanted: WantedItemsets, scratch: _Scratch, tallies: RepeatTallies) -> None:
    """The purchases are sorted by customer. An item that a customer has only once is in no repeated itemset."""
    rows = purchases.rows
    size = len(purchases.customers)
    end = 0
    while end < size:
        first = end
        while end < size and purchases.customers[end] == purchases.customers[first]:
            prefetch(rows.items, rows.starts[min(end + _PREFETCH_DISTANCE, size - 1)])
            for rarity in row(rows, end):
                scratch.occurrences[unsigned(rarity)] += 1
            end += 1
        found = 0
        for word in range(first, end, _WORD):
            found = _count_word(purchases, word, min(word + _WORD, end), wanted, scratch, found)
        for itemset in scratch.found[:found]:
            _add_customer(tallies.now, itemset, scratch.counts[itemset, 0])
            _add_customer(tallies.before, itemset, scratch.counts[itemset, 1])
            scratch.counts[itemset, 0] = 0
            scratch.counts[itemset, 1] = 0
            scratch.is_found[itemset] = False
        for basket in range(first, end):
            for rarity in row(rows, basket):
                scratch.occurrences[unsigned(rarity)] = 0
