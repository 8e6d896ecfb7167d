"""The test of whether rules differ between two sets of baskets, and the naming of what has moved.

The sets are called "now" and "then", as two periods are. A rule's confidence is held to Fisher's two-sided test. Where
its antecedent is too rare in one set to have a confidence there, its support is.
"""

from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array
from streamfim.core.text import counted
from streamfim.results.statistics import FALSE_DISCOVERY_RATE, discovered, hypergeometric_tail

_SMOOTHING = 0.5  # baskets, so that a count of 0 has a logarithm


class RuleCounts(NamedTuple):
    """What is known of some rules in one set of baskets."""

    both: Array
    antecedent: Array
    consequent: Array
    is_rule: Array  # whether it is one of this set's own
    baskets: int
    min_count: int


class Comparison(NamedTuple):
    """The places of the rules that differ, and the columns of a `Change` for those."""

    changed: Array
    columns: dict[str, Array]
    notes: list[str]

    def order(self, antecedent_ranks: Array, consequent_ranks: Array) -> Array:
        """The surest first, then the most frequent, and then by the ranks of their sides' names."""
        by_count = -(self.columns["count"] + self.columns["before_count"])
        return np.lexsort([consequent_ranks, antecedent_ranks, by_count, self.columns["p_value"]])


def compare(now: RuleCounts, then: RuleCounts, lengths: Array, items: int, max_consequent: int) -> Comparison:
    """Test rules of these lengths. `items` is how many the two sets have together."""
    by_support = (now.antecedent < now.min_count) | (then.antecedent < then.min_count)
    rose, p_values = _test(now, then, by_support)
    is_change = discovered(p_values, lengths, items, max_consequent)
    is_change &= np.where(rose, now.is_rule, then.is_rule)  # it is a rule where it is stronger

    if_risen = np.where(then.is_rule, "stronger", "new")
    if_fallen = np.where(now.is_rule, "weaker", "gone")
    columns = {
        "change": np.where(rose, if_risen, if_fallen).astype(object),
        "moved": _what_moved(now, then, by_support, rose).astype(object),
        "tested": np.where(by_support, "support", "confidence").astype(object),
        **_figures(now, ""),
        **_figures(then, "before_"),
        "p_value": p_values,
        "antecedent_count": now.antecedent,
        "consequent_count": now.consequent,
        "before_antecedent_count": then.antecedent,
        "before_consequent_count": then.consequent,
    }
    changed = np.flatnonzero(is_change)
    rules = counted(int(np.count_nonzero(now.is_rule | then.is_rule)), "rule")
    notes = [] if len(changed) else [f"Of {rules} on either side, none differs by more than chance explains."]
    return Comparison(changed, {name: column[changed] for name, column in columns.items()}, notes)


def _test(now: RuleCounts, then: RuleCounts, by_support: Array) -> tuple[Array, Array]:
    """Whether each rule's figure rose, and the two-sided p-value of the difference."""
    trials_now = np.where(by_support, now.baskets, now.antecedent)
    trials_then = np.where(by_support, then.baskets, then.antecedent)
    rose = now.both * trials_then > then.both * trials_now
    higher_count = np.where(rose, now.both, then.both)
    higher_trials = np.where(rose, trials_now, trials_then)
    total = trials_now + trials_then
    tail = hypergeometric_tail(higher_count, higher_trials, now.both + then.both, total, FALSE_DISCOVERY_RATE)
    return rose, np.minimum(1, 2 * tail)


def _what_moved(now: RuleCounts, then: RuleCounts, by_support: Array, rose: Array) -> Array:
    """A side's own sales have moved if they changed by at least half as much as the tested figure, on a log scale.

    The consequent's are taken without the antecedent, since a new pairing raises them too. One that is below the
    threshold in the weaker set has hardly sold there at all.
    """
    direction = np.where(rose, 1, -1)

    def growth(count_now: Array, total_now: Array | int, count_then: Array, total_then: Array | int) -> Array:
        share_now = (count_now + _SMOOTHING) / (total_now + _SMOOTHING)
        share_then = (count_then + _SMOOTHING) / (total_then + _SMOOTHING)
        directed: Array = direction * np.log(share_now / share_then)
        return directed

    of_support = growth(now.both, now.baskets, then.both, then.baskets)
    of_tested = np.where(by_support, of_support, growth(now.both, now.antecedent, then.both, then.antecedent))
    of_antecedent = growth(now.antecedent, now.baskets, then.antecedent, then.baskets)
    of_consequent = growth(
        np.maximum(0, now.consequent - now.both),
        now.baskets - now.antecedent,
        np.maximum(0, then.consequent - then.both),
        then.baskets - then.antecedent,
    )
    hardly_sold = np.where(rose, then.consequent < then.min_count, now.consequent < now.min_count)
    causes = [by_support & (2 * of_antecedent >= of_tested), hardly_sold | (2 * of_consequent >= of_tested)]
    return np.select(causes, ["antecedent sales", "consequent sales"], "pairing")


def _figures(counts: RuleCounts, prefix: str) -> dict[str, Array]:
    with np.errstate(all="ignore"):
        return {
            f"{prefix}count": counts.both,
            f"{prefix}support": counts.both / counts.baskets,
            f"{prefix}confidence": counts.both / counts.antecedent,
            f"{prefix}lift": counts.both * (counts.baskets / (counts.antecedent * counts.consequent)),
        }
