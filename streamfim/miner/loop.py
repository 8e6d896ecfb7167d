"""The miner's life: stand by, take the lease, and then refresh and compact on schedule."""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from math import inf

from streamfim.analysis.config import MiningConfig
from streamfim.core.errors import InputError, PluginError, UnavailableError
from streamfim.core.times import format_duration
from streamfim.miner.cluster import open_windows
from streamfim.miner.compaction import MergeAllowance, compact
from streamfim.miner.drain import Drain
from streamfim.miner.lease import renewing
from streamfim.miner.live_catalogue import LiveCatalogue
from streamfim.miner.losses import LossWatch, outstanding
from streamfim.miner.refresh import Refresher
from streamfim.miner.reporter import Reporter
from streamfim.miner.schedule import Schedule
from streamfim.miner.sink import Sink
from streamfim.miner.stored_shard import StoreRewoundError
from streamfim.runtime.context import Context
from streamfim.store.protocol import Lease
from streamfim.store.stream import FencedError, Manifest

log = logging.getLogger(__name__)
_STANDBY_S = 0.5
_MERGING_SHARE = 1 / 4  # of the time between two refreshes
_LOOK_S = 0.05  # how often a waiting miner looks whether it should stop


class _InterruptedError(Exception):
    """The worker is stopping, or the lease has passed on."""


class Miner:
    """The component that mines. Any number of workers may run one; only the holder of the lease works."""

    component = "miner"

    def __init__(self, config: MiningConfig, sinks: Sequence[Sink], context: Context) -> None:
        config.check_cluster()
        self._config = config
        self._sinks = sinks
        self._context = context
        self._retention = context.settings.retention or config.windows.sizes[0]
        self._drain = Drain(context)
        self._loss_watch = LossWatch(context.stream)
        self._lease_lost = threading.Event()
        self._reporter = Reporter(context)
        self._catalogue = LiveCatalogue(config, context.stream)
        self._is_done = False
        if self._retention < config.windows.sizes[0]:
            raise InputError("--retention is shorter than the longest --window")
        context.metrics("refresh_interval_seconds").set(context.settings.every / 1000)

    def check_retention(self, manifest: Manifest) -> None:
        """Raise InputError if a shorter window would delete history without --retention having said so."""
        if manifest.retention and manifest.retention > self._retention and not self._context.settings.retention:
            held = format_duration(manifest.retention)
            wanted = format_duration(self._retention)
            raise InputError(
                f"the store keeps {held} of history, and a window of {wanted} would delete the rest. Give "
                f"--retention {held} to keep it, or --retention {wanted} to delete it"
            )

    def run(self) -> None:
        """Mine or stand by until the worker stops, or with --until-end until the snapshots cover the sources."""
        context = self._context
        while not context.stopping.is_set() and not self._is_done:
            self._loss_watch.check()
            manifest = context.stream.open()
            self.check_retention(manifest)
            lease = context.stream.acquire_lease(manifest.generation, context.settings.takeover)
            if lease:
                self._hold(lease, manifest.generation)
            else:
                self._loss_watch.forget()
                context.health.mark_healthy(self.component)
                self._is_done = context.ingested.is_set() and self._drain.is_reached_by_another(manifest)
                context.stopping.wait(_STANDBY_S)

    def _hold(self, lease: Lease, generation: str) -> None:
        """Be the miner for as long as the lease lasts."""
        context = self._context
        log.info("This worker is the miner.")
        context.metrics("miner_active").set(1)
        try:
            renewal = renewing(context.stream.store, lease, context.settings.takeover)
            with renewal as self._lease_lost, suppress(_InterruptedError):
                self._catalogue.take_over()
                while not self._is_done:
                    self._refresh_on_schedule(lease, generation)
        finally:
            context.metrics("miner_active").set(0)
            context.metrics.drop_windows()
        if self._lease_lost.is_set():
            log.info("This worker is no longer the miner.")

    def _refresh_on_schedule(self, lease: Lease, generation: str) -> None:
        """Build the windows from the store and keep them fresh. Returns when done, or to be built again."""
        context = self._context
        schedule = Schedule(context.settings.every / 1000)
        windows = open_windows(self._config, lease, context, self._is_stopping)
        with closing(Refresher(self._config, windows, lease, self._sinks, context, self._check_stop)) as refresher:
            while True:
                started = context.clock.monotonic()
                is_last = context.ingested.is_set()
                after_outage = False
                if self._catalogue.update():
                    log.info("The new catalogue changes what items are mined as, so the miner reads the store again.")
                    return
                try:
                    self._take_turn(refresher, schedule, lease, generation, is_last)
                except StoreRewoundError:
                    log.info("The store has gone back, so the miner reads it again.")
                    return
                except UnavailableError as error:  # the windows outlive an outage
                    self._check_stop()
                    context.report_outage(self.component, error)
                    after_outage = True
                except PluginError as error:
                    if is_last:
                        raise
                    context.metrics("errors_total", "plugin").inc()
                    context.health.mark_failing(self.component, str(error), "plugin")
                if self._is_done:
                    return
                pause = schedule.pause(after_outage, has_baskets=windows.has_baskets)
                self._wait(started + pause, is_last)

    def _take_turn(
        self, refresher: Refresher, schedule: Schedule, lease: Lease, generation: str, is_last: bool
    ) -> None:
        """Refresh, compact the store, and report."""
        context = self._context
        started = context.clock.monotonic()
        self._loss_watch.check()
        manifest = self._manifest(generation)
        try:
            if refresher.refresh(manifest, is_last):
                duration = context.clock.monotonic() - started
                schedule.record(duration)
                context.metrics("refresh_duration_seconds").observe(duration)
        finally:
            if refresher.loader.is_caught_up:  # even after a failure, since this is what frees a full store
                self._loss_watch.remember(manifest, refresher.loader.states)
                merging_seconds = inf if is_last else _MERGING_SHARE * schedule.longest_gap()
                self._compact(refresher, lease, generation, MergeAllowance(context.clock, merging_seconds))
        warnings = [*refresher.warnings(), *self._catalogue.warnings()]
        self._reporter.report(refresher, warnings, lease, round(1000 * schedule.longest_gap()))
        context.health.mark_healthy(self.component)
        self._is_done = is_last

    def _wait(self, until: float, is_last: bool) -> None:
        """Sleep until then, or until the sources have reached their end."""
        context = self._context
        self._check_stop()
        while (left := until - context.clock.monotonic()) > 0 and (is_last or not context.ingested.is_set()):
            time.sleep(min(_LOOK_S, left))
            self._check_stop()

    def _check_stop(self) -> None:
        self._context.health.pulse(self.component)
        if self._is_stopping():
            raise _InterruptedError

    def _is_stopping(self) -> bool:
        return self._context.stopping.is_set() or self._lease_lost.is_set()

    def _manifest(self, generation: str) -> Manifest:
        manifest = self._context.stream.manifest()
        if manifest is None or manifest.generation != generation:
            raise FencedError
        return manifest

    def _compact(self, refresher: Refresher, lease: Lease, generation: str, allowance: MergeAllowance) -> None:
        manifest = self._manifest(generation)
        if manifest.retention != self._retention:
            self.check_retention(manifest)
            self._context.stream.set_retention(generation, self._retention, lease)
        expiry = refresher.windows.clock.expiry(self._retention)
        most_chunks_first = sorted(refresher.loader.states.items(), key=lambda entry: -len(entry[1].chunks))
        for partition, state in most_chunks_first:
            if compact(partition, state, self._retention, expiry, allowance):
                refresher.loader.mark_stale(partition)
        losses = outstanding(manifest.losses, refresher.loader.states)
        if made_good := manifest.losses.keys() - losses.keys():
            self._context.stream.write_losses(generation, {}, gone=made_good)
