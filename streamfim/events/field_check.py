"""Refusing a misspelt field flag on a source whose records come a few at a time: a topic or a pipe.

A file is judged by its first batch. Here the first batch may be one record, which may lack a field by chance. So
the reader holds its batches back until some record has had each field, or enough have lacked one.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from time import monotonic

import numpy as np

from streamfim.config.fields import NONE, Fields
from streamfim.config.options import options_of
from streamfim.core.errors import InputError
from streamfim.core.events import Batch
from streamfim.core.text import one_or_many

log = logging.getLogger(__name__)

_CHECKED_SETTINGS = ("id_field", "time_field", "segment_field", "version_field", "line_field")
_CONCLUSIVE_PURCHASES = 1_000
_TELLING_PURCHASES = 20  # these are conclusive too, once the first has waited for `_PATIENCE_S`
_PATIENCE_S = 3.0


class FieldCheck:
    """Follows which of the field flags one source's records have been seen to fit.

    `found` lists those, each as the flag with its value.
    """

    def __init__(self, fields: Fields, label: str) -> None:
        self.found: list[str] = []
        self._label = label
        self._unseen: dict[str, Fields] = {}  # each holds just the one flag
        self._waiting_since: float | None = None
        self._has_warned = False
        for option in options_of(Fields):
            value = getattr(fields, option.name)
            if option.name in _CHECKED_SETTINGS and value and NONE not in one_or_many(value):
                self._unseen[" ".join([option.flag, *one_or_many(value)])] = Fields(**{option.name: value})

    @property
    def is_done(self) -> bool:
        """Whether every flag has been found to fit."""
        return not self._unseen

    def learn(self, found: Iterable[str]) -> None:
        """Take it that these flags fit, as an earlier or another worker has found."""
        for flag in found:
            if self._unseen.pop(flag, None):
                self.found.append(flag)

    def admits(self, held: Sequence[Batch], is_at_end: bool) -> bool:
        """Tell whether the batches that are being held may be stored. If not, ask again with those that follow.

        Raises InputError once they show that a flag names a field which the source does not have.
        """
        if self.is_done:
            return True
        with_purchases = [batch for batch in held if _purchases(batch)]
        if not with_purchases:
            return True
        refusals = {flag: _refusal(with_purchases, fields) for flag, fields in self._unseen.items()}
        self.learn(flag for flag, refusal in refusals.items() if refusal is None)
        refusal = next(filter(None, refusals.values()), None)
        if refusal is None:
            return True

        purchases = sum(map(_purchases, with_purchases))
        self._waiting_since = self._waiting_since or monotonic()
        has_waited = monotonic() - self._waiting_since >= _PATIENCE_S
        if is_at_end or purchases >= (_TELLING_PURCHASES if has_waited else _CONCLUSIVE_PURCHASES):
            raise InputError(f"{self._label}: {refusal}")
        if has_waited and not self._has_warned:
            self._has_warned = True
            log.warning("%s: %s. They wait until one has.", self._label, refusal)
        return False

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


def _refusal(batches: list[Batch], fields: Fields) -> str | None:
    """Return the reason for which a file would be refused, if it would be with each of these as its first batch."""
    from streamfim.events.files.records import refuse_misspelt_fields  # slow to import

    reason = None
    for batch in batches:
        try:
            refuse_misspelt_fields(batch, fields)
            return None
        except InputError as error:
            reason = str(error)
    return reason
