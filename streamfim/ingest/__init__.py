"""Reading Kafka, files and pipes into the store, exactly once.

Each kind of source has an ingester, which reads and decodes batches and hands them to a `Writer`. The writer stores
a batch's events together with the position after them, so whoever starts from the stored position misses nothing
and repeats nothing.
"""
