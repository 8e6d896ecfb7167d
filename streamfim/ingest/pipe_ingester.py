"""Reading standard input or a pipe. Each run is a new partition, since nothing tells it from an earlier one."""

import logging
import queue
import secrets
import threading
from pathlib import Path

from streamfim.analysis.config import MiningConfig
from streamfim.core.errors import DamageError
from streamfim.core.events import Batch, RowTally
from streamfim.core.text import counted
from streamfim.core.times import now_ms
from streamfim.events.files import open_input
from streamfim.formats.state import Cursor, Origin, RejectionStreak
from streamfim.ingest.writer import Writer
from streamfim.runtime.context import Context
from streamfim.store.partition import Partition

log = logging.getLogger(__name__)


class PipeIngester:
    """A pipe cannot be read again, so a batch is held until the store is known to have it."""

    def __init__(self, path: Path | None, config: MiningConfig, context: Context, component: str) -> None:
        self.component = component
        self._label = str(path or "standard input")
        self._path = path
        self._config = config
        self._context = context
        self._name = f"pipe-{secrets.token_hex(8)}"
        self._arrivals: queue.Queue[Batch | Exception | None] = queue.Queue(1)
        self._held: Batch | None = None
        self._position = 1
        self._tally = RowTally()
        # A blocked read cannot be interrupted, so it gets a thread that nobody waits for.
        self._reader = threading.Thread(target=self._read, daemon=True)

    def _read(self) -> None:
        fields = self._config.fields
        try:
            source = self._path or open(0, "rb", buffering=0, closefd=False)  # noqa: SIM115
            with open_input(source, fields, self._config.registry.decoders[fields.decoder].build) as opened:
                log.info("%s", opened.description)
                for batch in opened.batches():
                    self._arrivals.put(batch.timed(now_ms()))
                    if self._context.stopping.is_set():
                        break
            self._arrivals.put(None)
        except Exception as error:
            self._arrivals.put(error)

    def run(self) -> None:
        context = self._context
        manifest = self._context.stream.open()
        partition = Partition(context.stream, manifest.generation, self._name, Origin(self._label))
        if self._name not in manifest.partitions:
            if self._position > 1:
                log.warning("The store no longer has the rows of %s before row %d.", self._label, self._position)
            partition.create(Cursor(self._position, self._position, RejectionStreak(self._position)))
        writer = Writer(partition, context, is_pipe=True)
        if self._reader.ident is None:
            self._reader.start()
        while self._take():
            if writer.cursor.position < self._position:
                raise DamageError(
                    f"the store has lost rows {writer.cursor.position:,} to {self._position - 1:,} of {self._label}, "
                    "which cannot be read again; send them once more"
                )
            if self._held and self._held.end > writer.cursor.position:
                writer.commit_or_restart(self._held, 0)
            if self._held:
                self._tally.add(self._held)
                self._position = self._held.end
                self._held = None
            context.health.mark_healthy(self.component)
        context.reach(partition, writer.cursor)
        log.info(
            "%s", " ".join([f"{self._label}: added {counted(self._tally.accepted, 'event')}.", *self._tally.notes()])
        )

    def _take(self) -> bool:
        """False at the end of the input, or when stopping leaves nothing that has already been read."""
        if self._held is None:
            try:
                arrival = self._arrivals.get(timeout=0.2)
            except queue.Empty:
                return not self._context.stopping.is_set()
            if isinstance(arrival, Exception):
                raise arrival
            self._held = arrival
        return self._held is not None
