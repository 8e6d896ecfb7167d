"""Turns the rows of a table into events, whether they come from a file or from a data frame.

A table arrives as blocks of rows (`columns`). `inference` decides what each column is for (`roles`), from the flags,
the column names (`headers`), the values of each column (`profile`) and the look of the first rows (`heuristics`).
Its later steps are `basket_cells`, `non_items` and `order_lines`.

`reader` then turns each block into a batch of events, with `items` for what a row holds, `cells` for which order, line
and version it is, and `filling` for ids that only a first line has.
"""
