"""Fisher's exact test and false-discovery control, in plain NumPy, since readers use them too."""

from functools import lru_cache
from math import comb, lgamma, log, pi

import numpy as np

from streamfim.core.rows import Array

FALSE_DISCOVERY_RATE = 0.01
_SMALL_LOG_FACTORIALS = np.array([lgamma(n + 1) for n in range(4096)])
_NEGLIGIBLE = 1e-17  # a term that is a smaller share of a sum changes no bit of it
_TERMS_AT_ONCE = 16


def hypergeometric_tail(both: Array, first: Array, second: Array, total: Array, ceiling: float = 1.0) -> Array:
    """Return the p-value of Fisher's one-sided test. One above `ceiling` may be returned as any other above it.

    It is the chance that two sets of the sizes `first` and `second`, drawn from `total`, share at least `both`.
    """
    # Terms must fall, so below the mean the other tail is summed: that of `first` with all but `second`.
    is_flipped = both * total <= first * second
    shared = np.where(is_flipped, first - both + 1, both)
    other = np.where(is_flipped, total - second, second)
    is_possible = shared <= np.minimum(first, other)

    logarithms = _log_choose(other, shared) + _log_choose(total - other, first - shared) - _log_choose(total, first)
    tail = np.exp(np.where(is_possible, logarithms, -np.inf))
    _add_later_terms(np.array([shared, first, other, total - first - other], np.float64), tail, ceiling)
    return np.where(is_flipped, 1 - tail, tail).clip(0, 1)


def discoveries(p_values: Array, hypotheses: float) -> Array:
    """Mark the p-values that Benjamini and Hochberg's procedure accepts at FALSE_DISCOVERY_RATE.

    `hypotheses` is the number of all that were tested. Those that are not listed count as p = 1.
    """
    rising = np.sort(p_values)
    thresholds = FALSE_DISCOVERY_RATE * np.arange(1, len(rising) + 1) / hypotheses
    highest_passing = float(rising[rising <= thresholds].max(initial=-1.0))
    return p_values <= highest_passing


def discovered(p_values: Array, lengths: Array, items: int, max_consequent: int) -> Array:
    """Which rules pass the false-discovery rate over all the possible rules of their length."""
    passed = np.zeros(len(p_values), bool)
    hopeful = (p_values <= FALSE_DISCOVERY_RATE).nonzero()[0]
    lengths = lengths[hopeful]
    for length in np.bincount(lengths).nonzero()[0].tolist():
        numbers = hopeful[lengths == length]
        passed[numbers] = discoveries(p_values[numbers], possible_rules(items, length, max_consequent))
    return passed


@lru_cache
def possible_rules(items: int, length: int, max_consequent: int) -> float:
    """How many rules of this length can be made of so many items."""
    splits = sum(comb(length, size) for size in range(1, min(max_consequent, length - 1) + 1))
    return float(min(comb(items, length) * splits, 10**300))


def _log_factorial(numbers: Array) -> Array:
    result: Array = _SMALL_LOG_FACTORIALS.take(numbers.astype(np.int64), mode="clip")
    is_large = numbers >= len(_SMALL_LOG_FACTORIALS)
    n = numbers[is_large].astype(np.float64)
    result[is_large] = (n + 0.5) * np.log(n) - n + log(2 * pi) / 2 + 1 / (12 * n)  # Stirling: exact to a float
    return result


def _log_choose(n: Array, k: Array) -> Array:
    logarithm: Array = _log_factorial(n) - _log_factorial(k) - _log_factorial(n - k)
    return logarithm


def _add_later_terms(tables: Array, tails: Array, ceiling: float) -> None:
    """Turn the first term of each hypergeometric tail into its sum. Terms fall, and are added until negligible.

    A column of `tables` holds how many the two sets share, their sizes, and the total less those sizes.
    """
    unfinished = np.flatnonzero((tails > 0) & (tails <= ceiling))
    last_terms = tails[unfinished]
    steps = np.arange(_TERMS_AT_ONCE)
    while len(unfinished):
        shared, first, second, remainder = tables[:, unfinished, None]
        shared = shared + steps
        ratios = (first - shared) * (second - shared) / ((shared + 1) * (remainder + shared + 1))
        terms = last_terms[:, None] * ratios.cumprod(axis=1)
        tails[unfinished] += terms.sum(axis=1)
        goes_on = terms[:, -1] > tails[unfinished] * _NEGLIGIBLE
        unfinished = unfinished[goes_on]
        last_terms = terms[goes_on, -1]
        steps = steps + _TERMS_AT_ONCE
