"""The compiled kernels and the statistics that all algorithms share. Nothing here reads or writes data."""
