"""Finds where the table starts in a text file or a sheet: below any title, and with or without a header."""

import re
from collections import Counter
from itertools import chain
from typing import NamedTuple

from streamfim.config.fields import Fields
from streamfim.core.errors import InputError
from streamfim.core.text import folded
from streamfim.events.tables import heuristics
from streamfim.events.tables.headers import are_numbered_names, matching_columns, quote_names, recognise_columns
from streamfim.events.tables.heuristics import Sample, TextRow, filled_rows, has_repeats, most, occurs_in, width_of
from streamfim.events.tables.inference import ASK_LAYOUT
from streamfim.events.tables.roles import columns_named_by_flags

HEADER_SEARCH_ROWS = 20  # how far down a header is looked for

_MAX_TITLE_ROWS = 5  # above baskets that have no header
_BASKET_WORDS = {"basket", "baskets", "cart", "transaction", "transactions"}


class TableStart(NamedTuple):
    """How many rows lie above a table, and whether its first row is a header."""

    skip_rows: int
    has_header: bool


def find_table_start(rows: Sample, fields: Fields) -> TableStart:
    """Find the start of the table among a file's first rows, the blank ones included.

    Raises InputError, naming the flag that settles it, where the first rows may be a title, a header or baskets.
    """
    top = _rows_known_to_skip(rows, fields)
    filled = [index for index in range(top, len(rows)) if any(rows[index])]
    if not filled or fields.header == "no":
        return TableStart(top, has_header=False)

    # The indexes of the rows that may be the header. `--skip-rows` leaves only one.
    candidates = filled[:HEADER_SEARCH_ROWS] if fields.skip_rows is None else filled[:1]
    header = _find_header(rows, candidates, fields)
    if header is not None:
        return TableStart(header, has_header=True)

    if fields.layout != "baskets":
        first = first_full_row(rows, candidates)
        _refuse_possible_header(rows[first], _rows_below(rows, first))
        _refuse_one_hot_without_header(rows[first], _rows_below(rows, first))
        if fields.skip_rows is None:
            _refuse_possible_title(rows, filled)
    return TableStart(top, has_header=False)


def _rows_known_to_skip(rows: Sample, fields: Fields) -> int:
    """Count the rows that `--skip-rows` passes over, or else a first line such as `sep=;`."""
    if fields.skip_rows is not None:
        return fields.skip_rows
    declares_delimiter = rows and re.fullmatch(r"sep=.?", "".join(rows[0]))
    return 1 if declares_delimiter else 0


def _rows_below(rows: Sample, index: int) -> Sample:
    return filled_rows(rows[index + 1 :])


def _find_header(rows: Sample, candidates: list[int], fields: Fields) -> int | None:
    """Return the index of the header, trying the strongest evidence first, or None if nothing shows one."""
    names_in_flags = [name for name in columns_named_by_flags(fields) if not name.isdecimal()]
    header = _find_header_by_names(rows, candidates, names_in_flags)
    if header is not None:
        return header

    first = first_full_row(rows, candidates)
    flags_need_header = names_in_flags or fields.layout in ("onehot", "table")
    if flags_need_header:
        return first
    if fields.layout != "baskets":
        for index in (first, first + 1):
            if index in candidates and heuristics.looks_one_hot(rows[index], _rows_below(rows, index)):
                return index
    if fields.header == "yes":
        return candidates[0]
    rows_below = _rows_below(rows, first)
    heads_columns = (
        width_of(rows[first]) > 1 and len(rows_below) > 1 and heuristics.heads_numbers(rows[first], rows_below)
    )
    return first if heads_columns and fields.layout != "baskets" else None


def _find_header_by_names(rows: Sample, candidates: list[int], names_in_flags: list[str]) -> int | None:
    """Return the index of the row that has every column that the flags name, or else has known column names."""
    if names_in_flags:
        for index in candidates:
            if all(matching_columns(name, rows[index]) for name in names_in_flags):
                return index
    header = _find_certain_header(rows, candidates)
    if header is not None:
        return header
    first = candidates[0]
    return first if _is_one_word_header(rows[first], _rows_below(rows, first)) else None


def _find_certain_header(rows: Sample, candidates: list[int]) -> int | None:
    """Return the index of the first row with the most known names, among those that are headers by their words alone.

    A line of export details may hold two known words, but the header holds more.
    """
    header = None
    names_to_beat = -1
    for index in candidates:
        row = rows[index]
        word_count = sum(not cell[0].isdigit() for cell in row if cell)  # far cheaper to count than the known names
        if word_count <= names_to_beat:
            continue
        name_count = len(recognise_columns(row))
        if name_count > names_to_beat and heuristics.is_certain_header(row, _rows_below(rows, index)):
            header = index
            names_to_beat = name_count
    return header


def _is_one_word_header(row: TextRow, rows_below: Sample) -> bool:
    """Tell whether a row is a single word such as `Items` that heads the baskets below it."""
    words = [cell for cell in row if cell]
    if len(words) != 1 or occurs_in(words, rows_below):
        return False
    is_known_word = "item" in recognise_columns(words) or folded(words[0]) in _BASKET_WORDS
    is_title = bool(rows_below) and _may_be_header(rows_below[0], rows_below[1:])
    return is_known_word and not is_title


def _may_be_header(row: TextRow, rows_below: Sample) -> bool:
    return heuristics.heads_numbers(row, rows_below) or heuristics.looks_like_header(row, rows_below)


def first_full_row(rows: Sample, candidates: list[int]) -> int:
    """Return the first of the candidate indexes whose row is about as wide as the table, or else the first of all.

    This passes over a title, which is narrower than the table, and a row of names for column groups, which has gaps.
    """
    widths = Counter(map(width_of, filled_rows(rows[candidates[0] :])))
    usual_width, _ = widths.most_common(1)[0]
    full_rows = [index for index in candidates if _fills_width(rows[index], usual_width)]
    if not full_rows:
        return candidates[0]

    first_full = full_rows[0]
    blank_rows = _blank_rows_between(rows, candidates[0], candidates[-1])
    if blank_rows and first_full < blank_rows[0]:
        # Details of an export may be nearly as wide as the table, but a blank row sets them apart.
        after_blank = blank_rows[0] + 1
        if width_of(rows[first_full]) < width_of(rows[after_blank]):
            return after_blank
    return first_full


def _fills_width(row: TextRow, width: int) -> bool:
    name_count = sum(map(bool, row))
    if not row[0]:  # an index column has no name
        name_count += 1
    # R leaves out the index column's cell altogether, so its header is one cell short.
    return name_count > 0.6 * width and width_of(row) >= width - 1


def _blank_rows_between(rows: Sample, start: int, end: int) -> list[int]:
    return [index for index in range(start, end) if not any(rows[index])]


def _refuse_possible_header(row: TextRow, rows_below: Sample) -> None:
    """Raise InputError if the row that is about to be read as the first basket has some signs of a header."""
    names = [name for name in row if name]
    if heuristics.has_each_name_in_its_column(row, rows_below):
        raise InputError(
            f"the first row ({quote_names(names)}) may only name the columns, or be a basket; "
            "give --header yes --layout baskets, or else --header no"
        )
    if occurs_in(names, rows_below):
        return
    counts_columns = len(names) >= 3 and names[0] == "0" and are_numbered_names(names)
    has_known_name = bool(recognise_columns(row).keys() & {"order", "item", "quantity"})
    if counts_columns or (has_known_name and rows_below) or _may_be_header(row, rows_below):
        if len(names) == 1:
            return  # it is asked about as a title
        raise InputError(
            f"the first row ({quote_names(names)}) may be a header or a basket. {ASK_LAYOUT}; "
            "and give --header yes or --header no"
        )


def _refuse_one_hot_without_header(row: TextRow, rows_below: Sample) -> None:
    if len(rows_below) < 2 or not most(map(has_repeats, rows_below)):
        return
    if heuristics.mostly_booleans(chain(row, *rows_below)):
        raise InputError("the rows look one-hot, but no header names the items; add one, or give --layout baskets")


def _refuse_possible_title(rows: Sample, filled: list[int]) -> None:
    """Raise InputError if the first rows stand apart from the baskets, and none of their words occurs again.

    `filled` holds the indexes of the rows that are not blank.
    """
    title_end = _end_of_rows_set_apart(rows, filled)
    if title_end is None:
        return
    title_words = [cell for row in rows[:title_end] for cell in row if cell]
    if not occurs_in(title_words, rows[title_end:]):
        first_words = [cell for cell in rows[filled[0]] if cell]
        raise InputError(
            f"the text above the baskets ({quote_names(first_words)}) may be a title; "
            f"give --skip-rows {title_end} if so, or else --skip-rows 0"
        )


def _end_of_rows_set_apart(rows: Sample, filled: list[int]) -> int | None:
    """Return the index below a few first rows that the only gap sets apart, or below a lone cell unlike the items."""
    first = filled[0]
    blank_rows = _blank_rows_between(rows, first, filled[-1])
    if blank_rows:
        is_one_gap = blank_rows[-1] - blank_rows[0] + 1 == len(blank_rows)
        if is_one_gap and blank_rows[0] - first <= _MAX_TITLE_ROWS:
            return blank_rows[0]
    words = [cell for cell in rows[first] if cell]
    rows_below = _rows_below(rows, first)
    has_known_name = bool(rows_below and recognise_columns(words).keys() & {"order", "item", "quantity"})
    if words[0].startswith("# ") or (len(words) == 1 and (has_known_name or heuristics.stands_out(words, rows_below))):
        return first + 1
    return None
