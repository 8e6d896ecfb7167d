"""Kernels that all algorithms share. No I/O."""
