"""Which content of which file each event came from, so that a file's newer content can replace the older."""

from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array, numbered


class EventSource(NamedTuple):
    """Where some events come from."""

    label: str = ""  # what messages call it
    file: str = ""  # the name that all contents of one file share; "" for a topic or a pipe
    content: int = 0  # of two contents of a file that hold the same order, the higher counts
    part: int = 0  # sets apart events that may have to be retracted, such as a half-written row


class SourceTable:
    """Numbers the sources that are files. Every other source has the number 0."""

    def __init__(self) -> None:
        self.has_replacements = False  # whether any file has a later content
        self._numbers = {EventSource(): 0}
        self._columns: tuple[Array, Array] | None = None

    def __len__(self) -> int:
        return len(self._numbers)

    def number_of(self, source: EventSource) -> int:
        """The source's number. A new file source gets the next one."""
        if not source.file:
            return 0
        if source not in self._numbers:
            self._numbers[source] = len(self._numbers)
            self.has_replacements |= source.content > 0
            self._columns = None
        return self._numbers[source]

    def files_and_contents(self, numbers: Array) -> tuple[Array, Array]:
        """For each of these source numbers, a number for its file, and its content."""
        if self._columns is None:
            files = numbered((source.file for source in self._numbers), {})
            self._columns = (files, np.array([source.content for source in self._numbers]))
        files, contents = self._columns
        return files[numbers], contents[numbers]

    def keep(self, used: Array) -> Array:
        """Forget all sources but those with these numbers, and return each one's new number."""
        sources = list(self._numbers)
        self.has_replacements = False
        self._numbers = {EventSource(): 0}
        self._columns = None
        new_numbers = np.zeros(len(sources), np.int32)
        new_numbers[used] = [self.number_of(sources[number]) for number in used.tolist()]
        return new_numbers
