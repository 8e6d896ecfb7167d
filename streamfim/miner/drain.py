"""When --until-end may return: only once the snapshots cover everything that was read."""

import time
from collections.abc import Mapping

from streamfim.core.errors import DamageError
from streamfim.runtime.context import Context
from streamfim.store.partition import partitions_of
from streamfim.store.stream import Manifest

Positions = Mapping[str, tuple[int, int]]  # by partition: its revision and its end
_NOTHING = (-1, 0)


class Drain:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._goals: dict[tuple[str, str], tuple[int, int]] = {}
        self._first_look: tuple[float, int] | None = None  # when, and the time of the report then

    def confirm(self, generation: str, stored: Positions) -> None:
        """The ingesters have finished, so nobody would read again what the store has lost since."""
        for (its_generation, name), reached in self._context.reached.items():
            if its_generation != generation or stored.get(name, _NOTHING) < reached:
                raise DamageError("the store was reset, or went back, before the end was published; run this again")

    def is_reached_by_another(self, manifest: Manifest) -> bool:
        """Whether the worker that holds the lease has published everything."""
        stream = self._context.stream
        generation = manifest.generation
        cursors = {at.name: at.cursor() for at in partitions_of(stream, generation, manifest.partitions)}
        stored = {name: (cursor.revision, cursor.covered) for name, cursor in cursors.items()}
        self.confirm(generation, stored)
        goals = {name: self._goals.setdefault((generation, name), end) for name, end in stored.items()}
        if (report := stream.report()) is None:
            return False
        # A killed miner leaves its lease and its report behind. A live one reports again, or outlasts a lease.
        since, checked = self._first_look = self._first_look or (time.monotonic(), report.checked)
        is_alive = report.checked != checked or time.monotonic() - since > 2 * self._context.settings.takeover / 1000
        return is_alive and all(report.positions.get(name, _NOTHING) >= goal for name, goal in goals.items())
