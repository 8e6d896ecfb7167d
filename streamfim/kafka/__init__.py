"""Talking to Kafka: a topic's address, clients with safe options, their errors, and rebalances."""
