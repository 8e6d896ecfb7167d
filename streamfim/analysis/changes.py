"""Rules that are new, stronger, weaker or gone, between two periods that share no basket."""

import numpy as np

from streamfim.analysis.config import MiningConfig
from streamfim.analysis.pruning import discovered
from streamfim.analysis.result import Result
from streamfim.analysis.scoring import spell
from streamfim.core.rows import Array, Rows
from streamfim.core.text import counted
from streamfim.mining.baskets import Baskets
from streamfim.mining.counting import count_in
from streamfim.mining.statistics import hypergeometric_tail
from streamfim.results.table import Table

_Rule = tuple[frozenset[int], frozenset[int]]


def find_changes(recent: Result, before: Result, config: MiningConfig) -> Table:
    """The rules of either period whose confidence differs by Fisher's exact test, the surest first.

    Where the antecedent is too rare in one period to have a confidence there, its support is tested instead.
    """
    sets = [_rules_of(result) for result in (recent, before)]
    rules = list(sets[0] | sets[1]) if recent.baskets and before.baskets else []
    holds_now, held = (np.array([rule in its for rule in rules], bool) for its in sets)
    sides = [Rows.from_lists([list(rule[side]) for rule in rules]) for side in (0, 1)]
    whole = Rows.from_lists([list(first | second) for first, second in rules])
    now, then = (_counts(result.source, whole, *sides) for result in (recent, before))

    by_support = (now[1] < recent.min_count) | (then[1] < before.min_count)
    trials = [np.where(by_support, counts[3], counts[1]) for counts in (now, then)]
    rose = now[0] * trials[1] > then[0] * trials[0]
    both = now[0] + then[0]
    total = trials[0] + trials[1]
    tail = hypergeometric_tail(np.where(rose, now[0], then[0]), np.where(rose, *trials), both, total)
    p_values = np.minimum(1, 2 * tail)
    items = int(np.count_nonzero(recent.source.item_counts + before.source.item_counts))
    found = discovered(p_values, whole.lengths, items, config.mining.max_consequent)
    found &= np.where(rose, holds_now, held)

    kinds = np.where(rose, np.where(held, "stronger", "new"), np.where(holds_now, "weaker", "gone"))
    columns = {"change": kinds.astype(object), **_figures("", now), **_figures("before_", then), "p_value": p_values}
    spelt = spell(recent.source, Rows.join(sides), config.item_mapper)
    halves = {"antecedent": slice(len(rules)), "consequent": slice(len(rules), None)}
    rows = {side: spelt.rows.take(half) for side, half in halves.items()}
    notes = [] if found.any() else [_why_none(recent.baskets, before.baskets, len(rules))]
    table = Table("change", spelt.items, rows, columns, spelt.labels, ["p_value"], notes)
    order = np.lexsort([spelt.places[halves["consequent"]], spelt.places[halves["antecedent"]], -both, p_values])
    return table.take(order[found[order]])


def _rules_of(result: Result) -> set[_Rule]:
    itemsets = result.frequent.itemsets.rows
    rules = result.derived.rules
    sides = (map(frozenset, itemsets.take(numbers).lists()) for numbers in (rules.antecedents, rules.consequents))
    return set(zip(*sides, strict=True))


def _counts(baskets: Baskets, *itemsets: Rows) -> Array:
    """The four counts of each rule."""
    size = itemsets[0].size
    counts = count_in(baskets, Rows.join(itemsets)) if size else np.zeros(0)
    return np.vstack([counts.reshape(3, size), np.full(size, len(baskets))]).astype(np.int64)


def _figures(prefix: str, counts: Array) -> dict[str, Array]:
    both, antecedent, consequent, baskets = counts
    with np.errstate(all="ignore"):
        lift = both * (baskets / (antecedent * consequent))
        figures = {"count": both, "support": both / baskets, "confidence": both / antecedent, "lift": lift}
    return {prefix + name: values for name, values in figures.items()}


def _why_none(recent: int, before: int, rules: int) -> str:
    if not recent or not before:
        return f"There are no baskets {'before' if recent else 'in'} the shortest window, so nothing is compared."
    return f"Of {counted(rules, 'rule')} in either period, none has changed by more than chance explains."
