"""The Kafka client of `--kafka-client confluent`: librdkafka, through confluent-kafka."""
