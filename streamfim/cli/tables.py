"""Tables for people: aligned, fitted to the terminal, and with the catalogue's names.

A table that is too wide for the terminal first loses its least important columns of figures, and then wraps its text.
"""

import shutil
import sys
import textwrap
from collections.abc import Collection, Iterable, Mapping, Sequence
from math import floor, isfinite, log10
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from streamfim.core.text import printable
from streamfim.results.listing import Listing, labelled, show
from streamfim.results.row_types import LIST_FIELDS, NAME_FIELDS, TEXT_FIELDS

_FIELDS_FOR_EXPORT_ONLY = {"antecedent_count", "consequent_count"}
_SHORT_HEADINGS = {
    "imbalance_ratio": "imbalance",
    "before_count": "was",
    "before_figure": "was",
    "figure": "now",
    "standard_error": "±",
    "items_with_partners": "with partners",
    "commonest_item": "commonest",
    "commonest_share": "in lists",
}
# A change shows the one figure that was tested, whichever that is.
_FIELDS_OF_CHANGES = (
    *("antecedent", "consequent", "change", "moved", "tested"),
    *("figure", "before_figure", "count", "before_count", "p_value", "precision"),
)
# The figures that a narrow terminal keeps longest.
_KEY_FIGURES_OF_RULES = ("count", "lift", "confidence")
_KEY_FIGURES_OF_CHANGES = ("before_figure", "figure")

_COLUMN_GAP = 2
_MIN_TEXT_WIDTH = 10  # text is never wrapped narrower than this
_COMFORTABLE_TEXT_WIDTH = 22  # figures are left out before text is wrapped narrower than this
_PIPE_WIDTH = 100_000  # so wide that nothing wraps


def print_listing(listing: Listing, fields: Sequence[str] | None = None, preferred: Collection[str] = ()) -> list[str]:
    """Print the rows as a table, and return the fields for which the terminal has no room.

    `fields` chooses the columns. The `preferred` ones are left out last, in the order given. An empty listing prints
    nothing.
    """
    if not len(listing):
        return []
    columns = listing.columns()
    if "change" in columns:
        columns = {**columns, **_tested_figures(columns)}
    cells = {field: _format_column(field, columns) for field in fields or _default_fields(columns, preferred)}
    left_out = _fields_without_room(cells, preferred)
    shown = [field for field in cells if field not in left_out]
    print_table(
        headings=[_heading(field) for field in shown],
        rows=zip(*(cells[field] for field in shown), strict=True),
        is_text=[_is_text(field) for field in shown],
    )
    return left_out


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], is_text: Sequence[bool]) -> None:
    """Print cells as a table. `is_text` says of each column whether it holds text or figures.

    Text is aligned left and wraps to fit a terminal. Figures are aligned right and never cut. Nothing is wrapped for a
    pipe. If all headings are empty, there is no header.
    """
    table = Table(
        box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True, show_header=any(headings)
    )
    rows = list(rows)
    min_widths = []
    for index, (heading, holds_text) in enumerate(zip(headings, is_text, strict=True)):
        cells = [row[index] for row in rows]
        width = max(map(cell_len, [heading, *cells]))
        holds_short_words = width <= _COMFORTABLE_TEXT_WIDTH and not any(" " in cell for cell in cells)
        wraps = holds_text and not holds_short_words
        table.add_column(
            Text(printable(heading)), justify="left" if holds_text else "right", no_wrap=not wraps, overflow="fold"
        )
        min_widths.append(min(width, _MIN_TEXT_WIDTH) if wraps else width)
    for row in rows:
        table.add_row(*map(Text, row))
    _draw(table, width=max(_table_width(min_widths), _output_width()))


def print_prose(*paragraphs: str) -> None:
    """Print each paragraph, wrapped to fit a terminal."""
    for paragraph in paragraphs:
        print(textwrap.fill(paragraph, _output_width()))


def _draw(table: Table, width: int) -> None:
    """Write the table to standard output, without the spaces with which rich pads each line."""
    console = Console(width=width, height=1)  # without a height, TERM=dumb means 80 columns
    with console.capture() as drawn:
        console.print(table, crop=False)
    sys.stdout.writelines(line.rstrip() + "\n" for line in drawn.get().splitlines())


def _output_width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else _PIPE_WIDTH


def _table_width(column_widths: Collection[int]) -> int:
    return sum(column_widths) + _COLUMN_GAP * (len(column_widths) - 1)


def _heading(field: str) -> str:
    return _SHORT_HEADINGS.get(field, field)


def _is_text(field: str) -> bool:
    return field in TEXT_FIELDS or field in LIST_FIELDS


def _tested_figures(changes: Mapping[str, list[Any]]) -> dict[str, list[Any]]:
    tested = changes.get("tested") or ["confidence"] * len(changes["change"])  # a snapshot of version 1 does not say
    figures = {
        f"{prefix}figure": [changes[prefix + name][row] for row, name in enumerate(tested)]
        for prefix in ("", "before_")
    }
    return {"tested": tested, **figures}


def _default_fields(all_fields: Collection[str], preferred: Collection[str]) -> list[str]:
    """The fields that a table shows. The catalogue's names have no columns, since they stand beside their items."""
    if "change" in all_fields:
        asked_for = [prefix + field for field in reversed(list(preferred)) for prefix in ("", "before_")]
        return [field for field in dict.fromkeys([*_FIELDS_OF_CHANGES, *asked_for]) if field in all_fields]
    hidden = {*NAME_FIELDS.values(), *_FIELDS_FOR_EXPORT_ONLY}
    if "antecedent" in all_fields:
        hidden.add("baskets")  # the same for every rule
    return [field for field in all_fields if field not in hidden]


def _format_column(field: str, columns: Mapping[str, list[Any]]) -> list[str]:
    values = columns[field]
    if not _is_text(field):
        return _format_figures(values)
    catalogue_names = columns.get(NAME_FIELDS.get(field, ""), values)
    cells = list(map(labelled, values, catalogue_names))
    if field == "because":
        bases = columns.get("basis", [None] * len(cells))
        return [
            cell if items or basis else "(best seller)" for cell, items, basis in zip(cells, values, bases, strict=True)
        ]
    if field == "consequent":
        return [f"→ {cell}" for cell in cells]
    return cells


def _format_figures(values: list[Any]) -> list[str]:
    """Give all floats the same number of decimals, enough for three digits of the smallest, so that they line up."""
    magnitudes = [abs(value) for value in values if _is_finite_float(value) and value != 0]
    smallest = min(magnitudes, default=1)
    largest = max(magnitudes, default=1)
    if smallest < 1e-4 or largest >= 1e9:  # too extreme for a fixed number of decimals
        return list(map(show, values))
    decimals = min(5, max(0, 2 - floor(log10(smallest))))
    return [f"{value:,.{decimals}f}" if _is_finite_float(value) else show(value) for value in values]


def _is_finite_float(value: object) -> bool:
    return isinstance(value, float) and isfinite(value)


def _fields_without_room(cells: Mapping[str, list[str]], preferred: Collection[str]) -> list[str]:
    """The columns of figures that must be left out for the table to fit, in the table's order."""
    widths = {field: _comfortable_width(field, column) for field, column in cells.items()}
    excess = _table_width(widths.values()) - _output_width()
    left_out = set()
    for field in _dispensable_fields(list(cells), preferred):
        if excess <= 0:
            break
        left_out.add(field)
        excess -= widths[field] + _COLUMN_GAP
    return [field for field in cells if field in left_out]


def _comfortable_width(field: str, cells: list[str]) -> int:
    width = max(map(cell_len, [_heading(field), *cells]))
    return min(width, _COMFORTABLE_TEXT_WIDTH) if _is_text(field) else width


def _dispensable_fields(fields: list[str], preferred: Collection[str]) -> list[str]:
    """The figures that may be left out, in the order in which they go.

    Ordinary figures go first, from the right, then the key figures, and then the preferred ones. As many always stay
    as there are key figures.
    """
    key_figures = _KEY_FIGURES_OF_CHANGES if "change" in fields else _KEY_FIGURES_OF_RULES
    importance = {field: rank for rank, field in enumerate([*key_figures, *preferred], start=1)}
    figures = [field for field in reversed(fields) if not _is_text(field)]
    figures.sort(key=lambda field: importance.get(field, 0))
    return figures[: -len(key_figures)]
