"""Reading Kafka, files and pipes into the store, exactly once."""
