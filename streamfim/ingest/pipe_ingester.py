"""Reading standard input or a pipe into the store.

A pipe cannot be read again, so each batch is held in memory until the store is known to have it. Each worker
starts a new partition for its pipe, since nothing tells what it reads from what an earlier worker read.
"""

import logging
import queue
import secrets
import threading
from pathlib import Path
from typing import BinaryIO, cast

from streamfim.analysis.config import MiningConfig
from streamfim.config.fields import Fields
from streamfim.core.errors import DamageError, InputError, StreamfimError, UnavailableError
from streamfim.core.events import Batch, Decode, RowTally
from streamfim.events.field_check import FieldCheck
from streamfim.events.files import open_input
from streamfim.events.files.errors import naming_file_in_errors
from streamfim.formats.state import STANDARD_INPUT, Cursor, Origin, RejectionStreak
from streamfim.ingest.decoding import waiting_out_outages
from streamfim.ingest.stoppable_pipe import StoppablePipe
from streamfim.ingest.writer import Writer
from streamfim.runtime.context import Context
from streamfim.store.partition import Partition
from streamfim.store.stream import FencedError

log = logging.getLogger(__name__)

_FIRST_ROW = 1
_WAIT_S = 0.2


class PipeIngester:
    """The component that reads one pipe, or standard input if `path` is None."""

    def __init__(self, path: Path | None, config: MiningConfig, context: Context, component: str) -> None:
        self.component = component
        self._label = str(path or STANDARD_INPUT)
        context.readings.add(component, "pipe", self._label)
        self._path = path
        self._config = config
        self._context = context
        self._partition_name = f"pipe-{secrets.token_hex(8)}"
        self._tally = RowTally()
        self._position = _FIRST_ROW  # the rows before this one were committed
        self._held: list[Batch] = []  # read, but not known to be committed
        self._has_ended = False
        self._field_check = FieldCheck(config.fields, self._label)
        self._is_admitted = False  # whether the field check has passed what is held
        self._is_open = False
        self._queued_end = _FIRST_ROW
        # Opening a named pipe blocks until it has a writer, so the reading gets a thread that nobody joins.
        self._reader = threading.Thread(target=self._read_into_queue, daemon=True)
        self._queue: queue.Queue[Batch | Exception | None] = queue.Queue(1)  # None is the end of the input

    def run(self) -> None:
        """Commit what arrives, until the input ends or the worker is stopped. A stop first stores all that has come.

        Rows cannot be read again. So it raises DamageError if the store has lost some that were committed, and
        StreamfimError if the worker is stopped while the store or the decoder cannot take them.
        """
        self._context.keep_running(self.component, self._store_input)
        while not self._held and not self._has_ended:  # it was stopped during an outage
            self._wait_for_batches()
        if not self._held:
            return
        try:
            self._store_input()
        except (UnavailableError, FencedError):
            raise self._stopped_early("the store", self._position) from None

    def _stopped_early(self, failing: str, row: int) -> StreamfimError:
        return StreamfimError(
            f"stopped while {failing} could not take the rows of {self._label} from row {row:,} on; send them once more"
        )

    def _store_input(self) -> None:
        context = self._context
        writer = self._open_writer()
        if self._reader.ident is None:
            self._reader.start()
        writer.stop_at_faulty_ids()  # the commit that found one may have lost its reply
        while self._held or not self._has_ended:
            self._wait_for_batches()
            if writer.cursor.position < self._position:
                raise DamageError(
                    f"the store has lost rows {writer.cursor.position:,} to {self._position - 1:,} of {self._label}, "
                    "which cannot be read again; send them once more"
                )
            while self._held and self._is_admitted:
                self._commit(writer, self._held[0])
                del self._held[0]
            context.health.mark_healthy(self.component)
        context.record_end(writer.partition, writer.cursor)
        log.info("%s", self._tally.summary(self._label))

    def _open_writer(self) -> Writer:
        """Return a writer for the pipe's partition, which is created at the start and again after a reset."""
        stream = self._context.stream
        manifest = stream.open()
        partition = Partition(stream, manifest.generation, self._partition_name, Origin(self._label))
        if partition.name not in manifest.partitions:
            position = self._position
            if position > _FIRST_ROW:
                log.warning("The store no longer has the rows of %s before row %d.", self._label, position)
            partition.create(Cursor(position=position, covered=position, streak=RejectionStreak(position)))
        return Writer(partition, self._context, is_pipe=True)

    def _wait_for_batches(self) -> None:
        """Wait briefly for one more batch to hold, unless those that are held can be committed already.

        Raises InputError if they show a field flag to be misspelt.
        """
        if self._held and self._is_admitted:
            return
        is_stopping = self._context.stopping.is_set()
        try:
            arrival = self._queue.get(timeout=_WAIT_S)
            if isinstance(arrival, Exception):
                raise arrival
            if arrival is None:
                self._has_ended = True
            else:
                self._held.append(arrival)
        except queue.Empty:
            self._has_ended = is_stopping and not self._is_open
        # What is held when the worker stops cannot be read again, so it gets the benefit of the doubt.
        self._is_admitted = is_stopping or self._field_check.admits(self._held, self._has_ended)

    def _commit(self, writer: Writer, batch: Batch) -> None:
        is_stored = batch.end <= writer.cursor.position  # by a commit whose reply was lost
        if not is_stored:
            writer.commit_or_restart(batch, lag=0)
        self._tally.add(batch)
        self._position = batch.end

    def _build_decoder(self, fields: Fields) -> Decode:
        _, build = self._config.registry.for_files(fields)
        return waiting_out_outages(build(fields), self.component, self._context)

    def _read_into_queue(self) -> None:
        """Parse the input, on the reader's thread. An error is queued too, for `run` to raise."""
        try:
            with self._open_file() as file:
                self._is_open = True
                self._parse(StoppablePipe(file, self._context.stopping))
            self._queue.put(None)
        except UnavailableError:  # the decoder's outage is waited out until the stop
            self._queue.put(self._stopped_early("the decoder", self._queued_end))
        except Exception as error:
            self._queue.put(error)

    def _open_file(self) -> BinaryIO:
        with naming_file_in_errors(self._label):
            return open(self._path or 0, "rb", buffering=0, closefd=self._path is not None)

    def _parse(self, pipe: StoppablePipe) -> None:
        """Queue the pipe's batches. If a stop cuts it off within a row, that row is left out, with a warning."""
        fields, _ = self._config.registry.for_files(self._config.fields)
        last: Batch | None = None  # held back once the pipe is cut, since it may end in half a row
        is_torn = False
        try:
            with open_input(cast(BinaryIO, pipe), fields, self._build_decoder, name=self._label) as opened:
                log.info("%s", opened.description)
                for batch in opened.batches():
                    if last:
                        self._put(last)
                    if pipe.is_cut:
                        last = batch
                    else:
                        self._put(batch)
                is_torn = pipe.is_cut and opened.last_row_open
        except InputError as error:
            if not pipe.is_cut:
                raise
            log.warning("The stop has cut the input short, and its end is not stored. %s", error)
        if last and is_torn:
            log.warning("%s: row %d is not stored, since it was half written at the stop.", self._label, last.end - 1)
            last = last.between(0, last.end - 1)
        if last:
            self._put(last)

    def _put(self, batch: Batch) -> None:
        self._queue.put(batch.with_times(self._context.clock.now_ms()))
        self._queued_end = batch.end
