"""Handing snapshots to a publisher plugin, on a thread of its own, so that a slow one delays nothing."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from streamfim.core.errors import InputError, PluginError
from streamfim.formats.snapshot import Snapshot, View
from streamfim.plugins import Destination, Publisher
from streamfim.runtime.context import Context

_RETRY_S = 2.0
_FAILURES_TO_GIVE_UP = 3  # in a row, with --until-end


class Sink:
    """Delivers the newest snapshot of each view to one --publish address, at least once. It holds no older one."""

    def __init__(self, publisher: Publisher, address: str, options: Mapping[str, str], context: Context) -> None:
        self.component = _component_name(publisher.name, address, context.settings.publish)
        self._open = partial(publisher.open, address, options)
        self._context = context
        self._destination: Destination | None = None
        self._waiting: dict[View, Snapshot] = {}
        self._changed = threading.Condition()
        self._failures = 0

    def offer(self, snapshot: Snapshot) -> None:
        """Queue a snapshot in place of any other of its view. This does not block."""
        with self._changed:
            self._waiting[snapshot.view] = snapshot
            self._changed.notify_all()

    def drain(self) -> None:
        """Wait until everything is delivered. Raises PluginError if the publisher keeps failing."""
        with self._changed:
            while self._waiting and not self._context.stopping.is_set():
                if self._failures >= _FAILURES_TO_GIVE_UP:
                    raise PluginError(f"the {self.component} keeps failing; the store has the snapshots")
                self._changed.wait(0.1)

    def run(self) -> None:
        """Deliver until the worker stops. Raises InputError if the publisher refuses its address."""
        while not self._context.stopping.is_set():
            snapshot = self._next()
            if snapshot:
                self._deliver(snapshot)
            if not self._failures:
                self._context.health.mark_healthy(self.component)
        self._close()

    def _next(self) -> Snapshot | None:
        with self._changed:
            if not self._waiting:
                self._changed.wait(0.2)
            return next(iter(self._waiting.values()), None)

    def _deliver(self, snapshot: Snapshot) -> None:
        try:
            self._destination = self._destination or self._open()
            self._destination.publish(snapshot)
        except Exception as error:
            if isinstance(error, InputError) and self._destination is None:
                raise InputError(f"--publish: {error}") from None
            self._back_off(error)
            return
        with self._changed:
            self._failures = 0
            newest = self._waiting.pop(snapshot.view)
            if newest is not snapshot:
                self._waiting[snapshot.view] = newest  # behind the other views, or a busy one would starve them

    def _back_off(self, error: Exception) -> None:
        context = self._context
        self._failures += 1
        context.metrics("errors_total", "publisher").inc()
        problem = f"the {self.component} failed: {type(error).__name__}: {error}"
        context.health.mark_failing(self.component, problem, "publisher")
        self._close()
        context.stopping.wait(_RETRY_S)

    def _close(self) -> None:
        if self._destination:
            with suppress(Exception):
                self._destination.close()
        self._destination = None


def _component_name(scheme: str, address: str, all_addresses: Sequence[str]) -> str:
    """Tell sinks of one scheme apart by number, since /readyz needs no token and an address may hold a secret."""
    if sum(other.startswith(f"{scheme}://") for other in all_addresses) <= 1:
        return f"{scheme} publisher"
    return f"{scheme} publisher of address {all_addresses.index(address) + 1}"
