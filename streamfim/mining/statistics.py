"""Exact tail probabilities and false-discovery control, for whole arrays at a time."""

from collections.abc import Callable
from math import lgamma, log, pi

import numpy as np

from streamfim.core.rows import Array

FALSE_DISCOVERY_RATE = 0.01
_SMALL_LOG_FACTORIALS = np.array([lgamma(n + 1) for n in range(4096)])
_NEGLIGIBLE = 1e-17  # a term that is a smaller share of a sum changes no bit of it


def binomial_tail(successes: Array, trials: Array, expected: Array, ceiling: float = 1.0) -> Array:
    """Return the chance of at least so many successes, where `expected` is their mean.

    The answer is 1 where the successes are no more than expected, or the chance is surely above `ceiling`.
    """
    above_mean = np.flatnonzero(successes > expected)
    k = successes[above_mean]
    n = trials[above_mean]
    p = expected[above_mean] / n
    odds = p / (1 - p)

    def ratio(rows: Array, i: Array) -> Array:
        quotient: Array = (n[rows] - i) / (i + 1) * odds[rows]
        return quotient

    first_terms = np.exp(_log_choose(n, k) + k * np.log(p) + (n - k) * np.log1p(-p))
    wanted = np.flatnonzero(first_terms <= ceiling)
    sums = _sum_falling_series(first_terms, k, ratio, wanted)
    tail = np.ones(len(successes))
    tail[above_mean[wanted]] = sums[wanted]
    return tail


def hypergeometric_tail(both: Array, first: Array, second: Array, total: Array) -> Array:
    """Return the p-value of Fisher's one-sided test.

    It is the chance that two sets of the sizes `first` and `second`, drawn from `total`, share at least `both`.
    """
    # Terms must fall, so below the mean the other tail is summed: that of `first` with all but `second`.
    is_flipped = both * total <= first * second
    shared = np.where(is_flipped, first - both + 1, both)
    other = np.where(is_flipped, total - second, second)
    is_possible = shared <= np.minimum(first, other)
    remainder = total - first - other

    def ratio(rows: Array, i: Array) -> Array:
        quotient: Array = (first[rows] - i) * (other[rows] - i) / ((i + 1) * (remainder[rows] + i + 1))
        return quotient

    logarithms = _log_choose(other, shared) + _log_choose(total - other, first - shared) - _log_choose(total, first)
    first_terms = np.exp(np.where(is_possible, logarithms, -np.inf))
    tail = _sum_falling_series(first_terms, shared, ratio, np.flatnonzero(is_possible))
    return np.where(is_flipped, 1 - tail, tail).clip(0, 1)


def discoveries(p_values: Array, hypotheses: float) -> Array:
    """Mark the p-values that Benjamini and Hochberg's procedure accepts at FALSE_DISCOVERY_RATE.

    `hypotheses` is the number of all that were tested. Those that are not listed count as p = 1.
    """
    rising = np.sort(p_values)
    thresholds = FALSE_DISCOVERY_RATE * np.arange(1, len(rising) + 1) / hypotheses
    highest_passing = float(rising[rising <= thresholds].max(initial=-1.0))
    return p_values <= highest_passing


def _log_factorial(numbers: Array) -> Array:
    result: Array = _SMALL_LOG_FACTORIALS.take(numbers.astype(np.int64), mode="clip")
    is_large = numbers >= len(_SMALL_LOG_FACTORIALS)
    n = numbers[is_large].astype(np.float64)
    result[is_large] = (n + 0.5) * np.log(n) - n + log(2 * pi) / 2 + 1 / (12 * n)  # Stirling: exact to a float
    return result


def _log_choose(n: Array, k: Array) -> Array:
    logarithm: Array = _log_factorial(n) - _log_factorial(k) - _log_factorial(n - k)
    return logarithm


def _sum_falling_series(
    first_terms: Array, first_k: Array, ratio: Callable[[Array, Array], Array], rows: Array
) -> Array:
    """Sum one series for each of `rows`, until its terms are negligible. Other rows keep their first term.

    A series starts with term number `first_k`, and `ratio(rows, k)` is term k + 1 over term k.
    """
    sums = first_terms.copy()
    terms = first_terms[rows]
    k = first_k[rows].astype(np.float64)
    while len(rows):
        terms = terms * ratio(rows, k)
        sums[rows] += terms
        goes_on = terms > sums[rows] * _NEGLIGIBLE
        rows = rows[goes_on]
        terms = terms[goes_on]
        k = k[goes_on] + 1
    return sums
