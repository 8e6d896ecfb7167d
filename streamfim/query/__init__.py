"""Reading what the miner published. Nothing here needs Numba or plugins."""
