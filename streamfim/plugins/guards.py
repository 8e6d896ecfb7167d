"""Calling a third party's code, so that a failure names the plugin and costs as little as it can."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from streamfim.config.fields import Fields
from streamfim.core.errors import InputError, PluginError
from streamfim.core.events import Batch, DroppedRecord, Records
from streamfim.plugins.batch_check import MalformedBatchError, checked_batch
from streamfim.plugins.kinds import Decoder


@contextmanager
def naming_failures(plugin: str) -> Iterator[None]:
    """Turn an exception in the block into a PluginError that starts with `plugin`. An InputError passes as it is."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise PluginError(f"{plugin} failed: {type(error).__name__}: {error}") from error


def guard_decoder(decoder: Decoder) -> Decoder:
    """Return a decoder that rejects the records on which this one raises, so that they do not stop the stream."""
    return replace(decoder, build=partial(_GuardedDecode, decoder))


class _GuardedDecode:
    """Decodes one source's records. If that raises, it tries them one by one and leaves out those at fault."""

    def __init__(self, decoder: Decoder, fields: Fields) -> None:
        self._label = f"the decoder {decoder.name}"
        with naming_failures(self._label):
            self._decode = decoder.build(fields)

    def __call__(self, records: Records) -> Batch:
        with suppress(Exception):
            return self._decode_checked(records)
        return self._decode_without_faults(records)

    def _decode_without_faults(self, records: Records) -> Batch:
        """Reject each record that fails alone, and decode the rest. Raises PluginError if they fail together."""
        rejected = []
        good_positions = []
        for position, offset in enumerate(records.offsets.tolist()):
            try:
                self._decode_checked(_select(records, [position]))
            except MalformedBatchError as error:
                rejected.append(DroppedRecord(offset, f"{self._label} returned a malformed batch: {error}"))
            except Exception as error:
                # Only the error's type is kept, since its text may quote the record.
                rejected.append(DroppedRecord(offset, f"{self._label} raised {type(error).__name__}"))
            else:
                good_positions.append(position)
        if not good_positions:
            return replace(Batch.empty(records.end), rejected=rejected)
        with naming_failures(self._label):
            batch = self._decode_checked(_select(records, good_positions))
        return replace(batch, rejected=sorted(batch.rejected + rejected))

    def _decode_checked(self, records: Records) -> Batch:
        return checked_batch(self._decode(records), records)


def _select(records: Records, positions: list[int]) -> Records:
    payloads = [records.payloads[position] for position in positions]
    return Records(payloads, records.offsets[positions], records.times[positions], records.end)
