"""One refresh: which views are out of date, mining them, and swapping them in under the lease."""

import logging
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from typing import NamedTuple

from streamfim.analysis.changes import find_changes
from streamfim.analysis.result import Result
from streamfim.core.text import counted
from streamfim.core.times import FOREVER, format_duration
from streamfim.formats.snapshot import Snapshot, View
from streamfim.formats.state import ViewEntry
from streamfim.miner.loader import Replica
from streamfim.miner.sink import Sink
from streamfim.miner.snapshots import bounds_facts, measure_facts, new_meta, partners_snapshot, rules_snapshot
from streamfim.mining.baskets import Baskets
from streamfim.results.listing import Record
from streamfim.runtime.context import Context
from streamfim.store.protocol import Lease
from streamfim.window.window_set import LiveWindow

log = logging.getLogger(__name__)


class _Target(NamedTuple):
    view: View
    window: LiveWindow
    facts: Record
    state: Hashable  # the same for as long as the snapshot would be


class Publishing:
    """Lives as long as its replica and its lease."""

    def __init__(self, replica: Replica, lease: Lease, sinks: Sequence[Sink], context: Context) -> None:
        self._replica = replica
        self._lease = lease
        self._sinks = sinks
        self._context = context
        self._timeline = replica.timeline
        self._config = replica.timeline.config
        self._published: dict[str, tuple[str, Hashable]] = {}  # by key: the snapshot's id and its target's state
        self._raised: dict[View, int | None] = {}
        # Partners take long, so they are made from a copy of the baskets while the rules go on.
        self._pool = ThreadPoolExecutor(1, "partners")
        self._job: Future[None] | None = None
        self._partners_due = 0.0
        self._partners_baskets = 0
        self._partners_incomplete = False
        self._is_closed = False

    def close(self) -> None:
        self._is_closed = True
        self._pool.shutdown()

    def refresh(self, check_stop: Callable[[], None], final: bool) -> bool:
        """Whether anything had changed. With `final`, the partners too are up to date on return."""
        if self._job and (final or self._job.done()):
            self._await_partners(check_stop)
        stream = self._context.stream
        known = dict(self._published)
        targets = list(self._targets())
        stored = stream.views()

        def is_stale(kind: str, target: _Target) -> bool:
            key = stream.keys.view(kind, target.view)
            return key not in stored or known.get(key) != (stored[key].id, target.state)

        stale = [target for target in targets if is_stale("rules", target)]
        results: dict[LiveWindow, Result] = {}
        for target in stale:
            self._publish_rules(target, results)
            check_stop()
        partnered = [at for at in targets if at.view.segment is None or self._context.settings.segment_partners]
        wanted = {stream.keys.view("rules", target.view) for target in targets}
        wanted |= {stream.keys.view("partners", target.view) for target in partnered}
        for key in stored.keys() - wanted:
            self._withdraw(stored[key])
        for key in known.keys() - wanted:
            del self._published[key]
        is_missing = stream.keys.view("partners", View()) not in stored
        if self._job is None and (final or is_missing or self._are_partners_due(targets[0])):
            self._start_partners([target for target in partnered if is_stale("partners", target)], targets[0])
        if final:
            self._await_partners(check_stop)
        return bool(stale)

    def _await_partners(self, check_stop: Callable[[], None]) -> None:
        job = self._job
        self._job = None
        while job and wait([job], 0.1).not_done:
            check_stop()
        if job:
            job.result()

    def _targets(self) -> Iterator[_Target]:
        """The overall views first, since most readers wait for those."""
        timeline = self._timeline
        most = self._context.settings.max_segments
        common: Record = {
            "stream": self._context.stream.name,
            "windows": list(map(format_duration, timeline.sizes)),
            "slide": format_duration(self._config.windows.slide_ms),
            "settings": self._config.in_force(),
            "measures": measure_facts(self._config),
            "positions": {at.origin.label: state.cursor.position for at, state in self._replica.states.items()},
        }
        by_segment = []
        for size, window in timeline.windows.items():
            segments = list(window.span.segment_sizes())
            bounds = timeline.bounds(size)
            incomplete = self._replica.incomplete(bounds[0] if bounds else -FOREVER)
            unlisted = [f"{counted(len(segments) - most, 'smaller segment')} left out by --max-segments."]
            notes = {"segments": unlisted if len(segments) > most else [] if segments else ["No basket has a segment."]}
            facts = common | bounds_facts(bounds) | {"window": format_duration(size), "incomplete": incomplete}
            name = None if window is timeline.longest else format_duration(size)
            state = (bounds, *incomplete)
            overall = (window.finder().version, *state, *notes["segments"], *window.span.left_out().values())
            if name is None and timeline.before:
                overall += (timeline.windows[timeline.sizes[-1]].finder().version, timeline.before.finder().version)
            yield _Target(View(name), window, facts | {"segment": None, "notes": notes}, overall)
            window.keep_finders(segments[:most])
            for segment in segments[:most]:
                its_facts = facts | {"segment": segment, "notes": {}}
                version = window.finder(segment).version
                by_segment.append(_Target(View(name, segment), window, its_facts, (version, *state)))
        yield from by_segment

    def _publish_rules(self, target: _Target, results: dict[LiveWindow, Result]) -> None:
        view = target.view
        window = target.window
        facts = target.facts
        timeline = self._timeline

        def overall(window: LiveWindow) -> Result:
            if window not in results:
                results[window] = window.result()
            return results[window]

        result = window.result(view.segment) if view.segment else overall(window)
        changes = None
        if view == View() and timeline.before:
            recent = overall(timeline.windows[timeline.sizes[-1]])
            before = overall(timeline.before)
            changes = find_changes(recent, before, self._config).listing()
            periods = {"recent": (recent, timeline.bounds(timeline.sizes[-1])), "before": (before, timeline.earlier())}
            compared = {
                name: bounds_facts(bounds) | {"baskets": its.baskets} for name, (its, bounds) in periods.items()
            }
            facts = facts | {"compared": compared}
        snapshot = rules_snapshot(view, facts, result, changes, self._config)
        self._swap_in("rules", target, snapshot)
        for sink in self._sinks:
            sink.offer(snapshot)
        if view.segment is None:
            self._record(view, dict(snapshot.meta))

    def _withdraw(self, entry: ViewEntry) -> None:
        self._context.stream.withdraw(entry, self._lease)
        window = entry.facts["window"]
        segment = entry.facts["segment"]
        view = View(None if window == format_duration(self._timeline.sizes[0]) else window, segment)
        if entry.kind == "rules" and self._context.stream.keys.view("rules", view) == entry.keys[0]:
            facts = {"stream": self._context.stream.name, "window": window, "segment": segment}
            for sink in self._sinks:
                sink.offer(Snapshot(view, new_meta(facts | {"withdrawn": True, "pages": {}}), {}, {}))

    def _swap_in(self, kind: str, target: _Target, snapshot: Snapshot) -> None:
        stream = self._context.stream
        stream.publish(kind, snapshot, self._lease)
        self._published[stream.keys.view(kind, target.view)] = snapshot.meta["id"], target.state

    def _record(self, view: View, meta: Record) -> None:
        metrics = self._context.metrics
        window = meta["window"]
        for name in ("baskets", "itemsets", "rules", "min_count"):
            metrics(name, window).set(meta[name])
        metrics("threshold_raised", window).set(bool(meta["raised_from"]))
        metrics("incomplete", window).set(bool(meta["incomplete"]))
        metrics("last_snapshot_timestamp_seconds").set_to_current_time()
        figures = ", ".join(counted(meta[f"{noun}s"], noun) for noun in ("basket", "itemset", "rule"))
        log.info("Published the window of %s: %s, at a count of %s.", window, figures, f"{meta['min_count']:,}")
        raised_to = meta["min_count"] if meta["raised_from"] else None
        if raised_to not in (None, self._raised.get(view)):
            log.warning(
                "A count of %s is over --max-itemsets or --max-rules, so the window of %s is mined at %s.",
                *(meta["raised_from"], window, raised_to),
            )
        self._raised[view] = raised_to

    def _are_partners_due(self, longest: _Target) -> bool:
        """Ahead of their schedule while a window fills or drains, and once a backlog has been read."""
        baskets = longest.window.span.size
        before = self._partners_baskets
        is_now_complete = self._partners_incomplete and not longest.facts["incomplete"]
        return time.monotonic() >= self._partners_due or is_now_complete or not before / 2 <= baskets <= 2 * before

    def _start_partners(self, targets: list[_Target], longest: _Target) -> None:
        if targets:
            self._partners_due = time.monotonic() + self._context.settings.partners_every / 1000
            self._partners_baskets = longest.window.span.size
            self._partners_incomplete = bool(longest.facts["incomplete"])
            work = [(target, target.window.baskets(target.view.segment).copy()) for target in targets]
            self._job = self._pool.submit(self._publish_partners, work)

    def _check_stop(self) -> None:
        if self._is_closed:
            raise CancelledError

    def _publish_partners(self, work: list[tuple[_Target, Baskets]]) -> None:
        with self._context.metrics("partners_duration_seconds").time():
            while work:
                target, baskets = work.pop(0)
                facts = {
                    name: target.facts[name] for name in ("stream", "window", "segment", "start", "end", "incomplete")
                }
                self._swap_in(
                    "partners", target, partners_snapshot(target.view, facts, baskets, self._config, self._check_stop)
                )
