"""Reading a Kafka topic into the store, as one member of a consumer group.

The group only spreads the partitions over the workers. Where a partition is read from is always the cursor in the
store, and the offsets committed to Kafka are a copy for tools that show lag. So after a rebalance, a refused
commit or any failure, the remedy is the same: drop what was polled, and seek to the stored position.

This package reaches Kafka only through `streamfim.kafka.consumer.TopicConsumer`.
"""
