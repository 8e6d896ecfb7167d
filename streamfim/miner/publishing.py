"""The publish step: swapping snapshots into the store under the lease, and knowing which are out of date."""

import logging
from collections.abc import Sequence
from typing import NamedTuple, cast

from streamfim.core.text import counted
from streamfim.formats.meta import Meta
from streamfim.formats.snapshot import Snapshot, View
from streamfim.formats.state import ViewEntry
from streamfim.miner.sink import Sink
from streamfim.miner.snapshots import SnapshotBuilder
from streamfim.miner.views import Fingerprint, LiveView
from streamfim.runtime.context import Context
from streamfim.store.protocol import Lease

log = logging.getLogger(__name__)
_GATHER_S = 0.1  # segments' snapshots that are made within this time share a round trip to the store


class _Published(NamedTuple):
    snapshot_id: str
    fingerprint: Fingerprint


class SnapshotPublisher:
    """Publishes for one holder of the lease. Its methods raise FencedError once the lease has passed on."""

    def __init__(self, lease: Lease, sinks: Sequence[Sink], builder: SnapshotBuilder, context: Context) -> None:
        self._lease = lease
        self._sinks = sinks
        self._builder = builder
        self._stream = context.stream
        self._metrics = context.metrics
        self._clock = context.clock
        self._published: dict[str, _Published] = {}  # by key; the partners' thread adds to it too
        self._stored: dict[str, ViewEntry] = {}
        self._current: dict[str, Fingerprint] = {}
        self._gathered: list[tuple[Snapshot, Fingerprint]] = []
        self._flush_due = 0.0
        self._raised_to: dict[View, int | None] = {}

    def check_store(self) -> None:
        """Find out which of the snapshots published from here are still stored. A fail-over can lose some."""
        self.flush()  # what a refresh that failed has left
        published = dict(self._published)
        self._stored = self._stream.views()
        self._current = {
            key: snapshot.fingerprint
            for key, snapshot in published.items()
            if key in self._stored and self._stored[key].id == snapshot.snapshot_id
        }

    def is_stored(self, kind: str, view: View) -> bool:
        """Whether the last check found any snapshot of the view's "rules" or "partners"."""
        return self._stream.keys.view(kind, view) in self._stored

    def is_stale(self, kind: str, live: LiveView) -> bool:
        """Whether the snapshot that the last check found is missing or out of date."""
        return self._current.get(self._stream.keys.view(kind, live.view)) != live.fingerprint(kind)

    def publish_rules(self, live: LiveView, snapshot: Snapshot) -> None:
        """Swap in a view's rules, and offer them to the sinks. A segment's may wait for others, or for `flush`."""
        now = self._clock.monotonic()
        if not self._gathered:
            self._flush_due = now + _GATHER_S
        self._gathered.append((snapshot, live.fingerprint("rules")))
        if live.view.segment is None or now >= self._flush_due:
            self.flush()

    def flush(self) -> None:
        """Publish the rules that are waiting."""
        gathered = self._gathered
        self._gathered = []
        if gathered:
            self._swap_in("rules", gathered)
        for snapshot, _ in gathered:
            for sink in self._sinks:
                sink.offer(snapshot)
            if snapshot.view.segment is None:
                self._report(snapshot.view, cast(Meta, snapshot.meta))

    def publish_partners(self, snapshots: Sequence[tuple[Snapshot, Fingerprint]]) -> None:
        """Swap in some views' partners, each made from the baskets that had its fingerprint."""
        self._swap_in("partners", snapshots)

    def _swap_in(self, kind: str, snapshots: Sequence[tuple[Snapshot, Fingerprint]]) -> None:
        self._stream.publish(kind, [snapshot for snapshot, _ in snapshots], self._lease)
        for snapshot, fingerprint in snapshots:
            self._published[self._stream.keys.view(kind, snapshot.view)] = _Published(snapshot.meta["id"], fingerprint)

    def withdraw_others(self, views: Sequence[LiveView]) -> None:
        """Delete the snapshots of every other view, such as a segment that has left the window."""
        wanted = {self._stream.keys.view(kind, live.view) for kind in ("rules", "partners") for live in views}
        for key in self._stored.keys() - wanted:
            self._withdraw(self._stored[key], longest_window=views[0].window_name)
        for key in self._published.copy().keys() - wanted:
            del self._published[key]

    def _withdraw(self, entry: ViewEntry, longest_window: str) -> None:
        self._stream.withdraw(entry, self._lease)
        window = entry.facts["window"]
        view = View(None if window == longest_window else window, entry.facts["segment"])
        # After a change of --window, the same window and segment may live on under another key.
        if entry.kind == "rules" and self._stream.keys.view("rules", view) == entry.keys[0]:
            for sink in self._sinks:
                sink.offer(self._builder.withdrawal(view, window))

    def _report(self, view: View, meta: Meta) -> None:
        """Put a whole window's figures in the metrics and the log."""
        window = meta["window"]
        gauges = {
            "baskets": meta["baskets"],
            "itemsets": meta["itemsets"],
            "rules": meta["rules"],
            "min_count": meta["min_count"],
            "threshold_raised": bool(meta["raised_from"]),
            "incomplete": bool(meta["incomplete"]),
        }
        for name, value in gauges.items():
            self._metrics(name, window).set(value)
        self._metrics("last_snapshot_timestamp_seconds").set_to_current_time()
        figures = ", ".join(counted(gauges[f"{noun}s"], noun) for noun in ("basket", "itemset", "rule"))
        log.info("Published the window of %s: %s, at a count of %s.", window, figures, f"{meta['min_count']:,}")

        raised_to = meta["min_count"] if meta["raised_from"] else None
        if raised_to and raised_to != self._raised_to.get(view):
            message = "A count of %s is over --max-itemsets or --max-rules, against which long names count too, "
            message += "so the window of %s is mined at %s."
            log.warning(message, meta["raised_from"], window, raised_to)
        self._raised_to[view] = raised_to
