"""Turning the writes of snapshots into scripts, each of which keeps Redis from its other clients only briefly."""

import secrets
from collections.abc import Iterator, Mapping, Sized
from itertools import chain
from typing import NamedTuple, TypeVar

import msgspec

from streamfim.formats.item_counts import Scores
from streamfim.store.keys import StagingKeys
from streamfim.store.protocol import Lease, SnapshotWrite
from streamfim.store.redis import scripts

_Value = TypeVar("_Value", bound=Sized)
# How much one script is given. Each of these takes Redis a millisecond or two.
_SCORES_AT_ONCE = 1_000
_FIELDS_AT_ONCE = 500
_BYTES_AT_ONCE = 2**20
_OBJECTS_AT_ONCE = 500


class Script(NamedTuple):
    """One call of a script."""

    text: str
    keys: list[str]
    arguments: list[object]


class Attempt:
    """The scripts of one attempt to publish some snapshots. Those take turns in the same temporary keys."""

    def __init__(self, staging: str, lease: Lease) -> None:
        self._id = secrets.token_hex(8)  # keeps the late commands of an earlier attempt out of the keys
        self._keys = StagingKeys.under(staging)
        self._lease = lease

    def begin(self) -> Script:
        """Reserve the temporary keys, if the lease is held."""
        return Script(scripts.BEGIN_STAGING, [self._lease.key, *self._keys], [self._lease.token, self._id])

    def stage(self, write: SnapshotWrite) -> Iterator[Script]:
        """Write one snapshot to the temporary keys."""
        keys = [self._keys.attempt, self._keys.fields]
        packed = write.packed_fields
        fields = dict(write.fields)
        arrays = dict(packed.arrays)
        for field, objects in packed.arrays.items():
            if len(objects) > _OBJECTS_AT_ONCE:  # too many to unpack in one script
                fields[field] = packed.json(field)
                del arrays[field]
        for batch in _batches(fields, _BYTES_AT_ONCE):
            yield Script(scripts.STAGE_FIELDS, keys, [self._id, *chain.from_iterable(batch.items())])
        for some_arrays in _batches(arrays, _OBJECTS_AT_ONCE):
            lengths = list(map(len, some_arrays.values()))
            layout = msgspec.msgpack.encode([list(map(bytes.decode, packed.prefixes)), list(some_arrays), lengths])
            values = b"".join(chain.from_iterable(some_arrays.values()))
            yield Script(scripts.STAGE_PACKED_FIELDS, keys, [self._id, layout, values])
        if write.base is None:  # a few changed scores go with the swap instead
            yield from self._stage_scores(write.scores)

    def _stage_scores(self, scores: Scores) -> Iterator[Script]:
        keys = [self._keys.attempt, self._keys.scores]
        for start in range(0, len(scores.members), _SCORES_AT_ONCE):
            batch = [column[start : start + _SCORES_AT_ONCE] for column in scores]
            yield Script(scripts.STAGE_SCORES, keys, [self._id, msgspec.msgpack.encode(batch)])

    def swap(self, write: SnapshotWrite) -> Script:
        """Move the staged snapshot into place."""
        keys = [self._lease.key, write.directory, *self._keys, write.key, write.scores_key]
        field_count = len(write.fields) + len(write.packed_fields.arrays)
        score_count = 0 if write.base else len(write.scores.members)
        arguments: list[object] = [self._lease.token, self._id, field_count, score_count, write.entry or b""]
        if write.base:
            arguments += [write.base.entry, write.base.size, msgspec.msgpack.encode(write.scores)]
        return Script(scripts.PUBLISH, keys, arguments)

    def end(self) -> Script:
        """Delete the temporary keys, unless a later attempt has reserved them."""
        return Script(scripts.DISCARD_STAGED, list(self._keys), [self._id])


def _batches(fields: Mapping[str, _Value], enough: int) -> Iterator[dict[str, _Value]]:
    """Split fields into batches, each of which ends once the lengths of its values add up to `enough`."""
    batch = {}
    size = 0
    for field, value in fields.items():
        batch[field] = value
        size += len(value)
        if size >= enough or len(batch) == _FIELDS_AT_ONCE:
            yield batch
            batch = {}
            size = 0
    if batch:
        yield batch
