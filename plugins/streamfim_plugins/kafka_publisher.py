"""Sends whole snapshots to a Kafka topic: their pages, and then an end marker."""

from collections.abc import Mapping

import msgspec

from streamfim.formats.snapshot import Snapshot
from streamfim.plugins import Publisher, hookimpl

_PAGE_BYTES = 900_000  # a broker takes a megabyte unless told otherwise


@hookimpl
def streamfim_publishers() -> list[Publisher]:
    return [Publisher("kafka", "Whole snapshots to a topic, in pages with an end marker.", KafkaDestination)]


class KafkaDestination:
    def __init__(self, address: str, options: Mapping[str, str]) -> None:
        from streamfim.kafka.topic import KafkaWriter, Topic  # only a worker that publishes loads the client

        self._writer = KafkaWriter(Topic.parse(address, options))

    def publish(self, snapshot: Snapshot) -> None:
        meta = snapshot.meta
        encode = msgspec.json.encode
        key = encode([meta["stream"], meta["window"], meta["segment"]])  # one partition, so in order
        pages = 0
        for kind, _, rows in snapshot.pages():
            for part in _small_enough(rows):
                page = {"type": kind, "snapshot": meta["id"], "page": pages, "rows": msgspec.Raw(part)}
                self._writer.send(key, encode(page))
                pages += 1
        self._writer.flush()  # the marker promises that every page is there
        self._writer.send(key, encode({"type": "end", "snapshot": meta["id"], "pages": pages, "meta": meta}))
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()


def _small_enough(page: bytes) -> list[bytes]:
    if len(page) <= _PAGE_BYTES or len(rows := msgspec.json.decode(page, type=list[msgspec.Raw])) == 1:
        return [page]
    halves = rows[: len(rows) // 2], rows[len(rows) // 2 :]
    return [part for half in halves for part in _small_enough(msgspec.json.encode(half))]
