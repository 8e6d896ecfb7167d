"""Finding every item's best partners, beside the same ranking from a product of SciPy's sparse matrices."""

from typing import Any

import numpy as np
import scipy.sparse

from benchmarks.cases import Measurement, best_of, require_agreement, run_isolated, summarise
from benchmarks.tables import milliseconds, table
from benchmarks.workloads import load
from streamfim.mining.baskets import Baskets
from streamfim.mining.partners import (
    DAMPING,
    MIN_PARTNER_COUNT,
    PARTNERS_PER_ITEM,
    SHRINKAGE,
    ItemTraits,
    find_partners,
)
from streamfim.mining.shards.baskets import ShardedBaskets

WORKLOADS = ("Groceries", "Online Retail", "other stream")
_WEIGHT_UNIT = 2**30  # whole weights add up to the same in any order, so both sides break the same ties


def report() -> str:
    """Measure each workload, and stop the benchmark unless both sides chose the same partners."""
    rows = []
    for workload in WORKLOADS:
        own = run_isolated(time_streamfim, workload)
        peer = run_isolated(time_scipy, workload)
        require_agreement(f"the partners of {workload}", {"streamfim": own, "SciPy": peer})
        speedup = f"**{peer['seconds'] / own['seconds']:.1f}×**"
        rows.append([workload, f"{own['answer']['rows']:,}", milliseconds(own), milliseconds(peer), speedup])
    return table(["Workload", "Partners", "streamfim", "SciPy", "Times faster"], rows)


def time_streamfim(workload: str) -> Measurement:
    """Time the partners of baskets that are already encoded, as a window's are."""
    baskets = Baskets(load(workload))
    sharded = ShardedBaskets.of(baskets)
    traits = ItemTraits.plain(len(baskets.item_counts))
    find_partners(sharded, traits, lambda: None)  # loads the kernels
    seconds, found = best_of(lambda: find_partners(sharded, traits, lambda: None), enough_seconds=1)
    rows, places = found.best.counts.nonzero()
    partners = found.items[found.best.partners[rows, places]]
    return _measurement(seconds, baskets, found.items[rows], partners, found.best.counts[rows, places])


def time_scipy(workload: str) -> Measurement:
    """Time the same from a sparse matrix that is already built, with its items in the order of their names."""
    baskets = Baskets(load(workload))
    by_name = np.argsort(np.array(baskets.names, object))
    bounds = np.append(0, np.cumsum(baskets.rows.lengths))
    matrix = scipy.sparse.csr_array((np.ones(bounds[-1]), baskets.rows.flat(), bounds))[:, by_name]
    seconds, (items, partners, counts) = best_of(lambda: _best_partners(matrix), enough_seconds=1)
    return _measurement(seconds, baskets, by_name[items], by_name[partners], counts)


def _best_partners(matrix: Any) -> tuple[Any, Any, Any]:
    """Give the item, the partner and the count of each pair that is kept."""
    weights = np.floor(_WEIGHT_UNIT / np.sqrt(np.diff(matrix.indptr)))
    item_counts = matrix.sum(axis=0)
    item_weights = weights @ matrix
    # One product gives a pair's count as its real part, and its weighted count as its imaginary part.
    pairs = (matrix.T.tocsr() @ (scipy.sparse.diags_array(1 + 1j * weights) @ matrix)).tocoo()
    often = np.flatnonzero(pairs.data.real >= MIN_PARTNER_COUNT)
    items = pairs.row[often]
    partners = pairs.col[often]
    sums = pairs.data[often]
    has_lift = sums.real * len(weights) > item_counts[items] * item_counts[partners]
    item_factors = 1 / (item_weights + SHRINKAGE * weights.mean())
    partner_factors = (item_weights / weights.mean()) ** -DAMPING
    scores = sums.imag * item_factors[items] * partner_factors[partners]

    kept = np.flatnonzero(has_lift & (items != partners))
    ranked = kept[np.lexsort([partners[kept], -scores[kept], items[kept]])]
    places = np.arange(len(ranked)) - np.searchsorted(items[ranked], items[ranked])
    best = ranked[places < PARTNERS_PER_ITEM]
    return items[best], partners[best], sums.real[best].astype(int)


def _measurement(seconds: float, baskets: Baskets, items: Any, partners: Any, counts: Any) -> Measurement:
    names = np.array(baskets.names, object)
    # The partner is given twice, which tells the two directions of a pair apart.
    pairs = zip(names[items], names[partners], names[partners], strict=True)
    return Measurement(seconds=seconds, answer=summarise(zip(pairs, counts.tolist(), strict=True), baskets=0))
