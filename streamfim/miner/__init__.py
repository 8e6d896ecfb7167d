"""Keeping the published snapshots equal to what the store holds."""
