"""Freeing each failed client soon: it holds cycles, and Python's collector does not weigh its sockets."""

import gc
import time
from functools import cache

_REST = 20  # a collection stops every thread, so the next waits this many times as long as it took


@cache
def exempt_libraries() -> None:
    """Spare every later collection the objects that have been loaded so far."""
    gc.freeze()


class Sweeper:
    def __init__(self) -> None:
        self._due = 0.0

    def sweep(self) -> None:
        if time.monotonic() >= self._due:
            started = time.thread_time()
            gc.collect()
            self._due = time.monotonic() + _REST * (time.thread_time() - started)
