"""The default Kafka client: kafka-python, with the repairs that its version 3.0 needs."""
