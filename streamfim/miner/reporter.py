"""The report that the miner leaves after each refresh, from which the status tells whether it keeps up."""

import logging

from streamfim.formats.meta import decode_meta, is_about_reading
from streamfim.formats.snapshot import META, View
from streamfim.formats.state import Report
from streamfim.miner.backlog import BacklogWatch
from streamfim.miner.refresh import Refresher
from streamfim.runtime.context import Context
from streamfim.store.protocol import Lease
from streamfim.window.warnings import WindowWarning

log = logging.getLogger(__name__)


class Reporter:
    """Tells the store, the log and the metrics that the snapshots are up to date, and what is suspicious."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._backlog = BacklogWatch()
        self._logged_causes: set[str] = set()

    def report(self, refresher: Refresher, warnings: list[WindowWarning], lease: Lease, period_ms: int) -> None:
        """Report a refresh, and that the next is due within `period_ms`. Raises FencedError without the lease."""
        context = self._context
        now_ms = context.clock.now_ms()
        report = Report(
            checked=now_ms,
            positions=refresher.loader.positions,
            warnings=[warning.text for warning in warnings],
            period_ms=period_ms,
            waiting=self._backlog.waiting_since(refresher.loader.states, now_ms),
            incomplete_since=self._incomplete_since(now_ms),
        )
        context.stream.write_report(report, lease)
        for warning in warnings:
            if warning.cause not in self._logged_causes:
                log.warning("%s", warning.text)
        self._logged_causes = {warning.cause for warning in warnings}
        context.metrics("last_check_timestamp_seconds").set_to_current_time()

    def _incomplete_since(self, now_ms: int) -> int | None:
        """Carry the time over from the stored report, so that it outlives a change of miner."""
        stream = self._context.stream
        [stored_meta] = stream.store.get(stream.keys.view("rules", View()), [META])
        if not stored_meta or all(map(is_about_reading, decode_meta(stored_meta)["incomplete"])):
            return None
        earlier = stream.report()
        return earlier.incomplete_since if earlier and earlier.incomplete_since else now_ms
