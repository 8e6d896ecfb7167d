"""Results on standard output, and everything else on standard error."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from streamfim.model.errors import InputError
from streamfim.model.exports import csv_parts, jsonl_parts
from streamfim.model.listing import LIST_FIELDS, TEXT_FIELDS, Listing, show
from streamfim.model.options import build
from streamfim.model.settings import Reading
from streamfim.model.table import NAMES_OF
from streamfim.model.text import counted, printable

TABLE_ROWS = 20
_NAMES_OF = {**NAMES_OF, "item": "name"}
_TOO_FINE = {"antecedent_count", "consequent_count", "before_support", "before_lift"}  # for a table
_HEADINGS = {"imbalance_ratio": "imbalance", "before_count": "before", "before_confidence": "before"}
_UNBOUNDED = 100_000


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr, flush=True)


@contextmanager
def progress_bar(name: str) -> Iterator[Callable[[float | None], None]]:
    """Yields a function that takes the share done. Nothing is drawn unless standard error is a terminal."""
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    is_hidden = not sys.stderr.isatty()
    with Progress(
        *columns, console=Console(stderr=True), transient=True, disable=is_hidden, redirect_stdout=False
    ) as bar:
        task = bar.add_task(printable(name), total=None)
        yield lambda share: bar.update(task, total=None if share is None else 1, completed=share or 0)


def write(listing: Listing, raw: Mapping[str, Any]) -> None:
    reading = build(Reading, raw)
    if reading.output == "table":
        shown = listing[:TABLE_ROWS] if reading.limit is None else listing
        print_listing(shown)
        if len(shown) < listing.total:
            print(
                f"The first {len(shown):,} of {counted(listing.total, listing.noun)}. --limit or --output gives more."
            )
        else:
            print(f"{counted(listing.total, listing.noun)}.")
    elif reading.output == "parquet":
        _write_parquet(listing)
    else:
        sys.stdout.writelines((jsonl_parts if reading.output == "jsonl" else csv_parts)(listing))
    sys.stdout.flush()
    say(*listing.notes)


def print_listing(listing: Listing, fields: Sequence[str] | None = None) -> None:
    if not len(listing):
        return
    columns = listing.columns()
    hidden = {*_NAMES_OF.values(), *_TOO_FINE, *(["baskets"] if "antecedent" in columns else ())}
    cells = {}
    for field in fields or [field for field in listing.fields if field not in hidden]:
        names = columns.get(_NAMES_OF.get(field, ""), columns[field])
        cells[field] = [_labelled(value, name) for value, name in zip(columns[field], names, strict=True)]
    if "consequent" in cells:
        cells["consequent"] = [f"→ {cell}" for cell in cells["consequent"]]
    if "because" in cells:
        cells["because"] = [
            cell if items else "(best seller)" for cell, items in zip(cells["because"], columns["because"], strict=True)
        ]
    is_text = [field in TEXT_FIELDS or field in LIST_FIELDS for field in cells]
    print_table([_HEADINGS.get(field, field) for field in cells], zip(*cells.values(), strict=True), is_text)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], is_text: Sequence[bool]) -> None:
    """Text wraps to fit a terminal. A figure is never cut, and nothing is wrapped for a pipe."""
    table = Table(
        box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True, show_header=any(headings)
    )
    rows, least = list(rows), 0
    for at, (heading, text) in enumerate(zip(headings, is_text, strict=True)):
        table.add_column(
            Text(printable(heading)), justify="left" if text else "right", no_wrap=not text, overflow="fold"
        )
        least += 2 + (12 if text else max(len(cells[at]) for cells in (headings, *rows)))
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=max(least, Console().width) if sys.stdout.isatty() else _UNBOUNDED).print(table, crop=False)


def _labelled(value: Any, name: Any) -> str:
    if isinstance(value, list):
        return show([one if one == its else f"{its} [{one}]" for one, its in zip(value, name, strict=True)])
    return show(value) if name in (None, value) else show(f"{name} [{value}]")


def _write_parquet(listing: Listing) -> None:
    import pyarrow
    import pyarrow.parquet

    def kind(field: str) -> Any:
        if field in LIST_FIELDS or field in TEXT_FIELDS:
            return pyarrow.list_(pyarrow.string()) if field in LIST_FIELDS else pyarrow.string()
        is_count = field.endswith("count") or field in ("baskets", "rules", "offset", "carts")
        return pyarrow.int64() if is_count else pyarrow.float64()

    if sys.stdout.isatty():
        raise InputError("--output parquet is not for a terminal; add > FILE.parquet")
    schema = pyarrow.schema([(field, kind(field)) for field in listing.fields])
    with pyarrow.parquet.ParquetWriter(sys.stdout.buffer, schema) as writer:
        for columns in listing.batches():
            writer.write_table(pyarrow.table(columns, schema))


def spelt_settings(settings: Mapping[str, Any], min_count: int | None) -> str:
    """The settings in force, as the flags that would give them."""
    flags = []
    for name, value in settings.items():
        if name not in ("measures", "max_itemsets", "max_rules"):
            values = [",".join(value)] if name == "prune" else value if isinstance(value, list) else [value]
            flags += [f"--{name.replace('_', '-')} {f'{one:g}' if isinstance(one, float) else one}" for one in values]
            if name == "min_support" and min_count is not None:
                flags[-1] += f" (a count of {min_count:,})"
    return " ".join(flags)
