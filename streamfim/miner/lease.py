"""Holding the miner's lease. The store checks it with every write; this only keeps it from expiring."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from streamfim.core.errors import StreamfimError
from streamfim.store.protocol import Lease, Store

_RENEWALS_A_LEASE = 4


@contextmanager
def renewing(store: Store, lease: Lease, milliseconds: int) -> Iterator[threading.Event]:
    """Keep renewing the lease on a thread, and yield an event that is set once it is lost.

    On exit the lease is given up, for a standby to take.
    """
    done = threading.Event()
    lost = threading.Event()

    def renew() -> None:
        while not lost.is_set() and not done.wait(milliseconds / 1000 / _RENEWALS_A_LEASE):
            with suppress(StreamfimError):
                if not store.renew(lease, milliseconds):
                    lost.set()

    thread = threading.Thread(target=renew, name="lease", daemon=True)
    thread.start()
    try:
        yield lost
    finally:
        done.set()
        thread.join()
        with suppress(StreamfimError):
            store.renew(lease, 0)
