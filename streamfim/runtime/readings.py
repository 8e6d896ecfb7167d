"""What a worker reads, and how each of its readers is doing, for its heartbeat to say."""

from collections.abc import Collection
from dataclasses import dataclass, field

from streamfim.formats.state import Reading, SourceKind
from streamfim.runtime.clock import Clock
from streamfim.runtime.health import Health


@dataclass
class _Source:
    """One source's part of a `Reading`. The rest comes from the health of its reader."""

    name: str
    kind: SourceKind
    component: str
    assigned: int
    partitions: list[str] = field(default_factory=list)
    missing_since: int | None = None


class Readings:
    """The sources of one worker. All are added before any thread starts, and each reader then reports on its own."""

    def __init__(self, health: Health, clock: Clock) -> None:
        self.done: set[str] = set()  # the components that have read to their end
        self._health = health
        self._clock = clock
        self._sources: list[_Source] = []

    def add(self, component: str, kind: SourceKind, name: str) -> None:
        """Note that a component reads a source."""
        self._sources.append(_Source(name, kind, component, self._clock.now_ms()))

    def note_partitions(self, topic: str, labels: Collection[str]) -> None:
        """Note which of a topic's partitions this worker holds."""
        for source in self._sources:
            if source.name == topic and source.partitions != sorted(labels):
                source.assigned = self._clock.now_ms()
                source.partitions = sorted(labels)

    def note_missing(self, component: str, names: Collection[str]) -> None:
        """Note which of a reader's files and folders are gone. Its others are there."""
        for source in self._sources:
            if source.component == component:
                since = source.missing_since or self._clock.now_ms()
                source.missing_since = since if source.name in names else None

    def describe(self, has_accepted_events: bool) -> list[Reading]:
        """Describe each source. Accepted events show that a reader has begun, though its first file may take long."""
        now_ms = self._clock.now_ms()
        failing = {failure.component for failure in self._health.failures()}
        return [
            Reading(
                kind=source.kind,
                source=source.name,
                active=now_ms - round(1000 * (self._health.silence_s(source.component) or 0)),
                assigned=source.assigned,
                partitions=source.partitions,
                has_begun=self._health.has_worked(source.component) or (has_accepted_events and source.kind != "topic"),
                is_failing=source.component in failing,
                is_done=source.component in self.done,
                missing_since=source.missing_since,
            )
            for source in self._sources
        ]
