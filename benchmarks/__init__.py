"""Measures streamfim, beside other miners where they can do the same work.

`make bench` runs every part, and `make bench ARGS=refresh` one. A part is a module whose `report()` returns Markdown
tables, each under the name of its place in docs/performance.md.
"""
