"""Garbage collection after a failure.

A failed Kafka client is held in reference cycles, together with its sockets. Python's collector counts objects and
not sockets, so left to itself it would let them pile up through a long outage.
"""

import gc
import time

from streamfim.runtime.clock import Clock

_REST_FACTOR = 20  # a collection stops every thread, so the next waits this many times as long as it took


class Sweeper:
    """Collects garbage on request, but never for more than a small share of the time."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._next_sweep = 0.0

    def sweep(self) -> None:
        """Run a full collection, unless the last one was too recent."""
        if self._clock.monotonic() < self._next_sweep:
            return
        cpu_before_s = time.thread_time()
        gc.collect()
        cpu_spent_s = time.thread_time() - cpu_before_s
        self._next_sweep = self._clock.monotonic() + _REST_FACTOR * cpu_spent_s
