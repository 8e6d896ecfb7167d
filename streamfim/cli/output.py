"""Results on standard output, and everything else on standard error."""

import shlex
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from streamfim.config.options import build
from streamfim.config.settings import MiningSettings, OutputSettings
from streamfim.core.errors import InputError
from streamfim.core.text import counted, printable
from streamfim.results.exports import csv_parts, jsonl_parts, write_parquet
from streamfim.results.listing import Listing

TABLE_ROWS = 20
_UNSPOKEN = {"measures", "max_itemsets", "max_rules"}
_OF_RULES = {"min_confidence", "max_consequent", "prune"}


def say(*lines: str) -> None:
    with suppress(BrokenPipeError):  # the results are still wanted
        for line in lines:
            print(printable(line), file=sys.stderr, flush=True)


@contextmanager
def progress_bar(name: str) -> Iterator[Callable[[float | None], None]]:
    """Yields a function that takes the share done. Nothing is drawn unless standard error is a terminal."""
    if not sys.stderr.isatty():
        yield lambda share: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(printable(name), total=None)
        yield lambda share: bar.update(task, total=None if share is None else 1, completed=share or 0)


def check_output(raw: Mapping[str, Any]) -> None:
    """Before the work, so that none is wasted."""
    if raw.get("output") and build(OutputSettings, raw).output == "parquet" and sys.stdout.isatty():
        raise InputError("--output parquet is not for a terminal; add > FILE.parquet")


def write(listing: Listing, raw: Mapping[str, Any]) -> None:
    reading = build(OutputSettings, raw)
    if reading.output == "table":
        _write_table(listing, reading, build(MiningSettings, raw).measures if "measures" in raw else ())
    elif reading.output == "parquet":
        write_parquet(listing, sys.stdout.buffer)
    else:
        sys.stdout.writelines((jsonl_parts if reading.output == "jsonl" else csv_parts)(listing))
    sys.stdout.flush()
    say(*listing.notes)


def _write_table(listing: Listing, reading: OutputSettings, measures: tuple[str, ...]) -> None:
    from streamfim.cli.tables import print_listing

    shown = listing[:TABLE_ROWS] if reading.limit is None else listing
    left_out = print_listing(shown, wanted=[*reversed(measures), *filter(None, [reading.sort])])
    total = counted(listing.total, listing.noun)
    more = " --limit or --output gives more." if reading.limit is None else ""
    print(f"The first {len(shown):,} of {total}.{more}" if len(shown) < listing.total else f"{total}.", flush=True)
    if left_out:
        say(f"No room for {', '.join(left_out)}; --output csv has every column.")


def spelt_settings(settings: Mapping[str, Any], min_count: int | None, noun: str = "rule") -> str:
    """The settings that shape the rules or the itemsets, as the flags that would give them."""
    flags = []
    for name, value in settings.items():
        if name not in _UNSPOKEN and not (noun == "itemset" and name in _OF_RULES):
            values = [",".join(value)] if name == "prune" else value if isinstance(value, list) else [value]
            words = [f"{one:g}" if isinstance(one, float) else shlex.quote(str(one)) for one in values]
            flags += [f"--{name.replace('_', '-')} {word}" for word in words]
            if name == "min_support" and min_count is not None:
                flags[-1] += f" (a count of {min_count:,})"
    return " ".join(flags)
