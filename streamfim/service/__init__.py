"""The running worker: ingester, miner, life cycle and metrics."""
