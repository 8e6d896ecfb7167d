"""The tail of the binomial distribution, for kernels."""

from math import exp, lgamma, log, log1p

from streamfim.mining.jit import helper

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
