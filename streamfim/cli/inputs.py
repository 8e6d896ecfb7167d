"""Reading the files named on the command line, with a progress bar and notes on how each was read."""

import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from streamfim.cli.output import progress_bar, say
from streamfim.config.fields import Fields
from streamfim.core.events import NO_TIME, Batch, Decode, RowTally
from streamfim.core.times import now_ms
from streamfim.events.field_check import FieldCheck
from streamfim.events.files import open_input
from streamfim.events.files.errors import naming_file_in_errors


def read_batches(
    files: Sequence[str], fields: Fields, decoder: Callable[[Fields], Decode], needs_times: bool = False
) -> Iterator[Batch]:
    """Read the files one after the other, each once. "-" is standard input.

    An event without a time gets the present one. With `needs_times`, a file that has no times at all is pointed out.
    Raises InputError for a file that cannot be read or whose rows are all rejected, and if no row gives an event.
    """
    started_ms = now_ms()
    of_all_files = RowTally()
    for file in dict.fromkeys(files):
        is_stdin = file == "-"
        name = "standard input" if is_stdin else file
        source = sys.stdin.buffer if is_stdin else Path(file)
        is_pipe = is_stdin or not Path(file).is_file()
        tally = RowTally()
        has_times = False
        with open_input(source, fields, decoder) as opened:
            say(opened.description)
            batches = FieldCheck(fields, name).admitted(opened.batches()) if is_pipe else opened.batches()
            with progress_bar(name) as show_progress:
                for batch in batches:
                    has_times |= bool((batch.events.times != NO_TIME).any())
                    timed_batch = batch.with_times(now_ms() if is_stdin else started_ms)
                    tally.add(timed_batch)
                    of_all_files.add(timed_batch)
                    show_progress(opened.progress())
                    yield timed_batch
        with naming_file_in_errors(name):
            tally.refuse_if_all_rejected(opened.advice)
        for note in tally.notes():
            say(f"{name}: {note}")
        if needs_times and tally.accepted and not has_times:
            say(f"{name}: No row has a time, so all count as bought now; --time-field names the column.")
    of_all_files.refuse_if_nothing_read()
