"""Sends whole snapshots to a Kafka topic: their pages, and then an end marker."""

from collections.abc import Mapping

import msgspec

from streamfim.plugins import Publisher, Snapshot, hookimpl

_PAGE_BYTES = 900_000  # a broker takes a megabyte unless told otherwise


class KafkaDestination:
    """An open connection to the topic of one `--publish kafka://…` address."""

    def __init__(self, address: str, options: Mapping[str, str]) -> None:
        from streamfim.plugins import KafkaWriter, Topic  # only a worker that publishes loads the client

        self._writer = KafkaWriter(Topic.parse(address, options))

    def publish(self, snapshot: Snapshot) -> None:
        """Send a snapshot's pages and then its end marker. Blocks until all are delivered, and raises otherwise."""
        meta = snapshot.meta
        encode = msgspec.json.encode
        key = encode([meta["stream"], meta["window"], meta["segment"]])  # one partition, so in order
        page_count = 0
        for kind, _, rows in snapshot.pages():
            for part in _split_to_fit(rows):
                page = {"type": kind, "snapshot": meta["id"], "page": page_count, "rows": msgspec.Raw(part)}
                self._writer.send(key, encode(page))
                page_count += 1
        self._writer.flush()  # the marker promises that every page is there
        end_marker = {"type": "end", "snapshot": meta["id"], "pages": page_count, "meta": meta}
        self._writer.send(key, encode(end_marker))
        self._writer.flush()

    def close(self) -> None:
        """Close the connection."""
        self._writer.close()


def _split_to_fit(page: bytes) -> list[bytes]:
    """Halve a JSON array until each part fits in a Kafka message or is a single row."""
    if len(page) <= _PAGE_BYTES:
        return [page]
    rows = msgspec.json.decode(page, type=list[msgspec.Raw])
    if len(rows) == 1:
        return [page]
    middle = len(rows) // 2
    first_half = msgspec.json.encode(rows[:middle])
    second_half = msgspec.json.encode(rows[middle:])
    return _split_to_fit(first_half) + _split_to_fit(second_half)


@hookimpl
def streamfim_publishers() -> list[Publisher]:
    """Offer the publisher for `kafka://` addresses."""
    return [Publisher("kafka", "Whole snapshots to a topic, in pages with an end marker.", KafkaDestination)]
