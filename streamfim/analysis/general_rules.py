"""The more general rules of a rule, against which both kinds of pruning judge it.

A more general rule has the same consequent and a proper, non-empty part of the antecedent.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array, Itemsets, Rows
from streamfim.mining.index import Index, look_up
from streamfim.mining.rules import Rules


class GeneralRules(NamedTuple):
    """One more general rule for each of some rules."""

    rules: Array  # the numbers of the rules that are judged
    antecedents: Array  # the general rule's antecedent, as an itemset number
    both: Array  # that together with the consequent


def general_rules(itemsets: Itemsets, index: Index, rules: Rules, is_standing: Array) -> Iterator[GeneralRules]:
    """Every more general rule, the nearest first. Rules that the caller takes out of `is_standing` are passed over."""
    lengths = itemsets.rows.take(rules.antecedents).lengths
    for length in np.unique(lengths[is_standing]).tolist():
        numbers = np.flatnonzero(lengths == length)
        for dropped_positions in _proper_subsets(length):
            numbers = numbers[is_standing[numbers]]
            if not len(numbers):
                break
            antecedents = rules.antecedents[numbers]
            starts = itemsets.rows.starts[antecedents]
            dropped = Rows.from_matrix(itemsets.rows.items[np.add.outer(starts, dropped_positions)])
            general_antecedents = look_up(index, dropped, antecedents)
            general_both = look_up(index, dropped, rules.both[numbers])
            yield GeneralRules(numbers, general_antecedents, general_both)


def _proper_subsets(length: int) -> Iterator[tuple[int, ...]]:
    for size in range(1, length):
        yield from combinations(range(length), size)
