"""The catalogue that the miner has stored, as a reader keeps it."""

import threading

from streamfim.core.catalogue import NO_CATALOGUE, Catalogue
from streamfim.store.stream import Stream


class CatalogueReader:
    """Reads the catalogue once for each digest that a snapshot names. It is safe to share between threads."""

    def __init__(self, stream: Stream) -> None:
        self.latest = NO_CATALOGUE  # the one that was last asked for
        self._stream = stream
        self._stored = NO_CATALOGUE
        self._digests: set[str] = set()  # that it answers: a snapshot may be older than the stored catalogue
        self._lock = threading.Lock()

    def of(self, digest: str | None) -> Catalogue:
        """The catalogue of a snapshot, or a later one. Blocks while any thread reads it."""
        with self._lock:
            if digest and digest not in self._digests:
                stored_digest, self._stored = self._stream.catalogue()
                self._digests = {digest, stored_digest} if stored_digest else set()
            self.latest = self._stored if digest else NO_CATALOGUE
            return self.latest
