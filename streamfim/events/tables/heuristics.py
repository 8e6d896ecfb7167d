"""Tests of what the first rows of a table look like: a header, one-hot cells, a column of ids.

Each test only gives evidence. Its caller decides whether to act on it or to ask the user for a flag.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from numbers import Real
from typing import NamedTuple

from streamfim.events.tables.headers import RecognisedColumns, are_numbered_names, recognise_columns
from streamfim.events.values import BOOLEAN_STYLES, LIST_BRACKETS

TextRow = Sequence[str]  # a blank cell is ""
Sample = Sequence[TextRow]

_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d.,:/ T-]*([eE][-+]\d+)?")
_SERIAL_NUMBER = re.compile(r"(?P<prefix>\D{0,12})(?P<number>\d{1,18})(?:\.0)?")
_DIGITS = "0123456789"


def filled_cells(rows: Sample, index: int) -> list[str]:
    """Return the cells of one column that are not blank."""
    return [row[index] for row in rows if index < len(row) and row[index]]


def filled_rows(rows: Sample) -> Sample:
    """Return the rows that are not wholly blank."""
    return [row for row in rows if any(row)]


def width_of(row: TextRow) -> int:
    """Count a row's cells, without the blank ones at its end."""
    return max((index + 1 for index, cell in enumerate(row) if cell), default=0)


def most(conditions: Iterable[object], share: float = 0.75) -> bool:
    """Tell whether at least this share of the conditions hold. Unlike `all`, it is false when there are none."""
    counts = Counter(map(bool, conditions))
    return counts[True] > 0 and counts[True] >= share * counts.total()


def has_repeats(cells: Sequence[str]) -> bool:
    """Tell whether some value occurs more than once."""
    return len(set(cells)) < len(cells)


def occurs_in(words: Iterable[str], rows: Iterable[TextRow]) -> bool:
    """Tell whether any of the words is a cell of the rows. Items recur in this way, and column names do not."""
    return not set(words).isdisjoint(chain.from_iterable(rows))


def is_number_or_date(cell: str) -> bool:
    """Tell whether a cell is written in digits, as a number, a date or a time is."""
    return _NUMBER_OR_DATE.fullmatch(cell) is not None


def mostly_lists(cells: Iterable[str]) -> bool:
    """Tell whether most cells are lists in square or curly brackets."""
    return most(cell[:1] + cell[-1:] in LIST_BRACKETS for cell in cells)


def mostly_booleans(cells: Iterable[str]) -> bool:
    """Tell whether most of the cells that are not blank say true or false, all in one style."""
    counts = Counter(cell.casefold() for cell in cells if cell)
    in_best_style = max(sum(counts[word] for word in style.words) for style in BOOLEAN_STYLES)
    return in_best_style > 0 and in_best_style >= 0.6 * counts.total()


def is_boolean_column(rows: Sample, index: int) -> bool:
    """Tell whether a column holds booleans. A first column that counts the rows 0, 1, 2 does not."""
    cells = filled_cells(rows, index)
    counts_rows = index == 0 and not has_repeats(cells) and all(map(is_number_or_date, cells))
    return mostly_booleans(cells) and not counts_rows


def looks_one_hot(header: TextRow, rows: Sample, excluded: Iterable[int] = ()) -> bool:
    """Tell whether the header seems to name items, outside the excluded columns, and the rows to say true or false."""
    other_columns = {0, *excluded, *recognise_columns(header).values()}  # the first column may name the row
    cells = [cell for row in rows for index, cell in enumerate(row) if index not in other_columns]
    items = [name for index, name in enumerate(header) if name and index not in other_columns]
    header_width = width_of(header)
    rows_fit_header = most(width_of(row) <= header_width <= len(row) for row in rows)
    if not mostly_booleans(cells) or not rows_fit_header:
        return False
    if not all(map(is_number_or_date, items)):
        return set(items).isdisjoint(cells)
    # Numbers may as well be baskets, such as `1,2` and `0,1`. But a basket does not hold one item twice.
    names = [name for name in header if name]
    if len(items) < 2 or len(rows) < 2 or has_repeats(names):
        return False
    return most(map(has_repeats, rows))


def looks_like_one_hot_lists(rows: Sequence[object]) -> bool:
    """Tell whether lists of one length hold only zeros and ones, and so some of them twice."""
    lists = [row for row in rows if isinstance(row, list | tuple)]
    if len(lists) < max(2, len(rows)) or len(set(map(len, lists))) > 1 or len(lists[0]) < 3:
        return False
    cells = list(chain.from_iterable(lists))
    return all(isinstance(cell, Real) for cell in cells) and set(cells) == {0, 1}


def heads_numbers(row: TextRow, rows_below: Sample) -> bool:
    """Tell whether a row of words, none of which occurs again, stands above a column of numbers or dates."""
    names = [name for name in row if name]
    if not rows_below or any(map(is_number_or_date, names)) or occurs_in(names, rows_below):
        return False
    if not most(width_of(below) <= width_of(row) for below in rows_below):
        return False
    columns = [filled_cells(rows_below, index) for index, name in enumerate(row) if name]
    return any(most(map(is_number_or_date, column)) and len(column) == len(rows_below) for column in columns)


def looks_like_header(row: TextRow, rows_below: Sample) -> bool:
    """Tell whether a row of unknown words seems to name the columns below it, rather than be the first basket."""
    names = [name for name in row if name]
    if len(names) < 2 or not rows_below or any(map(is_number_or_date, names)) or occurs_in(names, rows_below):
        return False
    if not most(width_of(below) == width_of(row) for below in rows_below):
        return stands_out(names, rows_below)
    columns = [filled_cells(rows_below, index) for index in range(len(row))]
    return (len(rows_below) >= 4 and any(map(has_repeats, columns))) or stands_out(names, rows_below)


def stands_out(words: Sequence[str], rows_below: Sample) -> bool:
    """Tell whether words that do not occur again are unlike the items below.

    They are written in another way than all of those, or else nearly all of those do occur again.
    """
    cells = Counter(cell for row in rows_below for cell in row if cell)
    if not cells or not cells.keys().isdisjoint(words):
        return False
    if len(rows_below) >= 2 and set(map(_style, words)).isdisjoint(map(_style, cells)):
        return True
    singles = sum(count == 1 for count in cells.values())
    return len(rows_below) >= 5 and singles <= 0.1 * cells.total() and not any(map(is_number_or_date, words))


def _style(cell: str) -> tuple[bool, ...]:
    return cell.isupper(), cell[0].isupper(), cell[0].isdigit(), cell.count(" ") > 1


def has_each_name_in_its_column(row: TextRow, rows_below: Sample) -> bool:
    """Tell whether each cell below a row is blank or repeats the one in that row, with gaps between them."""
    repeat_row = all(cell == name for below in rows_below for cell, name in zip(below, row, strict=False) if cell)
    has_gaps = any("" in below[: width_of(below)] for below in rows_below)
    return (
        all(row)
        and repeat_row
        and has_gaps
        and len(rows_below) >= 3
        and all(len(below) <= len(row) for below in rows_below)
    )


def is_certain_header(row: TextRow, rows_below: Sample) -> bool:
    """Tell whether a row is a header by its words alone: known or numbered column names that are not items below."""
    recognised = recognise_columns(row)
    if len(recognised) >= 2 and ("item" in recognised or "order" in recognised):
        # A file of page views may well start with `product,cart`. A repeat of the whole header proves nothing.
        known_names = [row[index] for index in recognised.values()]
        other_rows = (below for below in rows_below if below != row)
        return not occurs_in(known_names, other_rows)
    has_id_of_numbers = "order" in recognised and heads_numbers(row, rows_below)
    return (has_id_of_numbers and width_of(row) > 1) or _is_numbered_header(row, recognised, rows_below)


def _is_numbered_header(row: TextRow, recognised: RecognisedColumns, rows_below: Sample) -> bool:
    """Tell a header such as `TID,Item 1,Item 2` from a basket such as `item1,item2`."""
    names = [name for index, name in enumerate(row) if name and index not in recognised.values()]
    if len(names) < 2 or not are_numbered_names(names):
        return False
    has_index_column = not row[0]
    if recognised or has_index_column:
        return True
    prefix = names[0].rstrip(_DIGITS)
    prefixes_below = {cell.rstrip(_DIGITS) for below in rows_below for cell in below if cell}
    return bool(prefixes_below) and prefix not in prefixes_below and (bool(prefix) or names[0] == "0")


class _SerialNumber(NamedTuple):
    """A cell such as `T100` or `7`, taken apart."""

    prefix: str
    number: int


def _serial_numbers(cells: Iterable[str]) -> list[_SerialNumber]:
    matches = map(_SERIAL_NUMBER.fullmatch, cells)
    return [_SerialNumber(match["prefix"], int(match["number"])) for match in matches if match]


def first_column_looks_like_ids(rows: Sample) -> bool:
    """Tell whether the first column seems to identify the rows: 1, 2, 3, or T100, T200, or numbers beside words."""
    first_cells = filled_cells(rows, 0)
    other_cells = [cell for row in rows for cell in row[1:] if cell]
    serials = _serial_numbers(first_cells)
    prefixes = {serial.prefix for serial in serials}
    mostly_serials = len(serials) >= max(2, 0.75 * len(first_cells))
    if not mostly_serials or len(prefixes) > 1 or not other_cells:
        return False

    numbers = [serial.number for serial in serials]
    steps = {after - before for before, after in pairwise(numbers)}
    items_look_alike = any(serial.prefix in prefixes for serial in _serial_numbers(other_cells))
    if not items_look_alike:
        return len(set(numbers)) > 1 and (len(numbers) >= 3 or steps == {1})
    if len(numbers) >= 3 and steps == {1}:
        return True
    # Order lines without a header: runs of one number, rising, in rows of one length.
    in_rising_runs = len(numbers) >= 6 and min(steps) == 0 and max(steps) > 0
    have_one_width = len(set(map(width_of, rows))) == 1
    return in_rising_runs and have_one_width and set(first_cells).isdisjoint(other_cells)


def guess_item_separator(cells: Sequence[str]) -> str | None:
    """Return the character that seems to separate several items within these cells, or None if none does."""
    if mostly_lists(cells):
        return ","
    counts = {separator: sum(separator in cell for cell in cells) for separator in ",;|"}
    commonest = max(counts, key=counts.__getitem__)
    is_common = counts[commonest] > 0 and counts[commonest] >= 0.4 * len(cells)
    return commonest if is_common else None


def cell_at(row: TextRow, index: int) -> str:
    """Return a cell of a row, which is empty beyond the row's end."""
    return row[index] if index < len(row) else ""
