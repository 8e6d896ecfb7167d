"""Where state and snapshots live: Redis or SQLite."""
