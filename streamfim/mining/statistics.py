"""Exact tail probabilities and false-discovery control."""

from math import exp, lgamma, log, log1p, pi

import numpy as np

from streamfim.core.rows import Array
from streamfim.mining.jit import helper, kernel

FALSE_DISCOVERY_RATE = 0.01
_SMALL_LOG_FACTORIALS = np.array([lgamma(n + 1) for n in range(4096)])
_NEGLIGIBLE = 1e-17  # a term that is a smaller share of a sum changes no bit of it


@helper
def binomial_tail(successes: int, trials: int, expected: float, log_floor: float, log_ceiling: float) -> float:
    """Return the chance of at least so many successes, where `expected` is their mean.

    The answer is 1 where the successes are no more than expected. A caller that need not tell apart the chances
    beyond two bounds gives their logarithms, and may get 0 for one below the floor and 1 for one above the ceiling.
    """
    if successes <= expected:
        return 1.0
    failures = trials - successes
    # The tail is at most Chernoff's bound, and at least that bound over √(8 · successes).
    log_bound = successes * log(expected / successes) + failures * log((trials - expected) / max(failures, 1))
    if log_bound < log_floor:
        return 0.0
    if log_bound - log(8 * successes) / 2 > log_ceiling:
        return 1.0
    chance = expected / trials
    log_ways = lgamma(trials + 1.0) - lgamma(successes + 1.0) - lgamma(failures + 1.0)
    log_first_term = log_ways + successes * log(chance) + failures * log1p(-chance)
    odds = chance / (1 - chance)
    term = exp(log_first_term)
    tail = term
    while term > tail * _NEGLIGIBLE:
        term *= (trials - successes) / (successes + 1) * odds
        tail += term
        successes += 1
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

    logarithms = _log_choose(other, shared) + _log_choose(total - other, first - shared) - _log_choose(total, first)
    tail = np.exp(np.where(is_possible, logarithms, -np.inf))
    _add_later_terms(np.array([shared, first, other, total - first - other], np.float64), tail)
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


@kernel
def _add_later_terms(tables: Array, tails: Array) -> None:
    """Turn the first term of each hypergeometric tail into its sum. Terms fall, and are added until negligible.

    A column of `tables` holds how many the two sets share, their sizes, and the total less those sizes.
    """
    for number, term in enumerate(tails):
        shared, first, second, remainder = tables[:, number]
        while term > tails[number] * _NEGLIGIBLE:
            term *= (first - shared) * (second - shared) / ((shared + 1) * (remainder + shared + 1))
            tails[number] += term
            shared += 1
