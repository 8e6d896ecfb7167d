"""When the next refresh starts."""

from collections import deque

_SOON_S = 1.0  # the period after an outage, and while there is no basket yet
_QUICK_S = 1.0  # a refresh that takes no longer than this keeps to the schedule


class Schedule:
    """A refresh every `period` seconds. A slow one starts early, so that no event waits much longer than that."""

    def __init__(self, period: float) -> None:
        self._period = period
        self._durations = deque[float](maxlen=3)

    def record(self, duration: float) -> None:
        """Note how long a refresh took that had something to publish."""
        self._durations.append(duration)

    def longest_gap(self) -> float:
        """The seconds to expect between the ends of two refreshes. Slow ones follow each other without a pause."""
        return max([self._period, *self._durations])

    def pause(self, after_outage: bool, has_baskets: bool) -> float:
        """The seconds from the start of one refresh to the start of the next."""
        period = min(self._period, _SOON_S) if after_outage else self._period
        excess = max(0.0, max(self._durations, default=0.0) - _QUICK_S)
        period = max(period / 2, period - excess)
        return period if has_baskets else min(period, _SOON_S)
