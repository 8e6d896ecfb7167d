"""Following the catalogue's file, so that a change is taken up at the next refresh and a broken file is not."""

import logging
import time
from contextlib import suppress
from pathlib import Path

from streamfim.analysis.config import MiningConfig
from streamfim.core.catalogue import Catalogue
from streamfim.core.errors import DamageError, InputError
from streamfim.core.patterns import ItemPatterns
from streamfim.core.text import counted
from streamfim.store.stream import Stream
from streamfim.window.warnings import WindowWarning

log = logging.getLogger(__name__)
_SETTLED_S = 0.5  # a file that has changed since may be half written


class LiveCatalogue:
    """Keeps a miner's configuration up to date with the file."""

    def __init__(self, config: MiningConfig, stream: Stream) -> None:
        self._config = config
        self._stream = stream
        path = config.item_mapper.settings.catalogue
        self._path = path if isinstance(path, Path) else None
        self._read_as: tuple[int, ...] | None = None  # the file's state when it was last read
        self._problem = ""

    def warnings(self) -> list[WindowWarning]:
        """What is wrong with the file, if anything."""
        texts = [f"The last good catalogue stays in force. {self._problem}"] if self._problem else []
        return [WindowWarning(text, text) for text in texts]

    def take_over(self) -> None:
        """Start from the last miner's catalogue if the file is broken, since that may be newer than this worker's."""
        self.update()
        if self._problem:
            with suppress(InputError, DamageError):
                self._use(self._stream.catalogue()[1])

    def update(self) -> bool:
        """Take up a changed file. Returns whether that changes the baskets, which must then be built again."""
        if self._path is None or (state := _state_of(self._path)) == self._read_as:
            return False
        if state and 0 <= time.time() - state[-1] / 1e9 < _SETTLED_S:
            time.sleep(_SETTLED_S)
        old_mapper = self._config.item_mapper
        try:
            catalogue = self._config.load_catalogue()
            if _state_of(self._path) != state:
                return False
            self._use(catalogue)
            self._problem = ""
        except InputError as error:
            self._problem = f"{error}."
        self._read_as = state
        return self._config.item_mapper is not old_mapper and not self._config.item_mapper.maps_like(old_mapper)

    def _use(self, catalogue: Catalogue) -> None:
        """Raises InputError for a catalogue with which a ban would lapse unnoticed."""
        old = self._config.catalogue
        if (catalogue.columns, catalogue.roles) == (old.columns, old.roles):
            return
        if not catalogue.skus:
            raise InputError(f"{self._path}: it has no rows")
        patterns = [pattern for of_flag in self._config.patterns().values() for pattern in of_flag]
        needed = [*ItemPatterns(patterns, old).columns, *filter(None, [old.roles.name] if patterns else [])]
        for column in needed:
            if not catalogue.column_named(column):
                raise InputError(f"{self._path}: it has lost the column {column!r}, which the patterns rely on")
        self._config.use_catalogue(catalogue)
        log.info("The catalogue has changed, and now has %s.", counted(len(catalogue.skus), "row"))


def _state_of(path: Path) -> tuple[int, ...]:
    try:
        stat = path.stat()
    except OSError:
        return ()
    return stat.st_ino, stat.st_size, stat.st_ctime_ns, stat.st_mtime_ns
