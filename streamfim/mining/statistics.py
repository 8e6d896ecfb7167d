"""Exact tail probabilities and false-discovery control, for whole arrays at a time."""

from collections.abc import Callable
from math import lgamma, log, pi

import numpy as np

from streamfim.core.rows import Array

FALSE_DISCOVERY_RATE = 0.01
_SMALL = np.array([lgamma(n + 1) for n in range(4096)])


def _log_factorial(numbers: Array) -> Array:
    result: Array = _SMALL.take(numbers.astype(np.int64), mode="clip")
    large = numbers >= len(_SMALL)
    n = numbers[large].astype(np.float64)
    result[large] = (n + 0.5) * np.log(n) - n + log(2 * pi) / 2 + 1 / (12 * n)  # Stirling: exact to a float
    return result


def _log_choose(n: Array, k: Array) -> Array:
    logarithm: Array = _log_factorial(n) - _log_factorial(k) - _log_factorial(n - k)
    return logarithm


def _sum_falling(first: Array, start: Array, ratio: Callable[[Array, Array], Array], rows: Array) -> Array:
    """first + the terms after it, where `ratio(rows, k)` is term k + 1 over term k. Only for `rows`."""
    total = first.copy()
    term = first[rows]
    k = start[rows].astype(np.float64)
    while len(rows):
        term = term * ratio(rows, k)
        total[rows] += term
        going = term > total[rows] * 1e-17
        rows = rows[going]
        term = term[going]
        k = k[going] + 1
    return total


def binomial_tail(successes: Array, trials: Array, expected: Array, ceiling: float = 1.0) -> Array:
    """P(at least `successes`), or 1 where they are no more than expected or that is surely above `ceiling`."""
    tail = np.ones(len(successes))
    above = np.flatnonzero(successes > expected)
    k = successes[above]
    n = trials[above]
    chance = expected[above] / trials[above]
    first = np.exp(_log_choose(n, k) + k * np.log(chance) + (n - k) * np.log1p(-chance))
    odds = chance / (1 - chance)
    wanted = np.flatnonzero(first <= ceiling)
    total = _sum_falling(first, k, lambda rows, at: (n[rows] - at) / (at + 1) * odds[rows], wanted)
    tail[above[wanted]] = total[wanted]
    return tail


def hypergeometric_tail(both: Array, first: Array, second: Array, total: Array) -> Array:
    """Fisher's one-sided test: P(two sets of these sizes, drawn from `total`, share at least `both`)."""
    # Terms must fall, so below the mean the other tail is summed: that of `first` with all but `second`.
    flip = both * total <= first * second
    shared = np.where(flip, first - both + 1, both)
    other = np.where(flip, total - second, second)
    possible = shared <= np.minimum(first, other)
    logarithm = _log_choose(other, shared) + _log_choose(total - other, first - shared) - _log_choose(total, first)
    neither = total - first - other

    def ratio(rows: Array, at: Array) -> Array:
        quotient: Array = (first[rows] - at) * (other[rows] - at) / ((at + 1) * (neither[rows] + at + 1))
        return quotient

    tail = _sum_falling(np.exp(np.where(possible, logarithm, -np.inf)), shared, ratio, np.flatnonzero(possible))
    return np.where(flip, 1 - tail, tail).clip(0, 1)


def discoveries(p_values: Array, hypotheses: float) -> Array:
    """Benjamini and Hochberg's choice among so many hypotheses, of which those not listed have p = 1."""
    rising = np.sort(p_values)
    passing = rising[rising <= FALSE_DISCOVERY_RATE * np.arange(1, len(rising) + 1) / hypotheses]
    return p_values <= float(passing.max(initial=-1.0))
