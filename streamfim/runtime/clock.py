"""The service's one source of time, which a test can replace."""

import time

from streamfim.core.times import now_ms


class Clock:
    """Reads the machine's clocks. A test subclasses it to move time on without waiting."""

    def now_ms(self) -> int:
        """Return the wall clock in Unix milliseconds, for event times and for what is stored. It may step backwards."""
        return now_ms()

    def monotonic(self) -> float:
        """Return seconds that never go back, for schedules and durations."""
        return time.monotonic()
