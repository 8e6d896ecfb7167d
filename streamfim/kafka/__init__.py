"""Talking to Kafka: addresses, clients with safe settings, and their errors."""
