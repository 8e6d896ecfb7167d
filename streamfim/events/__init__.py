"""Where events come from: Kafka, files and data frames."""
