"""Talking to Kafka: a topic's address, a consumer and a writer with safe options, and their errors.

`protocol` is all that streamfim asks of a Kafka client, and `kafka_python` and `confluent` provide it. The other
modules are written once, for both.
"""
