"""Rules from frequent itemsets. Both sides of a rule are frequent itemsets too, so a rule is three numbers."""

from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from streamfim.core.errors import PluginError
from streamfim.core.rows import Array
from streamfim.mining.baskets import row
from streamfim.mining.index import Index, find, item_key
from streamfim.mining.jit import kernel

_SUBSET_MISSING = -1
_FIRST_CAPACITY = 1 << 22  # rules
_HIGHEST_COUNT = 2**31


class Rules(NamedTuple):
    """Rules as three columns of itemset numbers: both sides together, the antecedent and the consequent."""

    both: Array
    antecedents: Array
    consequents: Array

    @property
    def size(self) -> int:
        """The number of rules."""
        return len(self.both)

    def take(self, which: Array | slice) -> "Rules":
        """Return the rules that a mask, an array of positions or a slice selects."""
        return Rules(self.both[which], self.antecedents[which], self.consequents[which])


class _Consequent(NamedTuple):
    """The consequent that is being grown, as a stack of items."""

    positions: Array  # by depth: the item's position in the itemset
    keys: Array  # by depth: the key of the items before it


class _Confidence(NamedTuple):
    """The minimum confidence, as a test in 64-bit integers: count · denominator - antecedent's · numerator ≥ margin."""

    numerator: int
    denominator: int
    margin: int


def derive_rules(index: Index, counts: Array, min_confidence: Fraction, max_consequent: int, max_rules: int) -> Rules:
    """Return the rules of the indexed itemsets that reach `min_confidence`, in the order of those itemsets.

    It stops at the first rule beyond `max_rules`, which is returned too.
    Raises PluginError if a subset of one of the itemsets is missing.
    """
    confidence = _as_integers(min_confidence)
    longest = int(index.rows.lengths.max(initial=0))
    consequent = _Consequent(positions=np.empty(longest + 1, np.int64), keys=np.zeros(longest + 1, np.int64))
    capacity = min(max_rules, _FIRST_CAPACITY) + 1
    while True:
        rules = Rules(np.empty(capacity, np.int32), np.empty(capacity, np.int32), np.empty(capacity, np.int32))
        size = _derive(index, counts, confidence, max_consequent, consequent, rules)
        if size == _SUBSET_MISSING:
            raise PluginError("the algorithm listed an itemset without one of its subsets")
        if size < capacity or capacity > max_rules:
            return rules.take(slice(size))
        capacity = min(max_rules, capacity * 8) + 1


@lru_cache
def _as_integers(min_confidence: Fraction) -> _Confidence:
    """Return an exact test in which no product overflows.

    No ratio of two counts lies between a fraction and the nearest one whose denominator could be a count. So a rule
    must reach that nearest fraction, or exceed it if it is the lower of the two.
    """
    nearest = min_confidence.limit_denominator(_HIGHEST_COUNT)
    return _Confidence(nearest.numerator, nearest.denominator, margin=int(nearest < min_confidence))


@kernel
def _derive(
    index: Index, counts: Array, confidence: _Confidence, max_consequent: int, consequent: _Consequent, out: Rules
) -> int:
    """Write the itemsets' rules until `out` is full. Returns their number, or _SUBSET_MISSING.

    Consequents grow depth first. Moving an item to the consequent never raises confidence, so a rule that
    fails is not extended.
    """
    size = 0
    for both, count in enumerate(counts):
        items = row(index.rows, both)
        max_depth = min(max_consequent, len(items) - 1)
        depth = 0
        position = 0
        while position < len(items) or depth:
            if position == len(items) or depth == max_depth:
                if depth == 0:
                    break
                depth -= 1
                position = consequent.positions[depth] + 1
                continue
            consequent_key = consequent.keys[depth] + item_key(index, items[position])
            antecedent = find(index, index.keys[both] - consequent_key)
            if antecedent < 0:
                return _SUBSET_MISSING
            if count * confidence.denominator - counts[antecedent] * confidence.numerator >= confidence.margin:
                out.both[size] = both
                out.antecedents[size] = antecedent
                out.consequents[size] = find(index, consequent_key)
                if out.consequents[size] < 0:
                    return _SUBSET_MISSING
                size += 1
                if size == len(out.both):
                    return size
                consequent.positions[depth] = position
                consequent.keys[depth + 1] = consequent_key
                depth += 1
            position += 1
    return size
