"""Noticing a misspelt field flag: one record may lack a field, but when all of them do, the path is wrong.

A file is judged by its first batches. On a topic or a pipe the first batch may be a single record, so the reader
holds its batches back until some record has had each field, or enough have lacked one.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress
from time import monotonic
from typing import NamedTuple

import numpy as np

from streamfim.config.fields import NONE, Fields
from streamfim.core.errors import InputError
from streamfim.core.events import NO_TIME, Batch, Events
from streamfim.core.text import one_or_many
from streamfim.core.versions import NO_VERSION

log = logging.getLogger(__name__)

_CONCLUSIVE_PURCHASES = 1_000
_TELLING_PURCHASES = 20  # these are conclusive too, once the first has waited for `_PATIENCE_S`
_PATIENCE_S = 3.0
_IF_BACKFILL = "; if they are a backfill, give --unversioned-start"


class NamedField(NamedTuple):
    """A field that the user has named with a flag. One that only a preset names may well be absent."""

    flag: str
    paths: list[str]
    is_in: Callable[[Events], bool]
    advice: str = ""

    @property
    def key(self) -> str:
        """The flag with its value, as a cursor remembers it."""
        return " ".join([self.flag, *self.paths])

    @property
    def complaint(self) -> str:
        """What to say if the first records lack the field."""
        return f"{self.flag}: none of the first records has {self.paths[0]!r}{self.advice}"


def named_fields(fields: Fields) -> list[NamedField]:
    """List the fields that flags name, and that some of the first records must have."""
    candidates = [
        NamedField("--id-field", list(fields.id_field), _has_ids),
        NamedField("--time-field", list(fields.time_field), _has_own_times),
        NamedField("--segment-field", one_or_many(fields.segment_field or ()), _has_segments),
        NamedField("--customer-field", one_or_many(fields.customer_field or ()), _has_customers),
    ]
    if not fields.unversioned_start:
        candidates += [
            NamedField("--version-field", one_or_many(fields.version_field or ()), _has_versions, _IF_BACKFILL),
            NamedField("--line-field", one_or_many(fields.line_field or ()), _has_lines, _IF_BACKFILL),
        ]
    return [field for field in candidates if field.paths and NONE not in field.paths]


def absent_fields(named: Iterable[NamedField], batches: Sequence[Batch]) -> list[NamedField]:
    """List the fields that no event has. Cancels and deletes need few fields, so they alone show none absent."""
    if not any(map(_purchases, batches)):
        return []
    return [field for field in named if not any(field.is_in(batch.events) for batch in batches)]


class FieldCheck:
    """Follows which of the field flags the records of one topic or pipe have been seen to fit.

    `found` lists those by their keys.
    """

    def __init__(self, fields: Fields, label: str) -> None:
        self.found: list[str] = []
        self._label = label
        self._unseen = {field.key: field for field in named_fields(fields)}
        self._waiting_since: float | None = None
        self._warned: set[str] = set()

    @property
    def is_done(self) -> bool:
        """Whether every flag has been found to fit."""
        return not self._unseen

    def learn(self, found: Iterable[str]) -> None:
        """Take it that these flags fit, as an earlier or another worker has found."""
        for key in found:
            if self._unseen.pop(key, None):
                self.found.append(key)

    def admits(self, held: Sequence[Batch], is_at_end: bool) -> bool:
        """Tell whether the batches that are being held may be stored. If not, ask again with those that follow.

        Raises InputError once they show that a flag names a field which the source does not have.
        """
        purchases = sum(map(_purchases, held))
        if self.is_done or not purchases:
            return True
        absent = absent_fields(self._unseen.values(), held)
        self.learn([key for key, field in self._unseen.items() if field not in absent])
        if absent:
            self._wait_for(absent[0], purchases, is_at_end)
        return not absent

    def _wait_for(self, field: NamedField, purchases: int, is_at_end: bool) -> None:
        """Raise InputError if there is no point in waiting any longer."""
        self._waiting_since = self._waiting_since or monotonic()
        has_waited = monotonic() - self._waiting_since >= _PATIENCE_S
        if is_at_end or purchases >= (_TELLING_PURCHASES if has_waited else _CONCLUSIVE_PURCHASES):
            raise InputError(f"{self._label}: {field.complaint}")
        if has_waited and field.key not in self._warned:
            self._warned.add(field.key)
            log.warning("%s: %s. They wait until one has the field.", self._label, field.complaint)

    def admitted(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Yield the batches of a whole source, each once it has been admitted. Raises as `admits` does."""
        held: list[Batch] = []
        for batch in batches:
            held.append(batch)
            if self.admits(held, is_at_end=False):
                yield from held
                held = []
        self.admits(held, is_at_end=True)


def _purchases(batch: Batch) -> int:
    events = batch.events
    return int(np.count_nonzero((events.rows.lengths > 0) & ~events.cancels))


def _has_ids(events: Events) -> bool:
    """A plain cancel has its id whatever the flags say, so it shows nothing."""
    return any(compress(events.ids, ~events.cancels))


def _has_own_times(events: Events) -> bool:
    is_dated = (events.times != NO_TIME) & ~events.cancels
    if events.undated is not None:
        is_dated &= ~events.undated
    return bool(is_dated.any())


def _has_segments(events: Events) -> bool:
    return any(events.segments)


def _has_customers(events: Events) -> bool:
    return any(events.customers or ())


def _has_versions(events: Events) -> bool:
    return events.versions is not None and bool((events.versions != NO_VERSION).any())


def _has_lines(events: Events) -> bool:
    return any(events.lines or ())
