"""How long each partition's unread records have waited.

A busy topic nearly always has some lag. What tells a backlog from that is that the same records are still unread.
"""

from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

from streamfim.store.partition import Partition, PartitionState

_MOST_SIGHTINGS = 100  # for each partition; with more, the wait would only be told more exactly


class _Sighting(NamedTuple):
    """Where a partition's source was known to end at some time."""

    time: int
    end: int


class BacklogWatch:
    """Remembers, from one refresh to the next, the ends that each partition has yet to reach."""

    def __init__(self) -> None:
        self._sightings: dict[str, deque[_Sighting]] = {}

    def waiting_since(self, states: Mapping[Partition, PartitionState], now_ms: int) -> dict[str, int]:
        """Note the cursors. Return, by partition with lag, when its oldest unread record was first known of."""
        lagging = {partition.name: state.cursor for partition, state in states.items() if state.cursor.lag}
        self._sightings = {name: self._sightings.get(name, deque()) for name in lagging}
        for name, cursor in lagging.items():
            sightings = self._sightings[name]
            while sightings and sightings[0].end <= cursor.position:
                sightings.popleft()
            if len(sightings) < _MOST_SIGHTINGS:
                sightings.append(_Sighting(now_ms, cursor.position + cursor.lag))
        return {name: sightings[0].time for name, sightings in self._sightings.items()}
