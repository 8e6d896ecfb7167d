"""Telling the user what the loading of files has added, and how much of that falls outside the window."""

import logging
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from streamfim.analysis.config import MiningConfig
from streamfim.chunks import ChunkGoneError, read_chunks
from streamfim.core.events import Batch, RowTally
from streamfim.core.text import counted
from streamfim.core.times import FOREVER, format_instant
from streamfim.runtime.context import Context
from streamfim.store.partition import partitions_of
from streamfim.store.stream import FencedError
from streamfim.window.bounds import TimeRange, WindowClock

log = logging.getLogger(__name__)

_MOST_NAMED = 10  # of more files than this, the log names only those with rejected rows


class PaneCounts:
    """Counts purchases by pane: the stretch of time, one slide long, that they fall into."""

    def __init__(self, config: MiningConfig) -> None:
        self.total = 0
        self._slide_ms = config.windows.slide_ms
        self._limits = config.windows.limits(config.fields.timezone)
        self._by_pane: Counter[int] = Counter()  # without those that no window could hold now

    def add(self, batch: Batch, now_ms: int) -> None:
        """Count a batch's purchases."""
        events = batch.events
        times = events.times[~events.cancels & (events.rows.lengths > 0)]
        self.total += len(times)
        start, end = self._limits
        times = times[(times >= start) & (times <= now_ms) & (times < (FOREVER if end is None else end))]
        panes, counts = np.unique(times // self._slide_ms, return_counts=True)
        self._by_pane.update(dict(zip(panes.tolist(), counts.tolist(), strict=True)))

    def outside(self, bounds: TimeRange) -> int:
        """Count the purchases that a window does not hold."""
        first_pane = bounds.start // self._slide_ms
        last_pane = (bounds.end - 1) // self._slide_ms
        return self.total - sum(count for pane, count in self._by_pane.items() if first_pane <= pane <= last_pane)


class FileReport:
    """Follows the reading of one file. Without `panes` it is a file that has only grown, and nothing is shown."""

    def __init__(
        self, label: str, panes: PaneCounts | None, is_named: bool, context: Context, pulse: Callable[[], None]
    ) -> None:
        self.label = label
        self.tally = RowTally()
        self.has_begun = False
        self._panes = panes
        self._is_named = is_named
        self._context = context
        self._pulse = pulse

    def begin(self, description: str) -> None:
        """Say how the file is read."""
        self.has_begun = True
        if self._panes and self._is_named:
            log.info("%s", description)

    def show_progress(self, share_read: float) -> None:
        """Move the progress bar."""
        if self._panes:
            self._context.progress[self.label] = share_read

    def add(self, committed: Batch) -> None:
        """Count rows that have been committed."""
        self._pulse()
        if self._panes:
            self.tally.add(committed)
            self._panes.add(committed, self._context.clock.now_ms())

    def finish(self) -> None:
        """Say what the file has added."""
        self._context.progress.pop(self.label, None)
        if not self._panes or self._context.stopping.is_set():
            return
        if self.has_begun and (self._is_named or self.tally.rejected):
            log.info("%s", self.tally.summary(self.label))
        elif self._is_named:
            log.info("%s: the store already has all its rows.", self.label)


class LoadReport:
    """Follows one round over so many files. A few are reported one by one, and many in sum."""

    def __init__(self, file_count: int, config: MiningConfig, context: Context, pulse: Callable[[], None]) -> None:
        self._names_each = file_count <= _MOST_NAMED
        self._config = config
        self._context = context
        self._pulse = pulse
        self._panes: dict[str, PaneCounts] = {}  # by label, or all under ""
        self._reports: list[FileReport] = []

    def for_file(self, label: str, is_new: bool) -> FileReport:
        """Begin the report of one file."""
        panes = None
        if is_new:
            panes = self._panes.setdefault(label if self._names_each else "", PaneCounts(self._config))
        report = FileReport(label, panes, self._names_each, self._context, self._pulse)
        if is_new:
            self._reports.append(report)
        return report

    def log_sum(self) -> None:
        """Say what the files have added together, unless each has said so for itself."""
        if self._reports and not self._names_each:
            files = counted(len({report.label for report in self._reports}), "file")
            log.info("%s: added %s.", files, counted(sum(report.tally.accepted for report in self._reports), "event"))

    def log_outside(self) -> None:
        """Say how many of the added purchases fall outside the longest window, and so are in no rule."""
        if not any(panes.total for panes in self._panes.values()):
            return
        bounds = self._longest_window()
        for label, panes in self._panes.items():
            if bounds and (outside := panes.outside(bounds)):
                whose = f"{label}: {outside:,} of its" if label else f"{outside:,} of the files'"
                start = "everything up" if bounds.start == -FOREVER else format_instant(bounds.start)
                share = f"{counted(panes.total, 'event')} ({outside / panes.total:.0%})"
                end = format_instant(bounds.end)
                log.info("%s %s fall outside the window, which is %s to %s.", whose, share, start, end)

    def _longest_window(self) -> TimeRange | None:
        while True:
            with suppress(ChunkGoneError, FencedError):  # a chunk was merged, or a partition dropped, meanwhile
                return self._clock_of_store().longest_bounds()

    def _clock_of_store(self) -> WindowClock:
        """Return the clock that a miner would have. It follows the newest orders, so the older chunks are not read."""
        stream = self._context.stream
        now_ms = self._context.clock.now_ms()
        clock = WindowClock(self._config.windows, self._config.fields.timezone)
        clock.tick(now_ms)
        if clock.present() is not None:  # it does not follow the events
            return clock
        manifest = stream.open()
        partitions = partitions_of(stream, manifest.generation, manifest.partitions)
        chunks = [(name, partition) for partition in partitions for name in partition.state().chunks if name.events]
        for name, partition in sorted(chunks, key=lambda chunk: chunk[0].newest, reverse=True):
            reached = clock.expiry(retention=0)  # by so many orders that no earlier one has a say
            if reached is not None and name.newest < reached:
                break
            for _, events in read_chunks(partition, [name]):
                clock.observe(events, partition.origin.label, now_ms)
        return clock
