"""What the components of one worker share, and the loop that restarts a component after an outage."""

import logging
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from streamfim.config.fields import Fields
from streamfim.config.settings import ServiceSettings, StoreSettings
from streamfim.core.errors import ClusterUnavailableError, KafkaUnavailableError, UnavailableError
from streamfim.core.outages import DecoderUnavailableError
from streamfim.formats.state import Cursor, FailureKind
from streamfim.runtime.clock import Clock
from streamfim.runtime.health import Health
from streamfim.runtime.metrics import Metrics
from streamfim.runtime.readings import Readings
from streamfim.runtime.sweeper import Sweeper
from streamfim.store.partition import Partition
from streamfim.store.stream import FencedError, Stream

log = logging.getLogger(__name__)

QUIET_CHECK_S = 3.0  # how often a component with nothing to write checks that the store is as it left it
_FIRST_BACKOFF_S = 0.2
_LONGEST_BACKOFF_S = 3.0
_OUTAGE_KINDS: dict[type[UnavailableError], FailureKind] = {
    KafkaUnavailableError: "kafka",
    ClusterUnavailableError: "cluster",
    DecoderUnavailableError: "plugin",
}


class PartitionId(NamedTuple):
    """Names a partition uniquely, even across a reset of its stream."""

    generation: str
    name: str


class SourceEnd(NamedTuple):
    """What the store held of a partition when its source ended. A later state of the partition compares greater."""

    revision: int
    covered: int


@dataclass
class Context:
    """The state that the threads of one worker share. Components meet only here and in the store."""

    stream: Stream
    settings: ServiceSettings
    metrics: Metrics
    clock: Clock = field(default_factory=Clock)
    fields: Fields = field(default_factory=Fields)
    store_settings: StoreSettings = field(default_factory=StoreSettings)  # for other processes to open the stream
    health: Health = field(init=False)
    # In milliseconds, if this worker mines.
    longest_window: int | None = None
    readings: Readings = field(init=False)
    # Set when the worker is to stop. Components sleep by waiting on it.
    stopping: threading.Event = field(default_factory=threading.Event)
    # Set with --until-end, once every source has been read to its end.
    ingested: threading.Event = field(default_factory=threading.Event)
    # What the snapshots must cover before --until-end may return.
    reached: dict[PartitionId, SourceEnd] = field(default_factory=dict)
    # The share that has been read of each file that is being loaded, for the progress bar.
    progress: dict[str, float] = field(default_factory=dict)
    # How many of the records that this worker committed were "accepted", "skipped" and "rejected".
    outcomes: Counter[str] = field(default_factory=Counter)
    last_rejection: str = ""  # the reason

    def __post_init__(self) -> None:
        self.health = Health(self.clock)
        self.readings = Readings(self.health, self.clock)

    def keep_running(self, component: str, work: Callable[[], None]) -> None:
        """Call `work` again and again, until it returns or the worker is stopped.

        It is called again after an outage (UnavailableError) and after the store has changed under it (FencedError),
        so it must begin by reading its state from the store. Any other error is raised.
        """
        backoff_s = _FIRST_BACKOFF_S
        sweeper = Sweeper(self.clock)
        while not self.stopping.is_set():
            try:
                work()
                return
            except FencedError:
                log.info("The %s starts again, after a reset, a fail-over or another worker's write.", component)
                backoff_s = _FIRST_BACKOFF_S
            except UnavailableError as error:
                is_new_outage = self.health.is_healthy(component)
                backoff_s = _FIRST_BACKOFF_S if is_new_outage else min(2 * backoff_s, _LONGEST_BACKOFF_S)
                self.report_outage(component, error)
            sweeper.sweep()
            self.stopping.wait(backoff_s)

    def report_outage(self, component: str, error: UnavailableError) -> None:
        """Show an outage in the metrics, the log and /readyz."""
        kind: FailureKind = next((kind for outage, kind in _OUTAGE_KINDS.items() if isinstance(error, outage)), "store")
        self.metrics("errors_total", kind).inc()
        self.health.mark_failing(component, str(error), kind)

    def record_end(self, partition: Partition, cursor: Cursor) -> None:
        """Note that a partition's source ended at this cursor, so that --until-end waits for it to be published."""
        self.reached[PartitionId(partition.generation, partition.name)] = SourceEnd(cursor.revision, cursor.covered)
