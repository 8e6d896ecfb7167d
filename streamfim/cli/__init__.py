"""The command line. `main.py` is the entry point, and `group.py` lists the commands of `commands/` and `demo/`.

Slow libraries (Numba, rich, the Kafka and Redis clients) are imported inside the functions that need them, so that
`--help` and the commands that only read a store start quickly.
"""
