"""A consumer's positions with their leader epochs, and the repairs that kafka-python 3.0's fetcher needs.

kafka-python checks a position against its epoch, but has no public way to read or set that, so this module reaches
into it.
"""

from collections import defaultdict
from typing import Any

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition
from kafka.consumer.fetcher import Fetcher

from streamfim.kafka.protocol import Position

_NO_EPOCH = -1


def position(consumer: KafkaConsumer, partition: TopicPartition) -> Position:
    """Return at once where the consumer stands after a seek. Raises LogTruncationError if its check has found one."""
    offset = consumer.position(partition, timeout_ms=0)
    epoch = _leader_epoch(consumer, partition)
    return Position(offset, None if epoch == _NO_EPOCH else epoch)


def seek(consumer: KafkaConsumer, partition: TopicPartition, target: Position) -> None:
    """Move the consumer. If the leader has changed since the epoch, the consumer checks the log before it fetches."""
    epoch = _NO_EPOCH if target.leader_epoch is None else target.leader_epoch
    consumer._subscription.seek(partition, OffsetAndMetadata(target.offset, "", epoch))


def check_for_truncation(consumer: KafkaConsumer, partition: TopicPartition) -> None:
    """Have the consumer check its position against the leader's log, whether or not it has seen the leader change."""
    consumer._subscription.request_position_validation(partition)


def has_ruled_out_truncation(consumer: KafkaConsumer) -> bool:
    """Tell whether no check of a position is due or under way, and no loss waits for the next poll to raise it."""
    fetcher = consumer._fetcher
    fetcher.maybe_validate_positions()
    is_due = any(state.awaiting_validation for state in list(consumer._subscription.assignment.values()))
    is_under_way = fetcher._validation_task is not None and not fetcher._validation_task.is_done
    return not is_due and not is_under_way and fetcher._cached_log_truncation is None


def repair_fetcher(consumer: KafkaConsumer) -> None:
    """Have a new consumer unpack its fetches without kafka-python's faults, and note what it withholds."""
    withheld = consumer._withheld_offsets = defaultdict(list)

    class FetchedRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
        def __init__(self, fetch_offset: int, partition: TopicPartition, *arguments: Any, **options: Any) -> None:
            super().__init__(fetch_offset, partition, *arguments, **options)
            # This becomes the position's epoch, which a fetch without records would otherwise erase.
            self.leader_epoch = _leader_epoch(consumer, partition)

        def _is_batch_aborted(self, batch: Any) -> bool:
            is_aborted: bool = super()._is_batch_aborted(batch)
            if is_aborted:
                self._note_withheld(batch)
            return is_aborted

        def _note_withheld(self, batch: Any) -> None:
            withheld[self.topic_partition].append(range(batch.base_offset, batch.next_offset))

        def _contains_abort_marker(self, batch: Any) -> bool:
            if batch.is_control_batch:
                self._note_withheld(batch)
            # Compaction takes the marker out of a control batch, and may keep the empty batch (KAFKA-7467).
            return bool(batch.records_count and super()._contains_abort_marker(batch))

    consumer._fetcher.PartitionRecords = FetchedRecords


def take_withheld(consumer: KafkaConsumer, partition: TopicPartition) -> list[range]:
    """Return the offsets of the transaction markers and aborted records that polls have passed since the last call."""
    withheld: list[range] = consumer._withheld_offsets.pop(partition, [])
    return withheld


def _leader_epoch(consumer: KafkaConsumer, partition: TopicPartition) -> int:
    epoch: int = consumer._subscription.assignment[partition].position.leader_epoch
    return epoch
