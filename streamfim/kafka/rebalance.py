"""Noticing when the consumer group moves partitions between its workers."""

from collections.abc import Iterable

from kafka import ConsumerRebalanceListener, KafkaConsumer, TopicPartition


class RebalanceListener(ConsumerRebalanceListener):  # type: ignore[misc]
    """Counts a consumer's rebalances, and pauses each partition that it is given.

    The callbacks run on kafka-python's own thread, where nothing may block or fail, so they cannot ask the store
    where to start. The thread that polls sees `version` change, and then seeks and resumes the partitions itself.
    """

    def __init__(self, consumer: KafkaConsumer) -> None:
        self.version = 0  # of the assignment; it rises whenever partitions are revoked or assigned
        self.is_stable = False  # no rebalance is under way
        self._consumer = consumer

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        """Note that a rebalance has begun."""
        self.is_stable = False
        self.version += 1
        # kafka-python 3.0 forgets a rebalance for added partitions if the poll that began it times out. The consumer
        # then sends no heartbeat and never joins again. This flag stays set until a join has been finished.
        self._consumer._coordinator.request_rejoin()

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        """Note that a rebalance has ended, and hold the partitions back."""
        self.version += 1
        for partition in assigned:
            self._consumer.pause(partition)
            self._consumer.seek(partition, 0)  # any position will do, but the client raises if there is none
        self.is_stable = True
