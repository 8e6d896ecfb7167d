"""What a window has to tell its user about events that are legal but probably wrong."""

from typing import NamedTuple


class WindowWarning(NamedTuple):
    """A sentence for `status` and the log."""

    cause: str  # the same for as long as it is the same trouble, whatever figures the text holds
    text: str
