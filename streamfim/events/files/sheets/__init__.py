"""Measures the sheets of a workbook before they are loaded.

A loaded sheet takes memory for every cell up to its last row and column, filled or not. So one stray cell in a far
corner of a small file can take gigabytes. The size that a sheet declares is optional and often wrong, and is not used.
"""
