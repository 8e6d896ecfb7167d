"""Tables for people: aligned, fitted to the terminal, and with the catalogue's names."""

import shutil
import sys
import textwrap
from collections.abc import Collection, Iterable, Sequence
from math import floor, isfinite, log10
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from streamfim.core.text import printable
from streamfim.results.listing import LIST_FIELDS, NAME_FIELDS, TEXT_FIELDS, Listing, labelled, show

_TOO_FINE = {"antecedent_count", "consequent_count", "before_support", "before_lift"}
_HEADINGS = {"imbalance_ratio": "imbalance", "before_count": "was", "before_confidence": "was"}
# The figures that a narrow terminal keeps longest. A change may lie in the count or in the confidence.
_OF_A_RULE = ("count", "lift", "confidence")
_OF_A_CHANGE = ("before_count", "count", "before_confidence", "confidence")
_GAP = 2
_NARROWEST_TEXT = 10
_ROOMY_TEXT = 22
_UNBOUNDED = 100_000


def print_listing(listing: Listing, fields: Sequence[str] | None = None, wanted: Collection[str] = ()) -> list[str]:
    """Returns the fields for which the terminal has no room. The `wanted` ones are the last to be left out."""
    if not len(listing):
        return []
    columns = listing.columns()
    cells = {field: _cells(field, columns) for field in fields or _fields_for_people(listing)}
    left_out = _without_room(cells, wanted)
    cells = {field: column for field, column in cells.items() if field not in left_out}
    headings = [_HEADINGS.get(field, field) for field in cells]
    print_table(headings, zip(*cells.values(), strict=True), list(map(_is_text, cells)))
    return left_out


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], is_text: Sequence[bool]) -> None:
    """Text wraps to fit a terminal. A figure is never cut, and nothing is wrapped for a pipe."""
    table = Table(
        box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True, show_header=any(headings)
    )
    rows = list(rows)
    least = -_GAP
    for at, (heading, text) in enumerate(zip(headings, is_text, strict=True)):
        width = max(cell_len(cells[at]) for cells in (headings, *rows))
        is_word = width <= _ROOMY_TEXT and not any(" " in cells[at] for cells in rows)
        wraps = text and not is_word
        justify = "left" if text else "right"
        table.add_column(Text(printable(heading)), justify=justify, no_wrap=not wraps, overflow="fold")  # type: ignore[arg-type]
        least += _GAP + (min(width, _NARROWEST_TEXT) if wraps else width)
    for row in rows:
        table.add_row(*map(Text, row))
    console = Console(width=max(least, _room()), height=1)  # without a height, TERM=dumb means 80 columns
    with console.capture() as drawn:
        console.print(table, crop=False)
    sys.stdout.writelines(line.rstrip() + "\n" for line in drawn.get().splitlines())


def print_prose(*paragraphs: str) -> None:
    for paragraph in paragraphs:
        print(textwrap.fill(paragraph, _room()))


def _room() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else _UNBOUNDED


def _is_text(field: str) -> bool:
    return field in TEXT_FIELDS or field in LIST_FIELDS


def _fields_for_people(listing: Listing) -> list[str]:
    hidden = {*NAME_FIELDS.values(), *_TOO_FINE, *(["baskets"] if "antecedent" in listing.fields else ())}
    fields = [field for field in listing.fields if field not in hidden]
    # A figure of the period before stands beside the present one.
    return sorted(fields, key=lambda field: listing.fields.index(field.removeprefix("before_")))


def _cells(field: str, columns: dict[str, list[Any]]) -> list[str]:
    values = columns[field]
    if not _is_text(field):
        return _figures(values)
    cells = list(map(labelled, values, columns.get(NAME_FIELDS.get(field, ""), values)))
    if field == "because":
        return [cell if items else "(best seller)" for cell, items in zip(cells, values, strict=True)]
    return [f"→ {cell}" for cell in cells] if field == "consequent" else cells


def _figures(values: list[Any]) -> list[str]:
    """With one number of decimals, enough for three digits of the smallest, so that the points line up."""
    sizes = [abs(value) for value in values if isinstance(value, float) and isfinite(value) and value]
    smallest = min(sizes, default=1)
    if smallest < 1e-4 or max(sizes, default=1) >= 1e9:
        return list(map(show, values))
    decimals = min(5, max(0, 2 - floor(log10(smallest))))
    return [
        f"{value:,.{decimals}f}" if isinstance(value, float) and isfinite(value) else show(value) for value in values
    ]


def _without_room(cells: dict[str, list[str]], wanted: Collection[str]) -> list[str]:
    widths = {field: max(map(cell_len, [_HEADINGS.get(field, field), *column])) for field, column in cells.items()}
    widths = {field: min(width, _ROOMY_TEXT) if _is_text(field) else width for field, width in widths.items()}
    excess = sum(widths.values()) + _GAP * (len(widths) - 1) - _room()
    core = _OF_A_CHANGE if "change" in cells else _OF_A_RULE
    rank = {field: place for place, field in enumerate([*core, *wanted], 1)}
    figures = sorted((field for field in reversed(cells) if not _is_text(field)), key=lambda one: rank.get(one, 0))
    left_out = set()
    for field in figures[: -len(core)]:
        if excess > 0:
            left_out.add(field)
            excess -= widths[field] + _GAP
    return [field for field in cells if field in left_out]
