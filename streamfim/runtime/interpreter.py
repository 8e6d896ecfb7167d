"""Keeping Python's own pauses short, in a process whose threads must not wait for each other."""

import gc
import sys
from functools import cache

_SWITCH_INTERVAL_S = 0.0002  # Python's is 5 ms, for which a busy thread would keep each request and commit waiting


def switch_threads_often() -> None:
    """Shorten the time for which a thread may keep the GIL while another waits for it."""
    sys.setswitchinterval(_SWITCH_INTERVAL_S)


@cache
def freeze_loaded_objects() -> None:
    """Exempt all objects that exist so far, mostly the libraries', from later collections. Acts once a process."""
    gc.freeze()
