"""Keeping Python's cycle collector out of work that makes many lists and no cycles."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Turn the cycle collector off, for the whole process, while a block or a decorated function runs.

    Every few hundred new lists start a collection, which would take longer than parsing them did.

    A pause that finds the collector off does not touch it. So each thread that turns it off also turns it on, and
    pauses that overlap do not prolong the first.
    """
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
