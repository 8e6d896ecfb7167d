"""Refreshing the partners. They take long, so they have their own schedule and thread, and a copy of the baskets."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from typing import NamedTuple

from streamfim.analysis.config import MiningConfig
from streamfim.analysis.partners import Offer
from streamfim.core.errors import ClusterUnavailableError
from streamfim.miner.publishing import SnapshotPublisher
from streamfim.miner.snapshots import SnapshotBuilder
from streamfim.miner.views import Fingerprint, LiveView
from streamfim.mining.shards.baskets import ShardedBaskets
from streamfim.runtime.context import Context

_SMALL_SNAPSHOTS_AT_ONCE = 100


class _Task(NamedTuple):
    """A view as it stood when the job began."""

    live: LiveView
    fingerprint: Fingerprint
    offer: Offer
    window: ShardedBaskets  # only its counts may be read
    lookback: ShardedBaskets | None  # a copy; None for a segment that gets only its best sellers


class PartnersJob:
    """Computes and publishes the partners when they are due, one job at a time."""

    def __init__(
        self, config: MiningConfig, builder: SnapshotBuilder, publisher: SnapshotPublisher, context: Context
    ) -> None:
        self._config = config
        self._builder = builder
        self._publisher = publisher
        self._context = context
        self._pool = ThreadPoolExecutor(1, "partners")
        self._job: Future[None] | None = None
        self._is_closed = False
        # As of the last job.
        self._due = 0.0
        self._baskets = 0
        self._was_incomplete = False
        self._catalogue = ""

    def close(self) -> None:
        """Stop the job in hand, and wait for its thread."""
        self._is_closed = True
        self._pool.shutdown()

    def collect(self, check_stop: Callable[[], None], block: bool) -> None:
        """Raise what the last job raised, if it has ended. With `block`, wait for it to end."""
        job = self._job
        if job is None or not (block or job.done()):
            return
        self._job = None
        while wait([job], 0.1).not_done:
            check_stop()
        try:
            job.result()
        except ClusterUnavailableError:  # the refresh meets that loss by itself
            self._due = 0.0
            if block:
                raise

    def start_if_due(self, views: Sequence[LiveView], at_once: bool) -> None:
        """Start a job for the views whose partners are out of date. The longest window's view comes first."""
        longest = views[0]
        if self._job:
            return
        is_due = at_once or self._is_due(longest)
        if not is_due:  # a new segment need not wait
            views = [live for live in views if not self._publisher.is_stored("partners", live.view)]
        stale = [live for live in views if self._publisher.is_stale("partners", live)]
        if not stale:
            return
        offer = Offer.of(self._config)
        tasks = deque(self._task(live, offer) for live in stale)
        if is_due:
            self._due = self._context.clock.monotonic() + self._context.settings.partners_every / 1000
            self._baskets = longest.windows.longest.size
            self._was_incomplete = bool(longest.completeness.reasons())
            self._catalogue = longest.catalogue
        self._job = self._pool.submit(self._run, tasks)

    def _task(self, live: LiveView, offer: Offer) -> _Task:
        segment = live.view.segment
        gets_partners = segment is None or self._context.settings.segment_partners
        lookback = live.windows.baskets(live.lookback, segment).copy() if gets_partners else None
        return _Task(live, live.fingerprint("partners"), offer, live.baskets(), lookback)

    def _is_due(self, longest: LiveView) -> bool:
        """Partners come early while a window fills or drains, and after a backlog or a new catalogue."""
        is_missing = not self._publisher.is_stored("partners", longest.view)
        has_become_complete = self._was_incomplete and not longest.completeness.reasons()
        is_about_as_large = self._baskets / 2 <= longest.windows.longest.size <= 2 * self._baskets
        is_scheduled = self._context.clock.monotonic() >= self._due
        has_new_catalogue = longest.catalogue != self._catalogue
        return is_scheduled or is_missing or has_new_catalogue or has_become_complete or not is_about_as_large

    def _run(self, tasks: deque[_Task]) -> None:
        with self._context.metrics("partners_duration_seconds").time():
            made = []
            while tasks:
                task = tasks.popleft()  # so that its copy of the baskets is freed as soon as it is done
                live, fingerprint, offer, window, lookback = task
                made.append((self._builder.partners(live, offer, window, lookback, self._check_closed), fingerprint))
                if lookback is not None or not tasks or len(made) == _SMALL_SNAPSHOTS_AT_ONCE:
                    self._publisher.publish_partners(made)
                    made = []

    def _check_closed(self) -> None:
        if self._is_closed:
            raise CancelledError
