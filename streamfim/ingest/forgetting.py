"""Forgetting customers and orders: taking their events out of the store, and keeping them out.

They are first put on the stream's record, and then every partition's cursor gets a new revision. A commit that was
prepared without the new record thus fails, and its writer reads the record again. It is safe to run twice.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from streamfim.chunks import ChunkGoneError, read_chunks
from streamfim.core.errors import InputError, NoSnapshotError
from streamfim.core.rows import Array
from streamfim.core.text import NO_CUSTOMER_WORDS, NO_VALUE_WORDS
from streamfim.formats.encoded_events import hash_customers, hash_ids
from streamfim.ingest import take_back
from streamfim.ingest.customers import CustomerRecord, orders_of
from streamfim.store.partition import Partition, partitions_of
from streamfim.store.stream import Stream


def forget(stream: Stream, customers: Sequence[str], ids: Sequence[str]) -> int:
    """Forget these customers and orders, and return how many stored events that has removed.

    Raises InputError for a name that stands for nobody, and NoSnapshotError if there is no such stream.
    """
    for name in (*NO_CUSTOMER_WORDS.intersection(customers), *(NO_VALUE_WORDS | {""}).intersection(ids)):
        raise InputError(f"{name!r} is never stored, since it stands for no one customer or order")
    if stream.manifest() is None:
        raise NoSnapshotError(f"there is no stream {stream.name!r} in {stream.store.address}")
    record = CustomerRecord(stream)
    stored_customers = record.keyed(hash_customers(list(customers)))
    record.forget("customer", stored_customers.tolist())
    record.forget("id", hash_ids(list(ids))[:, 0].tolist())

    manifest = stream.open()  # only now, so that a later partition's writer has the record
    partitions = partitions_of(stream, manifest.generation, manifest.partitions)
    if customers:
        record.forget("order", {order for partition in partitions for order in _orders(partition, stored_customers)})
    return sum(take_back.erase(partition, record.is_forgotten) for partition in partitions)


def _orders(partition: Partition, customers: Array) -> list[int]:
    """The customers' orders, each with its segment and without, since an amendment need not name that."""
    while True:
        with suppress(ChunkGoneError):
            orders: list[int] = []
            for _, events in read_chunks(partition, [name for name in partition.state().chunks if name.events]):
                theirs = events.where(np.isin(events.metadata.customers, customers))
                orders += [*orders_of(theirs).tolist(), *theirs.metadata.ids[:, 0].tolist()]
            return list(filter(None, orders))
