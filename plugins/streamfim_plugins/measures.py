"""The built-in measures. In the formulas, A is the antecedent and C the consequent.

Each is computed from whole counts with one division at the end, so that a value that should be
exactly 1, 0, infinite or undefined is.
"""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np

from streamfim.mining.statistics import hypergeometric_tail
from streamfim.plugins import Counts, Measure, hookimpl

_MEASURES: list[Measure] = []
_Compute = Callable[[Counts], Any]


@hookimpl
def streamfim_measures() -> list[Measure]:
    return _MEASURES


def _measure(summary: str, formula: str, range: tuple[float, float], **facts: Any) -> Callable[[_Compute], _Compute]:
    def register(compute: _Compute) -> _Compute:
        _MEASURES.append(Measure(compute.__name__, compute, summary, formula, range, **facts))
        return compute

    return register


def _excess(n: Counts) -> Any:
    """How far the rule's count is above chance, times the number of baskets."""
    return n.both * n.baskets - n.antecedent * n.consequent


@_measure("The share of baskets with both sides.", "P(A,C)", (0, 1), reference="Agrawal et al. (1993)")
def support(n: Counts) -> Any:
    return n.both / n.baskets


@_measure(
    "The share of the antecedent's baskets that hold the consequent.",
    "P(C|A)",
    (0, 1),
    null_invariant=True,
    reference="Agrawal et al. (1993)",
)
def confidence(n: Counts) -> Any:
    return n.both / n.antecedent


@_measure(
    "How many times more often the sides meet than by chance.",
    "P(A,C) / (P(A) P(C))",
    (0, inf),
    neutral=1,
    reference="Brin, Motwani, Ullman and Tsur (1997)",
)
def lift(n: Counts) -> Any:
    return n.both * n.baskets / (n.antecedent * n.consequent)


@_measure(
    "Pearson's statistic of the 2×2 table, without continuity correction.",
    "Σ (observed − expected)² / expected",
    (0, inf),
    neutral=0,
    reference="Brin, Motwani and Silverstein (1997)",
)
def chi2(n: Counts) -> Any:
    margins = n.antecedent * n.consequent * (n.baskets - n.antecedent) * (n.baskets - n.consequent)
    return n.baskets * _excess(n) ** 2 / margins


@_measure(
    "The smaller of the rule's confidence and its reverse's.",
    "min(P(C|A), P(A|C))",
    (0, 1),
    null_invariant=True,
    reference="Omiecinski (2003)",
)
def all_confidence(n: Counts) -> Any:
    return n.both / np.maximum(n.antecedent, n.consequent)


@_measure(
    "The larger of the rule's confidence and its reverse's.",
    "max(P(C|A), P(A|C))",
    (0, 1),
    null_invariant=True,
    reference="Wu, Chen and Han (2010)",
)
def max_confidence(n: Counts) -> Any:
    return n.both / np.minimum(n.antecedent, n.consequent)


@_measure(
    "The mean of the rule's confidence and its reverse's.",
    "(P(C|A) + P(A|C)) / 2",
    (0, 1),
    null_invariant=True,
    reference="Wu, Chen and Han (2010)",
)
def kulczynski(n: Counts) -> Any:
    return n.both * (n.antecedent + n.consequent) / (2 * n.antecedent * n.consequent)


@_measure(
    "The geometric mean of the rule's confidence and its reverse's.",
    "P(A,C) / √(P(A) P(C))",
    (0, 1),
    null_invariant=True,
    reference="Tan, Kumar and Srivastava (2004)",
)
def cosine(n: Counts) -> Any:
    return n.both / np.sqrt(n.antecedent * n.consequent)


@_measure(
    "How unequal the two sides are in popularity.",
    "abs(P(A) − P(C)) / P(A or C)",
    (0, 1),
    null_invariant=True,
    lower_is_better=True,
    reference="Wu, Chen and Han (2010)",
)
def imbalance_ratio(n: Counts) -> Any:
    return abs(n.antecedent - n.consequent) / (n.baskets - n.neither)


@_measure(
    "The share of baskets with both sides beyond what chance gives.",
    "P(A,C) − P(A) P(C)",
    (-0.25, 0.25),
    neutral=0,
    reference="Piatetsky-Shapiro (1991)",
)
def leverage(n: Counts) -> Any:
    return _excess(n) / n.baskets**2


@_measure(
    "How many times more often the rule would fail by chance.",
    "P(not C) / P(not C|A)",
    (0, inf),
    neutral=1,
    reference="Brin, Motwani, Ullman and Tsur (1997)",
)
def conviction(n: Counts) -> Any:
    return n.antecedent * (n.baskets - n.consequent) / (n.baskets * n.antecedent_only)


@_measure(
    "The share of the baskets with either side that hold both.",
    "P(A,C) / P(A or C)",
    (0, 1),
    null_invariant=True,
    reference="Tan, Kumar and Srivastava (2004)",
)
def jaccard(n: Counts) -> Any:
    return n.both / (n.baskets - n.neither)


@_measure(
    "Attraction above 0, and repulsion below.",
    "(P(C|A) − P(C|not A)) / max(P(C|A), P(C|not A))",
    (-1, 1),
    neutral=0,
    reference="Zhang (2000)",
)
def zhang(n: Counts) -> Any:
    return _excess(n) / np.maximum(n.both * (n.baskets - n.antecedent), n.consequent_only * n.antecedent)


@_measure(
    "How much of the doubt about the consequent the antecedent removes.",
    "(P(C|A) − P(C)) / P(not C)",
    (-inf, 1),
    neutral=0,
    reference="Berzal et al. (2002)",
)
def certainty(n: Counts) -> Any:
    return _excess(n) / (n.antecedent * (n.baskets - n.consequent))


@_measure(
    "The odds of the consequent with the antecedent, over those without.",
    "P(A,C) P(not A,not C) / (P(A,not C) P(not A,C))",
    (0, inf),
    neutral=1,
    reference="Tan, Kumar and Srivastava (2004)",
)
def odds_ratio(n: Counts) -> Any:
    return n.both * n.neither / (n.antecedent_only * n.consequent_only)


@_measure(
    "The one-sided p-value of Fisher's exact test, with no allowance for basket size.",
    "P(count ≥ observed) given the margins",
    (0, 1),
    lower_is_better=True,
    reference="Hahsler and Hornik (2007)",
)
def fisher(n: Counts) -> Any:
    return hypergeometric_tail(*n)
