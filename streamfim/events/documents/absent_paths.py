"""Telling a path that a record does not have, as with a misspelt flag, from one that leads to null or to no line.

A document holds None for both, which keeps its columns quick to read. So the few in doubt are parsed once more.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from msgspec import UNSET

from streamfim.core.rows import Array
from streamfim.events.documents.parser import DocumentParser
from streamfim.events.documents.paths import FieldPath, TypedPath, alternatives, attribute_name, document_type


class AbsentPathFinder:
    """Finds the documents in which a key of one path is absent, from the record or from every one of its lines."""

    def __init__(self, path: FieldPath, parser_for: Callable[[type], DocumentParser]) -> None:
        self._alternatives = alternatives(path)
        self._parser = parser_for(document_type([TypedPath(path, Any)], absent=UNSET))

    def find(self, payloads: Sequence[bytes | None], owners: Array | slice, in_doubt: Array) -> Array:
        """Return a mask of the documents in doubt that lack the path. `owners` is as `Parsed.records`."""
        record_of_document = np.arange(len(payloads))[owners]
        positions = np.unique(record_of_document[in_doubt])
        parsed = self._parser.parse([payloads[position] for position in positions.tolist()], positions)
        lacks_path = np.zeros_like(in_doubt)
        lacks_path[np.isin(record_of_document, positions)] = list(map(self._lacks_path, parsed.documents))
        lacks_path &= in_doubt
        return lacks_path

    def _lacks_path(self, document: Any) -> bool:
        ends = [end for path in self._alternatives for end in _ends(document, path)]
        return bool(ends) and all(end is UNSET for end in ends)


def _ends(value: Any, path: FieldPath) -> Iterator[Any]:
    """Yield what each branch of a plain path ends in: a value, None, or UNSET. An empty list has no branch."""
    if not path or value is None or value is UNSET:
        yield value
        return
    step = path[0]
    rest = path[1:]
    if isinstance(step, str):
        yield from _ends(getattr(value, attribute_name(step)), rest)
        return
    for element in value[step : step + 1] if isinstance(step, int) else value:
        if element is not None:
            yield from _ends(element, rest)
