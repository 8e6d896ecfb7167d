"""What the parts of one worker share, and how each part is kept running."""

import logging
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from streamfim.config.settings import ServiceSettings
from streamfim.core.errors import KafkaUnavailableError, UnavailableError
from streamfim.formats.state import Cursor
from streamfim.runtime.clock import Clock
from streamfim.runtime.health import Health
from streamfim.runtime.metrics import Metrics
from streamfim.runtime.sweeper import Sweeper
from streamfim.store.partition import Partition
from streamfim.store.stream import FencedError, Stream

log = logging.getLogger(__name__)
QUIET_CHECK_S = 3.0  # how often a part with nothing to write compares notes with the store
_FIRST_WAIT_S = 0.2
_LONGEST_WAIT_S = 3.0


@dataclass
class Context:
    stream: Stream
    settings: ServiceSettings
    metrics: Metrics
    clock: Clock = field(default_factory=Clock)
    health: Health = field(default_factory=Health)
    stopping: threading.Event = field(default_factory=threading.Event)
    ingested: threading.Event = field(default_factory=threading.Event)  # every source has reached its end
    progress: dict[str, float] = field(default_factory=dict)  # the share read of each file that is being loaded
    # For --until-end, by generation and partition: the revision and the end that the snapshots must cover.
    reached: dict[tuple[str, str], tuple[int, int]] = field(default_factory=dict)
    outcomes: Counter[str] = field(default_factory=Counter)  # of the events that this worker committed

    def keep_running(self, component: str, work: Callable[[], None]) -> None:
        """Run `work` until it returns. After an outage or a reset it starts again, from what the store says."""
        wait = _FIRST_WAIT_S
        sweeper = Sweeper()
        while not self.stopping.is_set():
            try:
                work()
                return
            except FencedError:
                log.info("The %s starts again, after a reset, a fail-over or another worker's write.", component)
                wait = _FIRST_WAIT_S
            except UnavailableError as error:
                wait = _FIRST_WAIT_S if self.health.is_healthy(component) else min(2 * wait, _LONGEST_WAIT_S)
                self.failed(component, error)
            sweeper.sweep()
            self.stopping.wait(wait)

    def reach(self, partition: Partition, cursor: Cursor) -> None:
        self.reached[partition.generation, partition.name] = cursor.revision, cursor.covered

    def failed(self, component: str, error: UnavailableError) -> None:
        self.metrics("errors_total", "kafka" if isinstance(error, KafkaUnavailableError) else "store").inc()
        self.health.mark_failing(component, str(error))
