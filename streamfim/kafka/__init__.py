"""Talking to Kafka: a topic's address, a consumer and a writer with safe options, and their errors."""
