"""Handing snapshots to publisher plugins, each on a thread of its own, so that a slow one delays nothing."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from streamfim.core.errors import InputError, PluginError
from streamfim.formats.snapshot import Snapshot, View
from streamfim.plugins import Publisher
from streamfim.plugins.kinds import Destination
from streamfim.runtime.context import Context

_RETRY_S = 2.0


class Sink:
    """Delivers the newest snapshot of each view at least once. It holds no more than that one."""

    def __init__(self, publisher: Publisher, address: str, options: Mapping[str, str], context: Context) -> None:
        self.component = f"{publisher.name} publisher"
        self._open = partial(publisher.open, address, options)
        self._context = context
        self._destination: Destination | None = None
        self._waiting: dict[View, Snapshot] = {}
        self._changed = threading.Condition()
        self._failures = 0

    def offer(self, snapshot: Snapshot) -> None:
        with self._changed:
            self._waiting[snapshot.view] = snapshot
            self._changed.notify_all()

    def drain(self) -> None:
        """Wait until everything is delivered. Raises PluginError if the publisher keeps failing."""
        with self._changed:
            while self._waiting and not self._context.stopping.is_set():
                if self._failures >= 3:
                    raise PluginError(f"the {self.component} keeps failing; the store has the snapshots")
                self._changed.wait(0.1)

    def run(self) -> None:
        while not self._context.stopping.is_set():
            with self._changed:
                snapshot = next(iter(self._waiting.values()), None) or self._changed.wait(0.2)
            if isinstance(snapshot, Snapshot):
                self._deliver(snapshot)
            if not self._failures:
                self._context.health.mark_healthy(self.component)
        self._close()

    def _deliver(self, snapshot: Snapshot) -> None:
        try:
            self._destination = self._destination or self._open()
            self._destination.publish(snapshot)
        except Exception as error:
            if isinstance(error, InputError) and self._destination is None:
                raise InputError(f"--publish: {error}") from None
            self._failures += 1
            self._context.metrics("errors_total", "publisher").inc()
            self._context.health.mark_failing(
                self.component, f"the {self.component} failed: {type(error).__name__}: {error}"
            )
            self._close()
            self._context.stopping.wait(_RETRY_S)
            return
        with self._changed:
            self._failures = 0
            if (newest := self._waiting.pop(snapshot.view)) is not snapshot:
                self._waiting[snapshot.view] = newest  # behind the other views, or a busy one would starve them

    def _close(self) -> None:
        destination = self._destination
        self._destination = None
        with suppress(Exception):
            if destination:
                destination.close()
