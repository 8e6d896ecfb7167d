"""The batches of a file, as they are committed."""

from collections.abc import Iterator
from itertools import islice

from streamfim.core.events import Batch, Events


def with_first_two_joined(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Yield the same records. A file's first batch is only its head, which is not worth a chunk of its own."""
    first_two = list(islice(batches, 2))
    if len(first_two) == 2:
        first, second = first_two
        events = Events.join([first.events, second.events])
        first_two = [Batch(events, second.end, first.rejected + second.rejected, first.skipped + second.skipped)]
    yield from first_two
    yield from batches
