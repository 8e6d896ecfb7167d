"""A stream's record of its customers: the key with which they are hashed, and who and what has been forgotten."""

import secrets
from collections.abc import Iterable
from dataclasses import replace
from hashlib import blake2b
from typing import Literal

import numpy as np
import xxhash

from streamfim.core.events import Batch, DroppedRecord
from streamfim.core.rows import Array
from streamfim.events.rejections import FORGOTTEN
from streamfim.formats.encoded_events import EncodedEvents
from streamfim.store.keys import CUSTOMER_KEY_FIELD
from streamfim.store.protocol import CompareAndSet
from streamfim.store.stream import Stream

# An "order" is one of a forgotten customer, whose other events need not name the customer.
Forgotten = Literal["customer", "id", "order"]
_KEY_BYTES = 32
_HASH_BYTES = 8


class CustomerRecord:
    """The record as it was when this was made. Any method may raise UnavailableError."""

    def __init__(self, stream: Stream) -> None:
        self._store = stream.store
        self._record = stream.keys.customers
        fields = self._store.get_all(self._record)
        self._key = fields.pop(CUSTOMER_KEY_FIELD, b"")
        self._forgotten: dict[str, list[int]] = {}
        for field in fields:
            kind, _, digits = field.partition(":")
            self._forgotten.setdefault(kind, []).append(int(digits, 16))

    def keyed(self, customers: Array) -> Array:
        """Turn customers as they are in memory into their stored form. The first of them makes the stream's key."""
        if not customers.any():
            return customers
        distinct, places = np.unique(customers, return_inverse=True)
        keyed_hash = blake2b(key=self._secret(), digest_size=_HASH_BYTES)
        digests = bytearray()
        for customer in distinct.astype("<u8").view(f"V{_HASH_BYTES}").tolist():
            one_hash = keyed_hash.copy()
            one_hash.update(customer)
            digests += one_hash.digest()
        stored: Array = np.where(distinct, np.frombuffer(digests, "<u8"), distinct)[places]
        return stored

    def as_stored(self, events: EncodedEvents) -> EncodedEvents:
        """The events with their customers keyed."""
        return replace(events, metadata=events.metadata._replace(customers=self.keyed(events.metadata.customers)))

    def forget(self, kind: Forgotten, hashes: Iterable[int]) -> None:
        """Add stored customers, the first words of hashed ids, or what `orders_of` gives."""
        hashes = list(hashes)
        if hashes:
            fields = {f"{kind}:{one_hash:016x}": b"" for one_hash in hashes}
            self._store.compare_and_set(self._record, CompareAndSet(put=fields, even_if_full=True))
            self._forgotten.setdefault(kind, []).extend(hashes)

    def is_forgotten(self, stored: EncodedEvents) -> Array:
        """A mask of the stored events that must go."""
        metadata = stored.metadata
        is_of_order = self._is_among("order", orders_of(stored)) & (metadata.customers == 0)
        is_named = self._is_among("customer", metadata.customers) | self._is_among("id", metadata.ids[:, 0])
        goes: Array = is_named | is_of_order
        return goes

    def without_forgotten(self, batch: Batch) -> Batch:
        """The batch with the records of forgotten customers and orders skipped."""
        if not self._forgotten:
            return batch
        goes = self.is_forgotten(self.as_stored(EncodedEvents.of_events(batch.events)))
        skipped = [DroppedRecord(offset, FORGOTTEN) for offset in dict.fromkeys(batch.events.offsets[goes].tolist())]
        return replace(batch, events=batch.events.where(~goes), skipped=sorted(batch.skipped + skipped))

    def _is_among(self, kind: Forgotten, hashes: Array) -> Array:
        is_among: Array = np.isin(hashes, np.array(self._forgotten.get(kind, []), np.uint64)) & (hashes > 0)
        return is_among

    def _secret(self) -> bytes:
        while not self._key:  # of workers that race, all take the first one's
            new = {CUSTOMER_KEY_FIELD: secrets.token_hex(_KEY_BYTES).encode()}
            change = CompareAndSet(expect={CUSTOMER_KEY_FIELD: None}, put=new, even_if_full=True)
            self._store.compare_and_set(self._record, change)
            self._key = self._store.get(self._record, [CUSTOMER_KEY_FIELD])[0] or b""
        return self._key


def orders_of(events: EncodedEvents) -> Array:
    """For each event, a hash of its id and its segment, or zero if it has no id. Without a segment it is the id's."""
    segments = [xxhash.xxh3_64_intdigest(name.encode()) if name else 0 for name in events.segment_names]
    ids = events.metadata.ids[:, 0]
    return np.where(ids, ids ^ np.array(segments, np.uint64)[events.metadata.segments], ids)
