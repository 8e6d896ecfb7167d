"""Reading files into the store, and following them as they grow, are rewritten, or are rotated.

A file is known by its bytes. Each *content* that a file has had is a partition of its own, and the contents of one
file share a *name*, by which the newer replaces the orders that it holds.

`ingester` is the loop. It learns from `watcher` which of the files in `listing` have changed, and has `round` read
them. For each, `rotation` finds where a log has gone; `placement` decides which content the file is, with the help of
`identity`, `names`, `settling` and `overlap`; and `rows` commits what the store lacks of it. `known` is the index of
the stored contents, and `report` tells the user what was added.
"""
