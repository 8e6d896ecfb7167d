"""How many misses in a row are more than chance explains, by a source's own history."""

import math
from collections.abc import Sequence

from streamfim.core.times import DAY_MS
from streamfim.formats.state import Cursor
from streamfim.formats.tally import Pace

PATIENCE_MS = 30_000  # purchases have not stopped before they have been away for this long
_LONGEST_BACKFILL_MS = 3_600_000
_LOG_ODDS = math.log(1e9)  # against an ordinary gap between two purchases reaching the limit
_LEAST_LIMIT = 50
_LIMIT_WITHOUT_HISTORY = 5_000  # as a multiple of the mean gap, if there is one


def limit_of(pace: Pace) -> int:
    """Return the number of misses in a row from which on the purchases count as stopped.

    Gaps between random purchases are about exponential. With the mean estimated from n of them, one is over k times
    that mean with the chance (1 + k / n) ** -n. Purchases also come in bursts, so the longest gap has a say too.

    >>> limit_of(Pace(purchases=1_000, misses=99_000, longest=700))
    2094
    """
    purchases = pace.purchases
    if not purchases:
        return _LIMIT_WITHOUT_HISTORY
    multiple = min(purchases * math.expm1(_LOG_ODDS / purchases), _LIMIT_WITHOUT_HISTORY)
    mean_gap = pace.misses / purchases + 1
    return max(_LEAST_LIMIT, round(multiple * mean_gap), 2 * pace.longest)


def misses_since_purchase(cursor: Cursor) -> int:
    """Return the number of misses since the last purchase. Those that a file with purchases began with are history."""
    at_purchase = cursor.marks[-1].tally.misses if cursor.marks else cursor.tally.misses
    at_first_end = (cursor.backfill_misses or 0) if cursor.pace.purchases else 0
    return max(0, cursor.tally.misses - max(at_purchase, at_first_end))


def is_backfill(cursor: Cursor, elapsed_ms: int) -> bool:
    """Tell whether the old purchases since the last timely one cover far more time than they took to come."""
    if cursor.old_times is None or elapsed_ms > _LONGEST_BACKFILL_MS:
        return False
    earliest, latest = cursor.old_times
    return latest - earliest > elapsed_ms + DAY_MS


def pooled(paces: Sequence[Pace]) -> Pace:
    """Return the gaps of several partitions as one history."""
    return Pace(
        purchases=sum(pace.purchases for pace in paces),
        misses=sum(pace.misses for pace in paces),
        longest=max((pace.longest for pace in paces), default=0),
    )
