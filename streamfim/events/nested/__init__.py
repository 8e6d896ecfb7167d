"""Parquet files and frames with nested columns: listing their leaves, and choosing how they are read."""
