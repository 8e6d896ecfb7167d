"""Rules from frequent itemsets. Both sides of a rule are frequent itemsets too, so a rule is three numbers."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from streamfim.core.errors import PluginError
from streamfim.core.rows import Array, Itemsets
from streamfim.mining.baskets import row
from streamfim.mining.index import Index, find, item_key
from streamfim.mining.jit import kernel

_SUBSET_MISSING = -1
_FIRST_CAPACITY = 1 << 22  # rules
_NO_LIMIT = 2**62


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


def derive_rules(
    itemsets: Itemsets, index: Index, min_confidence: Fraction, max_consequent: int, max_rules: int
) -> tuple[Rules, int]:
    """Return the rules that reach `min_confidence`, and the lowest count down to which they are complete.

    That count is 0 unless there are more than `max_rules`: then only the rules that reach it are returned.
    Raises PluginError if a subset of one of the itemsets is missing.
    """
    order = np.argsort(-itemsets.counts)
    max_antecedent_counts = _max_antecedent_counts(itemsets.counts[order], min_confidence)
    longest = int(itemsets.rows.lengths.max(initial=0))
    consequent = _Consequent(positions=np.empty(longest + 1, np.int64), keys=np.zeros(longest + 1, np.int64))
    capacity = min(max_rules, _FIRST_CAPACITY) + 1
    while True:
        rules = Rules(np.empty(capacity, np.int32), np.empty(capacity, np.int32), np.empty(capacity, np.int32))
        size = _derive(itemsets, index, order, max_antecedent_counts, max_consequent, consequent, rules)
        if size == _SUBSET_MISSING:
            raise PluginError("the algorithm listed an itemset without one of its subsets")
        if size < capacity:
            return rules.take(slice(size)), 0
        if capacity > max_rules:
            counts = itemsets.counts[rules.both]
            incomplete_count = int(counts[-1])
            return rules.take(counts > incomplete_count), incomplete_count + 1
        capacity = min(max_rules, capacity * 8) + 1


def _max_antecedent_counts(falling_counts: Array, min_confidence: Fraction) -> Array:
    """Return, for each count of an itemset, the highest count of an antecedent that gives `min_confidence`.

    That is count / min_confidence, rounded down in Python's integers, where no fraction overflows.
    """
    numerator, denominator = min_confidence.as_integer_ratio()
    if numerator == 0:
        return np.full(len(falling_counts), _NO_LIMIT, np.int64)
    run_starts = np.flatnonzero(np.diff(falling_counts, prepend=-1))
    run_lengths = np.diff(run_starts, append=len(falling_counts))
    limits = [min(count * denominator // numerator, _NO_LIMIT) for count in falling_counts[run_starts].tolist()]
    return np.repeat(np.array(limits, np.int64), run_lengths)


@kernel
def _derive(
    itemsets: Itemsets,
    index: Index,
    order: Array,
    max_antecedent_counts: Array,
    max_consequent: int,
    consequent: _Consequent,
    out: Rules,
) -> int:
    """Write the rules of the itemsets in `order` until `out` is full. Returns their number, or _SUBSET_MISSING.

    Consequents grow depth first. Moving an item to the consequent never raises confidence, so a rule that
    fails is not extended.
    """
    size = 0
    for turn, both in enumerate(order):
        items = row(itemsets.rows, both)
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
            if itemsets.counts[antecedent] <= max_antecedent_counts[turn]:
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
