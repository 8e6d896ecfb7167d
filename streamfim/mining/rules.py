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


class Rules(NamedTuple):
    """Numbers of itemsets: both sides together, the antecedent and the consequent."""

    both: Array
    antecedents: Array
    consequents: Array

    @property
    def size(self) -> int:
        return len(self.both)

    def take(self, which: Array | slice) -> "Rules":
        return Rules(self.both[which], self.antecedents[which], self.consequents[which])


class _Stack(NamedTuple):
    """For each item of the consequent in hand: its place in the itemset, and the key up to it."""

    places: Array
    keys: Array


def derive_rules(
    itemsets: Itemsets, index: Index, min_confidence: Fraction, max_consequent: int, max_rules: int
) -> tuple[Rules, int]:
    """The confident rules, and the lowest count down to which they are complete.

    That count is 0 unless there are more than `max_rules`: then only the rules that reach it are returned.
    """
    order = np.argsort(-itemsets.counts)
    ceilings = _largest_antecedents(itemsets.counts[order], min_confidence)
    longest = int(itemsets.rows.lengths.max(initial=0))
    stack = _Stack(np.empty(longest + 1, np.int64), np.zeros(longest + 1, np.int64))
    room = min(max_rules, 1 << 22) + 1
    while True:
        rules = Rules(*np.empty((3, room), np.int32))
        size = _derive(itemsets, index, order, ceilings, max_consequent, stack, rules)
        if size == _SUBSET_MISSING:
            raise PluginError("the algorithm listed an itemset without one of its subsets")
        if size < room:
            return rules.take(slice(size)), 0
        if room > max_rules:
            counts = itemsets.counts[rules.both]
            return rules.take(counts > counts[-1]), int(counts[-1]) + 1
        room = min(max_rules, room * 8) + 1


def _largest_antecedents(falling_counts: Array, min_confidence: Fraction) -> Array:
    """count / min_confidence, rounded down in Python's integers, where no fraction overflows."""
    starts = np.flatnonzero(np.diff(falling_counts, prepend=-1))
    numerator, denominator = min_confidence.as_integer_ratio()
    ceilings = [
        min(count * denominator // numerator, 2**62) if numerator else 2**62
        for count in falling_counts[starts].tolist()
    ]
    return np.repeat(np.array(ceilings, np.int64), np.diff(starts, append=len(falling_counts)))


@kernel
def _derive(
    itemsets: Itemsets, index: Index, order: Array, ceilings: Array, max_consequent: int, stack: _Stack, out: Rules
) -> int:
    # Moving an item to the consequent never raises confidence, so a rule that fails is not extended.
    size = 0
    for turn, both in enumerate(order):
        items = row(itemsets.rows, both)
        longest = min(max_consequent, len(items) - 1)
        depth = place = 0
        while place < len(items) or depth:
            if place == len(items) or depth == longest:
                if depth == 0:
                    break
                depth -= 1
                place = stack.places[depth] + 1
                continue
            key = stack.keys[depth] + item_key(index, items[place])
            antecedent = find(index, index.keys[both] - key)
            if antecedent < 0:
                return _SUBSET_MISSING
            if itemsets.counts[antecedent] <= ceilings[turn]:
                out.both[size] = both
                out.antecedents[size] = antecedent
                out.consequents[size] = find(index, key)
                if out.consequents[size] < 0:
                    return _SUBSET_MISSING
                size += 1
                if size == len(out.both):
                    return size
                stack.places[depth] = place
                stack.keys[depth + 1] = key
                depth += 1
            place += 1
    return size
