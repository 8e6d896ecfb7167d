"""The manifest's record of events that the store has lost. docs/formats.md describes it."""

import msgspec


class Loss(msgspec.Struct, frozen=True):
    """A partition that the store has lost, wholly or from some offset on."""

    label: str
    newest: int  # the latest event time that it held, in Unix milliseconds
    source: str  # what marks a partition that reads the same source; "" for a pipe, which cannot be read again
    position: int  # the loss is made good once such a partition has been read this far
