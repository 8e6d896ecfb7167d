"""Files named on the command line: reading them with a progress bar, and saying how."""

import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from streamfim.cli.output import progress_bar, say
from streamfim.config.fields import Fields
from streamfim.core.events import NO_TIME, Batch, Decode, RowTally
from streamfim.core.times import now_ms
from streamfim.events.files import open_input
from streamfim.events.files.input import blaming


def read_batches(
    files: Sequence[str], fields: Fields, decoder: Callable[[Fields], Decode], needs_times: bool = False
) -> Iterator[Batch]:
    """Every event has a time. Raises InputError for a file of which every row is rejected."""
    now = now_ms()
    for file in dict.fromkeys(files):
        tally = RowTally()
        name = "standard input" if file == "-" else file
        has_times = False
        with open_input(sys.stdin.buffer if file == "-" else Path(file), fields, decoder) as opened:
            say(opened.description)
            with progress_bar(name) as show_share:
                for batch in opened.batches():
                    has_times |= bool((batch.events.times != NO_TIME).any())
                    timed = batch.timed(now_ms() if file == "-" else now)
                    tally.add(timed)
                    show_share(opened.progress())
                    yield timed
        with blaming(name):
            tally.refuse_if_all_rejected()
        say(*(f"{name}: {note}" for note in tally.notes()))
        if needs_times and tally.accepted and not has_times:
            say(f"{name}: No row has a time, so all count as bought now; --time-field names the column.")
