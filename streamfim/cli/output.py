"""What the commands write: results on standard output, and notes and progress on standard error."""

import shlex
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from streamfim.config.options import RawSettings, build
from streamfim.config.settings import MiningSettings, OutputSettings
from streamfim.core.errors import InputError
from streamfim.core.text import counted, printable
from streamfim.results.exports import csv_parts, jsonl_parts, write_parquet
from streamfim.results.listing import Listing

_DEFAULT_TABLE_ROWS = 20
_SETTINGS_NEVER_SHOWN = {"measures", "max_itemsets", "max_rules"}
_SETTINGS_OF_RULES_ONLY = {"min_confidence", "max_consequent", "prune", "min_customers"}


def say(*lines: str) -> None:
    """Write lines to standard error, with their control characters escaped."""
    with suppress(BrokenPipeError):  # the results are still wanted
        for line in lines:
            print(printable(line), file=sys.stderr, flush=True)


@contextmanager
def progress_bar(name: str) -> Iterator[Callable[[float | None], None]]:
    """Draw a progress bar for the length of the block, if standard error is a terminal.

    Yields a function that takes the share done, from 0 to 1, or None if that is unknown.
    """
    if not sys.stderr.isatty():
        yield lambda share: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(printable(name), total=None)
        yield lambda share: bar.update(task, total=None if share is None else 1, completed=share or 0)


def check_output(raw: RawSettings) -> None:
    """Raise InputError if Parquet would be written to a terminal. Call it before the work, so that none is wasted."""
    if raw.get("output") and build(OutputSettings, raw).output == "parquet" and sys.stdout.isatty():
        raise InputError("--output parquet is not for a terminal; add > FILE.parquet")


def write_listing(listing: Listing, raw: RawSettings) -> None:
    """Write the rows to standard output in the format of `--output`, and then their notes to standard error."""
    settings = build(OutputSettings, raw)
    if settings.output == "table":
        _write_table(listing, settings.limit, _fields_asked_for(raw))
    elif settings.output == "jsonl":
        sys.stdout.writelines(jsonl_parts(listing))
    elif settings.output == "csv":
        sys.stdout.writelines(csv_parts(listing))
    else:
        write_parquet(listing, sys.stdout.buffer)
    sys.stdout.flush()
    say(*listing.notes)


def _fields_asked_for(raw: RawSettings) -> list[str]:
    """The fields that the user named in `--measures` and `--sort`, with the most important one last."""
    fields: list[str] = []
    if "measures" in raw:
        fields.extend(reversed(build(MiningSettings, raw).measures))
    if sort := build(OutputSettings, raw).sort:
        fields.append(sort)
    return fields


def _write_table(listing: Listing, limit: int | None, preferred_fields: list[str]) -> None:
    from streamfim.cli.tables import print_listing

    shown = listing[:_DEFAULT_TABLE_ROWS] if limit is None else listing
    left_out = print_listing(shown, preferred=preferred_fields)
    footer = f"{counted(listing.total, listing.noun)}."
    if len(shown) < listing.total:
        footer = f"The first {len(shown):,} of {footer}"
        if limit is None:
            footer += " --limit or --output gives more."
    print(footer, flush=True)
    if left_out:
        say(f"No room for {', '.join(left_out)}; --output csv has every column.")


def settings_as_flags(settings: Mapping[str, Any], min_count: int | None, noun: str = "rule") -> str:
    """Write the settings of a result as the flags that would give it again.

    `min_count` is the count that the support comes to, if it is known. With the noun "itemset", the settings that
    affect only rules are left out.
    """
    hidden = _SETTINGS_NEVER_SHOWN | _SETTINGS_OF_RULES_ONLY if noun == "itemset" else _SETTINGS_NEVER_SHOWN
    parts = []
    for name, value in settings.items():
        if name in hidden:
            continue
        parts.extend(_as_flags(name, value))
        if name == "min_support" and min_count is not None:
            parts.append(f"(a count of {min_count:,})")
    return " ".join(parts)


def _as_flags(name: str, value: Any) -> list[str]:
    """Write one setting as a flag for each of its values, quoted for a shell."""
    if name == "prune":
        value = ",".join(value)
    flag = "--" + name.replace("_", "-")
    values = value if isinstance(value, list) else [value]
    return [f"{flag} {_as_shell_word(single)}" for single in values]


def _as_shell_word(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else shlex.quote(str(value))
