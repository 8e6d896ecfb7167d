"""Calling a third party's decoder, so that a bad record costs only itself and an outage costs no record."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import NamedTuple, NoReturn

import numpy as np

from streamfim.core.events import Batch, Decode, DroppedRecord, Records
from streamfim.core.outages import Blame, DecoderUnavailableError, blame, describe_outage
from streamfim.plugins.batch_check import MalformedBatchError, checked_batch
from streamfim.plugins.guards import naming_failures
from streamfim.plugins.kinds import Decoder

_PATIENCE_S = 300  # after which a few records are taken to be the cause of what looked like an outage
_FEW = 3
_MOST_WAITS = 1_000


def guard_decoder(decoder: Decoder) -> Decoder:
    """Return a decoder that rejects the records on which this one raises, or raises DecoderUnavailableError."""
    guarding = partial(_GuardedDecode, decoder.name, _Waits())
    build = decoder.build
    build_for_schema = decoder.build_for_schema
    return replace(
        decoder,
        build=partial(guarding, build) if build else None,
        build_for_schema=partial(guarding, build_for_schema) if build_for_schema else None,
    )


class _Waits:
    """Since when each batch has been failing. A batch that is read again may have grown, but begins the same."""

    def __init__(self) -> None:
        self._started: dict[int, float] = {}

    def is_overdue(self, records: Records) -> bool:
        if len(self._started) >= _MOST_WAITS:
            self._started.clear()
        now = monotonic()
        return now - self._started.setdefault(self._key(records), now) >= _PATIENCE_S

    def end(self, records: Records) -> None:
        if self._started:
            self._started.pop(self._key(records), None)

    def _key(self, records: Records) -> int:
        return hash((*records.offsets[:1].tolist(), *records.payloads[:1]))


class _Failure(NamedTuple):
    """A record on which the decoder raises when it is given alone."""

    position: int
    error: Exception


class _GuardedDecode:
    """Decodes one source's records. If that raises, it finds the records at fault and leaves them out."""

    def __init__(self, name: str, waits: _Waits, build: Callable[..., Decode], *arguments: object) -> None:
        self._label = f"the decoder {name}"
        self._build = partial(build, *arguments)
        self._waits = waits
        self._decode: Decode | None = None
        self._good_record: Records | None = None  # one that has given an event
        with suppress(DecoderUnavailableError):  # the first call tries again
            self._built()

    def __call__(self, records: Records) -> Batch:
        self._built()
        outcome = self._attempt(records)
        batch = outcome if isinstance(outcome, Batch) else self._decode_without_faults(records, outcome)
        self._waits.end(records)
        if len(batch.events):
            position = int(np.searchsorted(records.offsets, batch.events.offsets[-1]))
            self._good_record = _select(records, [position])
        return batch

    def _built(self) -> Decode:
        if self._decode is None:
            try:
                self._decode = self._build()
            except Exception as error:
                self._give_up(error)
        return self._decode

    def _decode_without_faults(self, records: Records, first_error: Exception) -> Batch:
        """Reject each record that fails alone, and decode the rest. Raises PluginError if they fail together."""
        is_overdue = self._waits.is_overdue(records)
        failures = []
        network_failures = 0
        for failure in self._failures(records, range(len(records.offsets)), first_error, is_overdue):
            failures.append(failure)
            network_failures += blame(failure.error) is Blame.NETWORK
            if network_failures > _FEW:
                self._waits.end(records)
                raise self._outage(failure.error)

        failed = {failure.position for failure in failures}
        good_positions = [position for position in range(len(records.offsets)) if position not in failed]
        batch = self._attempt(_select(records, good_positions)) if good_positions else Batch.empty(records.end)
        if isinstance(batch, Exception):
            if blame(batch) is Blame.SYSTEM:
                raise self._outage(batch)
            self._give_up(batch)
        self._rule_out_outage([failure.error for failure in failures], batch, is_overdue)
        rejected = [DroppedRecord(int(records.offsets[position]), self._reason(error)) for position, error in failures]
        return replace(batch, rejected=sorted(batch.rejected + rejected))

    def _failures(self, records: Records, failing: range, error: Exception, is_overdue: bool) -> Iterator[_Failure]:
        """Find the records that fail alone among some that fail together, by halving. An outage ends the search."""
        if blame(error) is Blame.OUTAGE or (blame(error) is Blame.NETWORK and not is_overdue):
            raise self._outage(error)
        if len(failing) <= 1:
            yield from (_Failure(position, error) for position in failing)
            return
        middle = len(failing) // 2
        for half in (failing[:middle], failing[middle:]):
            outcome = self._attempt(_select(records, list(half)))
            if isinstance(outcome, Exception):
                yield from self._failures(records, half, outcome, is_overdue)

    def _rule_out_outage(self, errors: list[Exception], neighbours: Batch, is_overdue: bool) -> None:
        """Raise DecoderUnavailableError if an error may be an outage, and nothing shows that the decoder works."""
        suspects = [error for error in errors if blame(error) is not Blame.RECORD]
        if not suspects or len(neighbours.events):
            return
        if any(blame(error) is Blame.NETWORK for error in suspects):
            if not neighbours.skipped:
                raise self._outage(suspects[0])
            return
        still_works = self._good_record is not None and isinstance(self._attempt(self._good_record), Batch)
        if not still_works and not (is_overdue and len(suspects) <= _FEW):
            raise self._outage(suspects[0])

    def _attempt(self, records: Records) -> Batch | Exception:
        """The error is returned, so that the next attempt's does not have it for a cause."""
        try:
            return checked_batch(self._built()(records), records)
        except Exception as error:
            return error

    def _give_up(self, error: Exception) -> NoReturn:
        """Raise for an error that is no single record's."""
        if blame(error) in (Blame.OUTAGE, Blame.NETWORK):
            raise self._outage(error) from None
        with naming_failures(self._label):
            raise error

    def _outage(self, error: Exception) -> DecoderUnavailableError:
        return DecoderUnavailableError(f"{self._label} is unavailable: {describe_outage(error)}")

    def _reason(self, error: Exception) -> str:
        if isinstance(error, MalformedBatchError):
            return f"{self._label} returned a malformed batch: {error}"
        return f"{self._label} raised {type(error).__name__}"  # its text may quote the record


def _select(records: Records, positions: list[int]) -> Records:
    return records.take(np.array(positions, np.int64))
