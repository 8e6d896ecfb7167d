"""Noticing that a topic's reader gets nowhere. A Kafka client only logs a failed fetch or join, and tries again."""

from collections.abc import Mapping

from streamfim.runtime.clock import Clock

_PATIENCE_S = 15  # longer than the election of a new leader takes


class Watchdog:
    """Is told at each check what holds a reader up, and finds what has done so for too long.

    It outlives the reader's clients, so that opening new ones does not pass for a cure.
    """

    def __init__(self, clock: Clock, takeover_ms: int) -> None:
        self.problem: str | None = None  # as of the last check
        self._clock = clock
        self._join_patience_s = _PATIENCE_S + takeover_ms / 1000  # a group waits that long for a dead member
        self._may_be_clients_fault = False
        self._joining_since: float | None = None
        self._unanswered_since: float | None = None
        self._waiting_since: dict[tuple[str, int], float] = {}  # by a partition's label and position

    def wants_new_clients(self, opened_at: float) -> bool:
        """Tell whether clients that were opened at that time have had their chance, and may themselves be stuck.

        A broker that is out of reach is no such problem, and new clients could not read the other brokers meanwhile.
        """
        return self._may_be_clients_fault and self._clock.monotonic() - opened_at > self._join_patience_s

    def note_joining(self) -> None:
        """Note that the group has not given the reader its partitions."""
        if self._joining_since is None:
            self._joining_since = self._clock.monotonic()
        if self._clock.monotonic() - self._joining_since > self._join_patience_s:
            self.problem = "its consumer group does not become stable"
            self._may_be_clients_fault = True

    def note_no_end_offsets(self) -> None:
        """Note that the reader has its partitions, and that some leader did not say where they end."""
        self._joining_since = None
        self._may_be_clients_fault = False
        if self._unanswered_since is None:
            self._unanswered_since = self._clock.monotonic()
        if self._clock.monotonic() - self._unanswered_since > _PATIENCE_S:
            self.problem = "a broker does not say where its partitions end, so their lag is unknown"

    def note_lagging(self, positions: Mapping[str, int]) -> None:
        """Note that every leader has answered. `positions` are those of the partitions with lag, by label."""
        now = self._clock.monotonic()
        self._joining_since = None
        self._unanswered_since = None
        self._waiting_since = {place: self._waiting_since.get(place, now) for place in positions.items()}
        stalled = sorted(label for (label, _), since in self._waiting_since.items() if now - since > _PATIENCE_S)
        self.problem = f"it serves no records of {', '.join(stalled)}, although some are unread" if stalled else None
        self._may_be_clients_fault = bool(stalled)
