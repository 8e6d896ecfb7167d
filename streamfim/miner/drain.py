"""Deciding when --until-end may return: only once the snapshots cover everything that was read."""

from collections.abc import Mapping
from typing import NamedTuple

from streamfim.core.errors import DamageError
from streamfim.formats.state import Report
from streamfim.runtime.context import Context
from streamfim.store.partition import partitions_of, read_cursors
from streamfim.store.stream import Manifest

Positions = Mapping[str, tuple[int, int]]  # by partition: its revision and its end
_NOTHING = (-1, 0)


class _FirstReport(NamedTuple):
    seen: float  # on the monotonic clock
    checked: int


class Drain:
    """Checks that the store and the snapshots cover what this worker's ingesters have read."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._goals: dict[tuple[str, str], tuple[int, int]] = {}  # by generation and partition
        self._first_report: _FirstReport | None = None

    def confirm(self, generation: str, stored: Positions) -> None:
        """Raise DamageError if the store has lost what was read. The ingesters have ended, and will not notice."""
        for (reached_generation, name), reached in self._context.reached.items():
            if reached_generation != generation or stored.get(name, _NOTHING) < reached:
                raise DamageError("the store was reset, or went back, before the end was published; run this again")

    def is_reached_by_another(self, manifest: Manifest) -> bool:
        """Whether the worker that holds the lease has published all that the store held at the first call."""
        stream = self._context.stream
        partitions = partitions_of(stream, manifest.generation, manifest.partitions)
        stored = {}
        for partition, cursor in zip(partitions, read_cursors(partitions), strict=True):
            stored[partition.name] = (cursor.revision, cursor.covered)
        self.confirm(manifest.generation, stored)
        goals = {name: self._goals.setdefault((manifest.generation, name), end) for name, end in stored.items()}
        report = stream.report()
        if report is None or not self._is_from_a_live_miner(report):
            return False
        return all(report.positions.get(name, _NOTHING) >= goal for name, goal in goals.items())

    def _is_from_a_live_miner(self, report: Report) -> bool:
        """Whether the miner has reported again or outlasted a lease. A killed one leaves both behind."""
        now = self._context.clock.monotonic()
        self._first_report = self._first_report or _FirstReport(now, report.checked)
        has_outlasted_a_lease = now - self._first_report.seen > 2 * self._context.settings.takeover / 1000
        return report.checked != self._first_report.checked or has_outlasted_a_lease
