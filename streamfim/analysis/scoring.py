"""The total order of results: the same baskets give the same rows, however they arrived or were mined."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamfim.analysis.config import MiningConfig
from streamfim.core.rows import Array, Rows
from streamfim.mining.baskets import Baskets, ranks_of, sorted_rows
from streamfim.mining.rules import Rules
from streamfim.results.table import Table
from streamfim.window.item_mapper import ItemMapper


class Spelling(NamedTuple):
    """Itemsets with their items in the order of their names."""

    items: Array  # object: the names, sorted
    labels: Array | None
    rows: Rows  # places in `items`
    places: Array  # each itemset's place by length, and then by names


def spell(baskets: Baskets, itemsets: Rows, item_mapper: ItemMapper) -> Spelling:
    used = np.flatnonzero(np.bincount(itemsets.flat()))
    names = np.array([baskets.names[item] for item in used.tolist()], object)
    by_name = np.array(sorted(range(len(used)), key=names.__getitem__), int)
    rows = sorted_rows(itemsets, ranks_of(used[by_name], len(baskets.item_counts)))
    lengths = rows.lengths
    places = np.empty(rows.size, np.int64)
    taken = 0
    for length in np.flatnonzero(np.bincount(lengths)).tolist():
        these = np.flatnonzero(lengths == length)
        columns = rows.items[rows.starts[these] + np.arange(length)[::-1, None]]
        # Sixteen-bit keys are sorted by radix.
        order = np.lexsort(columns.astype(np.min_scalar_type(len(used))))
        places[these[order]] = np.arange(taken, taken + len(these))
        taken += len(these)
    labels = np.array(list(map(item_mapper.label, names[by_name])), object) if item_mapper.labels else None
    return Spelling(names[by_name], labels, rows, places)


def itemset_table(spelling: Callable[[], Spelling], counts: Array, baskets: int) -> Table:
    spelt = spelling()
    columns = {"count": counts, "support": counts / baskets}
    whole = Table("itemset", spelt.items, {"items": spelt.rows}, columns, spelt.labels)
    return whole.take(np.argsort(spelt.places - counts * len(counts)))


def rule_table(
    spelling: Callable[[], Spelling], counts: Array, baskets: int, rules: Rules, config: MiningConfig
) -> Table:
    spelt = spelling()
    both, first, second = (counts[numbers] for numbers in rules)
    by_name = spelt.places[rules.antecedents] * len(counts) + spelt.places[rules.consequents]
    # With equal confidence, the rarer consequent has the higher lift.
    order = np.lexsort([by_name, second * (baskets + 1) - both, -both / first])
    sides = {"antecedent": rules.antecedents[order], "consequent": rules.consequents[order]}
    rows = {side: spelt.rows.take(numbers) for side, numbers in sides.items()}
    columns = config.score(both[order], first[order], second[order], baskets)
    rising = [measure.name for measure in config.measures if measure.lower_is_better]
    return Table("rule", spelt.items, rows, columns, spelt.labels, rising)
