"""The built-in measures.

In the formulas, A is the antecedent and C the consequent. In the code, `n` holds the rules' counts.
Each measure is computed from whole counts with one division at the end, so that no rounding spoils
a value that should be exactly 1, 0, infinite or undefined.
"""

from math import inf

import numpy as np

from streamfim.plugins import Array, Counts, Measure, hookimpl
from streamfim.results.statistics import hypergeometric_tail


def _excess(n: Counts) -> Array:
    """Return how far the rule's count is above chance, times the number of baskets."""
    excess: Array = n.both * n.baskets - n.antecedent * n.consequent
    return excess


def _chi2(n: Counts) -> Array:
    margins = n.antecedent * n.consequent * (n.baskets - n.antecedent) * (n.baskets - n.consequent)
    statistic: Array = n.baskets * _excess(n) ** 2 / margins
    return statistic


def _zhang(n: Counts) -> Array:
    # P(C|A) and P(C|not A), over their common denominator.
    with_antecedent = n.both * (n.baskets - n.antecedent)
    without_antecedent = n.consequent_only * n.antecedent
    score: Array = _excess(n) / np.maximum(with_antecedent, without_antecedent)
    return score


MEASURES = [
    Measure(
        "support",
        lambda n: n.both / n.baskets,
        summary="The share of baskets with both sides.",
        formula="P(A,C)",
        range=(0, 1),
        reference="Agrawal et al. (1993)",
    ),
    Measure(
        "confidence",
        lambda n: n.both / n.antecedent,
        summary="The share of the antecedent's baskets that hold the consequent.",
        formula="P(C|A)",
        range=(0, 1),
        null_invariant=True,
        reference="Agrawal et al. (1993)",
    ),
    Measure(
        "lift",
        lambda n: n.both * n.baskets / (n.antecedent * n.consequent),
        summary="How many times more often the sides meet than by chance.",
        formula="P(A,C) / (P(A) P(C))",
        range=(0, inf),
        neutral=1,
        reference="Brin, Motwani, Ullman and Tsur (1997)",
    ),
    Measure(
        "chi2",
        _chi2,
        summary="Pearson's statistic of the 2×2 table, without continuity correction.",
        formula="Σ (observed − expected)² / expected",
        range=(0, inf),
        neutral=0,
        reference="Brin, Motwani and Silverstein (1997)",
    ),
    Measure(
        "all_confidence",
        lambda n: n.both / np.maximum(n.antecedent, n.consequent),
        summary="The smaller of the rule's confidence and its reverse's.",
        formula="min(P(C|A), P(A|C))",
        range=(0, 1),
        null_invariant=True,
        reference="Omiecinski (2003)",
    ),
    Measure(
        "max_confidence",
        lambda n: n.both / np.minimum(n.antecedent, n.consequent),
        summary="The larger of the rule's confidence and its reverse's.",
        formula="max(P(C|A), P(A|C))",
        range=(0, 1),
        null_invariant=True,
        reference="Wu, Chen and Han (2010)",
    ),
    Measure(
        "kulczynski",
        lambda n: n.both * (n.antecedent + n.consequent) / (2 * n.antecedent * n.consequent),
        summary="The mean of the rule's confidence and its reverse's.",
        formula="(P(C|A) + P(A|C)) / 2",
        range=(0, 1),
        null_invariant=True,
        reference="Wu, Chen and Han (2010)",
    ),
    Measure(
        "cosine",
        lambda n: n.both / np.sqrt(n.antecedent * n.consequent),
        summary="The geometric mean of the rule's confidence and its reverse's.",
        formula="P(A,C) / √(P(A) P(C))",
        range=(0, 1),
        null_invariant=True,
        reference="Tan, Kumar and Srivastava (2004)",
    ),
    Measure(
        "imbalance_ratio",
        lambda n: abs(n.antecedent - n.consequent) / (n.baskets - n.neither),
        summary="How unequal the two sides are in popularity.",
        formula="abs(P(A) − P(C)) / P(A or C)",
        range=(0, 1),
        null_invariant=True,
        lower_is_better=True,
        reference="Wu, Chen and Han (2010)",
    ),
    Measure(
        "leverage",
        lambda n: _excess(n) / n.baskets**2,
        summary="The share of baskets with both sides beyond what chance gives.",
        formula="P(A,C) − P(A) P(C)",
        range=(-0.25, 0.25),
        neutral=0,
        reference="Piatetsky-Shapiro (1991)",
    ),
    Measure(
        "conviction",
        lambda n: n.antecedent * (n.baskets - n.consequent) / (n.baskets * n.antecedent_only),
        summary="How many times more often the rule would fail by chance.",
        formula="P(not C) / P(not C|A)",
        range=(0, inf),
        neutral=1,
        reference="Brin, Motwani, Ullman and Tsur (1997)",
    ),
    Measure(
        "jaccard",
        lambda n: n.both / (n.baskets - n.neither),
        summary="The share of the baskets with either side that hold both.",
        formula="P(A,C) / P(A or C)",
        range=(0, 1),
        null_invariant=True,
        reference="Tan, Kumar and Srivastava (2004)",
    ),
    Measure(
        "zhang",
        _zhang,
        summary="Attraction above 0, and repulsion below.",
        formula="(P(C|A) − P(C|not A)) / max(P(C|A), P(C|not A))",
        range=(-1, 1),
        neutral=0,
        reference="Zhang (2000)",
    ),
    Measure(
        "certainty",
        lambda n: _excess(n) / (n.antecedent * (n.baskets - n.consequent)),
        summary="How much of the doubt about the consequent the antecedent removes.",
        formula="(P(C|A) − P(C)) / P(not C)",
        range=(-inf, 1),
        neutral=0,
        reference="Berzal et al. (2002)",
    ),
    Measure(
        "odds_ratio",
        lambda n: n.both * n.neither / (n.antecedent_only * n.consequent_only),
        summary="The odds of the consequent with the antecedent, over those without.",
        formula="P(A,C) P(not A,not C) / (P(A,not C) P(not A,C))",
        range=(0, inf),
        neutral=1,
        reference="Tan, Kumar and Srivastava (2004)",
    ),
    Measure(
        "fisher",
        lambda n: hypergeometric_tail(n.both, n.antecedent, n.consequent, n.baskets),
        summary="The one-sided p-value of Fisher's exact test, with no allowance for basket size.",
        formula="P(count ≥ observed) given the margins",
        range=(0, 1),
        lower_is_better=True,
        reference="Hahsler and Hornik (2007)",
    ),
]


@hookimpl
def streamfim_measures() -> list[Measure]:
    """Offer the built-in measures."""
    return MEASURES
