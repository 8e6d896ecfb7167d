"""Measuring how many records of each partition are unread."""

from collections.abc import Iterable

from streamfim.ingest.writer import Writer
from streamfim.kafka.consumer import TopicConsumer
from streamfim.runtime.context import Context


class LagMeter:
    """Knows where the assigned partitions end, and keeps the gauge of their lag."""

    def __init__(self, consumer: TopicConsumer, context: Context) -> None:
        self.end_offsets: dict[int, int] = {}  # as the leaders gave them at the last check
        self._has_answers = True
        self._consumer = consumer
        self._context = context

    def ask_leaders(self, numbers: Iterable[int]) -> bool:
        """Bring `end_offsets` up to date, and tell whether every leader answered."""
        end_offsets = self._consumer.end_offsets_if_prompt(numbers)
        self._has_answers = end_offsets is not None
        if end_offsets is None:
            return False
        self.end_offsets = end_offsets
        return True

    def measure(self, number: int, writer: Writer, position: int) -> int:
        """Return the number of records after `position`, and set the gauge. If it is unknown, the stored lag stands."""
        # The high watermark is the newer of the two while fetches succeed, and stands still once they fail.
        ends = [end for end in (self.end_offsets.get(number), self._consumer.high_watermark(number)) if end is not None]
        lag = max(0, max(ends) - position) if ends else writer.cursor.lag
        if self._has_answers:
            self._context.metrics("consumer_lag", writer.partition.origin.label).set(lag)
        else:  # no figure is better than a 0 that nobody has measured
            self._context.metrics.drop("consumer_lag", writer.partition.origin.label)
        return lag

    def forget(self, writers: Iterable[Writer]) -> None:
        """Stop reporting the lag of partitions that have been given up."""
        for writer in writers:
            self._context.metrics.drop("consumer_lag", writer.partition.origin.label)
        self.end_offsets = {}
