"""Reading a file into the store, and following it as it grows."""

import logging
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from streamfim.analysis.config import MiningConfig
from streamfim.core.events import Batch, RowTally
from streamfim.core.text import counted, printable
from streamfim.core.times import FOREVER, format_instant, now_ms
from streamfim.events.files import Input, open_input
from streamfim.events.files.input import blaming
from streamfim.ingest.file_identity import Identity, identify
from streamfim.ingest.writer import Writer, no_events
from streamfim.runtime.context import QUIET_CHECK_S, Context
from streamfim.store.partition import partitions_of
from streamfim.store.stream import FencedError
from streamfim.window.window_set import Timeline

log = logging.getLogger(__name__)
_LOOK_EVERY_S = 0.2
_REST = 4  # a grown file is parsed from its start, so rest this many times as long as that took


class FileIngester:
    def __init__(self, path: Path, config: MiningConfig, context: Context, component: str) -> None:
        self.component = component
        self.name = printable(str(path))
        self._path = path
        self._config = config
        self._context = context
        self._is_first_pass = True
        with blaming(str(path)):
            path.open("rb").close()

    def run(self) -> None:
        context = self._context
        writer = None
        read = None
        next_check = 0.0
        while not context.stopping.is_set():
            started = time.monotonic()
            state = self._state()
            if state != read:
                writer = self._read(state) if state and state[0] else None
                read = state
                self._is_first_pass = False
                if context.settings.until_end:
                    if writer:
                        context.reach(writer.partition, writer.cursor)
                    return
            elif started >= next_check:
                if writer and not (writer.is_current() and writer.partition.is_listed()):
                    raise FencedError
                next_check = started + QUIET_CHECK_S
            context.health.mark_healthy(self.component)
            context.stopping.wait(max(_LOOK_EVERY_S, min(60, _REST * (time.monotonic() - started))))

    def _state(self) -> tuple[int, int, int] | tuple[()]:
        try:
            status = self._path.stat()
        except FileNotFoundError:  # between two files of the same name
            return ()
        return status.st_size, status.st_mtime_ns, status.st_ino

    def _read(self, state: tuple[int, int, int]) -> Writer:
        with blaming(str(self._path)):
            identity = identify(self._path, state[0], self._context.stream)
        writer = self._resume(identity) if identity.cursor else None
        if writer and (writer.cursor.size > identity.size or not writer.cursor.lag):
            log.info("%s: the store already has all its rows.", self.name)
            return writer
        fields = self._config.fields
        tally = RowTally()
        panes = Counter[int]()
        decoder = self._config.registry.decoders[fields.decoder].build
        with open_input(self._path, fields, decoder, byte_limit=identity.size) as opened:
            if self._state()[2:] != state[2:]:  # another file has taken the name since the digest
                raise FencedError
            if writer is None:  # only now, so that a file that cannot be read leaves no backlog behind
                identity.create()
                writer = Writer(identity.partition, self._context)
            if self._is_first_pass:
                log.info("%s", opened.description)
            for batch in self._commit_each(opened, writer):
                tally.add(batch)
                times = batch.events.times // self._config.windows.slide_ms
                panes.update(
                    dict(zip(*(component.tolist() for component in np.unique(times, return_counts=True)), strict=True))
                )
        self._context.progress.pop(self.name, None)
        if self._is_first_pass and not self._context.stopping.is_set():
            log.info("%s", " ".join([f"{self.name}: added {counted(tally.accepted, 'event')}.", *tally.notes()]))
            self._report_outside(writer, panes, tally.accepted)
        return writer

    def _resume(self, identity: Identity) -> Writer:
        writer = Writer(identity.partition, self._context)
        if writer.cursor != identity.cursor:
            raise FencedError
        if writer.cursor.size < identity.size:
            self._note_growth(writer, identity)
        if writer.cursor.size == identity.size:
            writer.resume()
        return writer

    def _note_growth(self, writer: Writer, identity: Identity) -> None:
        """A last row that was not yet sure is taken back, to be read again."""
        cursor = writer.cursor
        drop = []
        if cursor.settled:
            drop = [chunk for chunk in writer.partition.state().chunks if chunk.start >= cursor.settled.covered]
            cursor = replace(cursor.settled, revision=cursor.revision + bool(drop))
        if not writer.amend(replace(cursor, size=identity.size, digest=identity.digest, lag=1), drop=drop):
            raise FencedError

    def _commit_each(self, opened: Input, writer: Writer) -> Iterator[Batch]:
        """Each batch waits for the next, because only then is it known not to hold the last row."""
        held = None
        for batch in opened.batches():
            if held and held.end > writer.cursor.position:
                share = opened.progress() or 1.0
                if self._is_first_pass:
                    self._context.progress[self.name] = share
                yield self._commit(writer, held, max(1, round(batch.end / share) - held.end))
            if self._context.stopping.is_set():
                return
            held = batch
        last = held or no_events(writer.cursor.position)
        is_alone = last.end == 2  # the rows that follow may show it to be a header
        if (opened.last_row_open or is_alone) and last.end > writer.cursor.position:
            yield self._commit(writer, last.between(0, last.end - 1), 1)
            unsettled = self._commit(writer, last, 0, settled=writer.cursor)
            if writer.cursor.accepted:  # half a row is no sign of wrong flags, so it must not fail --until-end
                self._context.outcomes["rejected"] -= len(unsettled.rejected)
            yield unsettled
        else:
            yield self._commit(writer, last, 0)

    def _commit(self, writer: Writer, batch: Batch, lag: int, **more: object) -> Batch:
        position = writer.cursor.position
        new = batch.between(position, FOREVER).timed(now_ms()) if batch.end > position else no_events(position)
        writer.commit_or_restart(new, lag, **more)
        self._context.health.mark_healthy(self.component)
        return new

    def _report_outside(self, writer: Writer, panes: Counter[int], added: int) -> None:
        stream = self._context.stream
        timeline = Timeline(self._config)
        now = now_ms()
        for partition in partitions_of(stream, writer.partition.generation, stream.open().partitions):
            timeline.expect(partition.state().chunks, now)
        if bounds := timeline.bounds(timeline.sizes[0]):
            slide = self._config.windows.slide_ms
            outside = sum(
                count for pane, count in panes.items() if not bounds[0] < (pane + 1) * slide < bounds[1] + slide
            )
            if outside:
                start, end = map(format_instant, bounds)
                log.info(
                    "%s: %s of its %s (%.0f%%) fall outside the window, which is %s to %s.",
                    *(self.name, f"{outside:,}", counted(added, "event"), 100 * outside / added, start, end),
                )
