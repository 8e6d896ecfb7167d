"""One refresh, step by step: read, slide, count, threshold, rules, prune, score, publish."""

from collections.abc import Callable, Sequence

from streamfim.analysis.config import MiningConfig
from streamfim.analysis.counter import Counters
from streamfim.analysis.pruning import KeptRules, prune_rules
from streamfim.analysis.rules import confident_rules
from streamfim.analysis.scoring import score
from streamfim.analysis.shards.windows import ShardedWindows
from streamfim.analysis.threshold import apply_threshold
from streamfim.formats.catalogue import encode_catalogue
from streamfim.miner.drain import Drain
from streamfim.miner.loader import Loader
from streamfim.miner.losses import outstanding
from streamfim.miner.partners import PartnersJob
from streamfim.miner.publishing import SnapshotPublisher
from streamfim.miner.sink import Sink
from streamfim.miner.snapshots import SnapshotBuilder
from streamfim.miner.stored_shard import StoredShard
from streamfim.miner.views import LiveView, current_views
from streamfim.runtime.context import Context
from streamfim.store.protocol import Lease
from streamfim.store.stream import Manifest
from streamfim.window.warnings import WindowWarning


class Refresher:
    """The miner's memory and its steps. It lives until the lease is lost or the store goes back.

    `check_stop` is called between pieces of work, and may raise to end a refresh.
    """

    def __init__(
        self,
        config: MiningConfig,
        windows: ShardedWindows[StoredShard],
        lease: Lease,
        sinks: Sequence[Sink],
        context: Context,
        check_stop: Callable[[], None],
    ) -> None:
        self.windows = windows
        self.loader = Loader(self.windows, context.stream, context.clock)
        self._counters = Counters(config)
        self._builder = SnapshotBuilder(config, context)
        self._publisher = SnapshotPublisher(lease, sinks, self._builder, context)
        self._partners = PartnersJob(config, self._builder, self._publisher, context)
        self._config = config
        self._context = context
        self._check_stop = check_stop
        self._lease = lease
        self._has_written_catalogue = False

    def close(self) -> None:
        """Free the shards, and stop the partners' thread."""
        self.windows.close()
        self._partners.close()

    def refresh(self, manifest: Manifest, is_last: bool) -> bool:
        """Bring the snapshots up to what the manifest's partitions hold, and return whether any had to change.

        With `is_last`, the partners too are up to date on return. Raises StoreRewoundError, FencedError,
        UnavailableError, DamageError, PluginError, and InputError for ids that start again each day.
        """
        config = self._config
        self._read(manifest, is_last)  # 1. read
        changes = self.windows.slide(self._context.clock.now_ms())  # 2. slide
        config.check_ids(self.windows.longest)
        self._counters.count(changes, self.windows.censuses)  # 3. count

        views = self._current_views(manifest, is_last)
        stale = [view for view in views if self._publisher.is_stale("rules", view)]
        positions = self.loader.source_positions
        mined: dict[LiveView, KeptRules] = {}
        for view in stale:
            for period in (view, *view.compares):  # a view that lists changes needs the rules of two more periods
                if period not in mined:
                    mined[period] = self._mine(period)  # 4. threshold, 5. rules, 6. prune
            kept = mined.pop(view)
            scored = score(kept, config)  # 7. score
            self._publisher.publish_rules(view, self._builder.rules(view, kept, scored, mined, positions))  # 8. publish
            self._check_stop()
        self._publisher.flush()

        self._publisher.withdraw_others(views)
        if not is_last and not views[0].completeness.has_backlog:
            self._rehearse(stale)
        self._partners.start_if_due(views, at_once=is_last)
        if is_last:
            self._partners.collect(self._check_stop, block=True)
        return bool(stale)

    def warnings(self) -> list[WindowWarning]:
        """What is suspicious about the events, and once there are some, the patterns that match no item."""
        unmatched = self._config.unmatched.notes(self.windows.names) if self.windows.has_baskets else []
        return self.windows.warnings() + [WindowWarning(note, note) for note in unmatched]

    def _mine(self, view: LiveView) -> KeptRules:
        baskets = view.baskets()
        frequent = apply_threshold(baskets, view.counter, self._config)
        rules = confident_rules(frequent, self._config)
        return prune_rules(baskets, view.counter, frequent, rules, self._config)

    def _rehearse(self, views: Sequence[LiveView]) -> None:
        """Let new trackers build their state now that the snapshots are out, and not while the next one is due."""
        for view in views:
            for period in (view, *view.compares):
                if period.counter.wants_rehearsal():
                    self._mine(period)
            self._check_stop()

    def _read(self, manifest: Manifest, is_last: bool) -> None:
        self.loader.read(manifest, self._check_stop)
        if is_last:  # no ingester is left to notice a loss, and nothing may be published without what was lost
            Drain(self._context).confirm(manifest.generation, self.loader.positions)

    def _current_views(self, manifest: Manifest, is_last: bool) -> list[LiveView]:
        """The views as they now stand, with the publisher ready to say which are out of date."""
        self._partners.collect(self._check_stop, block=is_last)
        self._publisher.check_store()
        states = self.loader.states
        losses = outstanding(manifest.losses, states).values()
        catalogue = self._config.catalogue
        self._context.stream.write_catalogue(catalogue, self._lease, always=not self._has_written_catalogue)
        self._has_written_catalogue = True
        digest = encode_catalogue(catalogue).digest.decode()
        return current_views(self.windows, self._counters, states, losses, self._context.settings.max_segments, digest)
