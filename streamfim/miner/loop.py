"""The miner: stand by, take the lease, and then refresh on schedule."""

import logging
import re
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import closing, suppress

from streamfim.analysis.config import MiningConfig
from streamfim.core.errors import InputError, PluginError, UnavailableError
from streamfim.core.times import format_duration, now_ms
from streamfim.formats.state import Report
from streamfim.miner.compaction import tidy
from streamfim.miner.drain import Drain
from streamfim.miner.lease import renewing
from streamfim.miner.loader import Replica
from streamfim.miner.refresh import Publishing
from streamfim.miner.sink import Sink
from streamfim.runtime.context import Context
from streamfim.store.partition import partitions_of
from streamfim.store.protocol import Lease
from streamfim.store.stream import FencedError, Manifest

log = logging.getLogger(__name__)
_STANDBY_S = 0.5
_SOON_S = 1.0  # the period after an outage, and while there is no basket yet


class _Interrupted(Exception):
    """The worker is stopping, or the lease has passed on."""


class Miner:
    component = "miner"

    def __init__(self, config: MiningConfig, sinks: Sequence[Sink], context: Context) -> None:
        self._config = config
        self._sinks = sinks
        self._context = context
        self._retention = context.settings.retention or config.windows.sizes[0]
        self._warnings: set[str] = set()
        self._ending = Drain(context)
        self._is_done = False
        if self._retention < config.windows.sizes[0]:
            raise InputError("--retention is shorter than the longest --window")
        context.metrics("refresh_interval_seconds").set(context.settings.every / 1000)

    def check_retention(self, manifest: Manifest) -> None:
        if (manifest.retention or 0) > self._retention and not self._context.settings.retention:
            held = format_duration(manifest.retention or 0)
            wanted = format_duration(self._retention)
            raise InputError(
                f"the store keeps {held} of history, and a window of {wanted} would delete the rest. Give "
                f"--retention {held} to keep it, or --retention {wanted} to delete it"
            )

    def run(self) -> None:
        """Returns when the worker stops, or with --until-end once the snapshots cover the sources."""
        context = self._context
        stream = self._context.stream
        takeover = self._context.settings.takeover
        while not context.stopping.is_set() and not self._is_done:
            manifest = stream.open()
            self.check_retention(manifest)
            lease = stream.acquire_lease(manifest.generation, takeover)
            if lease is None:
                context.health.mark_healthy(self.component)
                self._is_done = context.ingested.is_set() and self._ending.is_reached_by_another(manifest)
                context.stopping.wait(_STANDBY_S)
                continue
            log.info("This worker is the miner.")
            context.metrics("miner_active").set(1)
            try:
                with renewing(stream.store, lease, takeover) as lost, suppress(_Interrupted):
                    while not self._is_done:
                        self._mine(manifest.generation, lease, lost)
            finally:
                context.metrics("miner_active").set(0)
                context.metrics.drop_windows()
            if lost.is_set():
                log.info("This worker is no longer the miner.")

    def _mine(self, generation: str, lease: Lease, lost: threading.Event) -> None:
        """Returns when done, or when the store has gone back and the replica must be built again."""
        context = self._context
        replica = Replica(self._config)
        durations = deque[float](maxlen=3)

        def check_stop() -> None:
            context.health.pulse(self.component)
            if context.stopping.is_set() or lost.is_set():
                raise _Interrupted

        with closing(Publishing(replica, lease, self._sinks, context)) as publishing:
            while True:
                started = time.monotonic()
                final = context.ingested.is_set()
                period = context.settings.every / 1000
                try:
                    manifest = self._manifest(generation)
                    if not replica.catch_up(partitions_of(context.stream, generation, manifest.partitions), check_stop):
                        log.info("The store has gone back, so the miner reads it again.")
                        return
                    if final:
                        self._ending.confirm(generation, replica.positions)
                    try:
                        if publishing.refresh(check_stop, final):
                            durations.append(time.monotonic() - started)
                            context.metrics("refresh_duration_seconds").observe(durations[-1])
                    finally:
                        self._tidy(replica, generation, lease)  # this is what frees a full store
                    self._report(replica, lease)
                    if final:
                        self._is_done = True
                        return
                except UnavailableError as error:  # the replica outlives an outage
                    context.failed(self.component, error)
                    period = min(period, _SOON_S)
                except PluginError as error:
                    if final:
                        raise
                    context.metrics("errors_total", "plugin").inc()
                    context.health.mark_failing(self.component, str(error))
                # A slow refresh starts early, so that no event waits much longer than the period to be published.
                period = max(period / 2, period - max(0, max(durations, default=0) - _SOON_S))
                due = started + (period if replica.timeline.longest.span.size else min(period, _SOON_S))
                check_stop()
                while time.monotonic() < due and (final or not context.ingested.is_set()):
                    time.sleep(min(0.05, period))
                    check_stop()

    def _manifest(self, generation: str) -> Manifest:
        manifest = self._context.stream.manifest()
        if manifest is None or manifest.generation != generation:
            raise FencedError
        return manifest

    def _tidy(self, replica: Replica, generation: str, lease: Lease) -> None:
        manifest = self._manifest(generation)
        if manifest.retention != self._retention:
            self.check_retention(manifest)
            self._context.stream.set_retention(generation, self._retention, lease)
        expiry = replica.timeline.expiry(self._retention)
        for partition, state in replica.states.items():
            tidy(partition, state, self._retention, expiry)

    def _report(self, replica: Replica, lease: Lease) -> None:
        warnings = replica.timeline.warnings()
        self._context.stream.file_report(Report(now_ms(), replica.positions, warnings), lease)
        kinds = {re.sub(r"^[\d,]+ \w+", "", warning): warning for warning in warnings}  # whatever their counts
        for kind in kinds.keys() - self._warnings:
            log.warning("%s", kinds[kind])
        self._warnings = set(kinds)
        self._context.metrics("last_check_timestamp_seconds").set_to_current_time()
        self._context.health.mark_healthy(self.component)
