"""Where a table starts in a text file or a sheet, and whether its first row is a header."""

import re
from collections import Counter
from itertools import chain
from typing import NamedTuple

from streamfim.config.fields import Fields
from streamfim.core.errors import InputError
from streamfim.events.tables import shapes
from streamfim.events.tables.headers import folded, is_numbered, listed, matching_columns, recognise
from streamfim.events.tables.plan import named_fields
from streamfim.events.tables.planning import ASK_LAYOUT
from streamfim.events.tables.shapes import Sample, width_of

_TITLE_ROWS = 20  # how far down a header is looked for
_LONE_HEADERS = {"basket", "baskets", "cart", "transaction", "transactions"}


class Heading(NamedTuple):
    skip_rows: int
    has_header: bool


def find_heading(rows: Sample, fields: Fields) -> Heading:
    """Raises InputError where the first rows may be a title, a header or baskets."""
    top = fields.skip_rows or 0
    if fields.skip_rows is None and rows and re.fullmatch(r"sep=.?", "".join(rows[0])):
        top = 1
    filled = [at for at in range(top, len(rows)) if any(rows[at])]
    if not filled or fields.header == "no":
        return Heading(top, False)
    candidates = filled[: _TITLE_ROWS if fields.skip_rows is None else 1]
    known = _known_header(rows, candidates, fields)
    if known is not None:
        return Heading(known, True)
    first = first_full_row(rows, candidates)
    by_name = any(not name.isdecimal() for name in named_fields(fields))
    if by_name or fields.layout in ("onehot", "table"):
        return Heading(first, True)
    if fields.layout != "baskets":
        for at in (at for at in candidates if first <= at <= first + 1):
            if shapes.looks_one_hot(rows[at], _below(rows, at)):
                return Heading(at, True)
    if fields.header:
        return Heading(filled[0], True)
    if fields.layout != "baskets":
        _refuse_unknown_header(rows[first], _below(rows, first))
        if fields.skip_rows is None:
            _refuse_title(rows, filled)
    return Heading(top, False)


def _below(rows: Sample, at: int) -> Sample:
    return [row for row in rows[at + 1 :] if any(row)]


def _known_header(rows: Sample, candidates: list[int], fields: Fields) -> int | None:
    names = [name for name in named_fields(fields) if not name.isdecimal()]
    for at in candidates:
        if names and all(matching_columns(name, rows[at]) for name in names):
            return at
    sure = [at for at in candidates if shapes.names_its_columns(rows[at], _below(rows, at))]
    if sure:  # a line of export details may hold two known words; the header holds more
        return max(sure, key=lambda at: len(recognise(rows[at])))
    return candidates[0] if _is_lone_header(rows[candidates[0]], _below(rows, candidates[0])) else None


def _is_lone_header(row: shapes.Row, below: Sample) -> bool:
    """Such as `Items`, above baskets of any length. Above rows of one length it may be a title."""
    words = [cell for cell in row if cell]
    if len(words) != 1 or words[0] in chain.from_iterable(below):
        return False
    widths = set(map(width_of, below))
    is_known = "item" in recognise(words) or folded(words[0]) in _LONE_HEADERS
    return is_known and (len(widths) != 1 or widths == {width_of(row)})


def first_full_row(rows: Sample, candidates: list[int]) -> int:
    """Titles are narrower than the table, and a row of group names has gaps."""
    usual, _ = Counter(width_of(row) for row in rows[candidates[0] :] if any(row)).most_common(1)[0]
    full = [at for at in candidates if _fills(rows[at], usual)]
    blanks = [at for at in range(candidates[0], candidates[-1]) if not any(rows[at])]
    if full and blanks and full[0] < blanks[0] and width_of(rows[full[0]]) < width_of(rows[blanks[0] + 1]):
        return blanks[0] + 1
    return full[0] if full else candidates[0]


def _fills(row: shapes.Row, width: int) -> bool:
    # An index column has no name, and R leaves out its cell altogether.
    names = sum(map(bool, row)) + (not row[0])
    return names > 0.6 * width and width_of(row) >= width - 1


def _refuse_unknown_header(first: shapes.Row, body: Sample) -> None:
    names = [name for name in first if name]
    recurs = not set(names).isdisjoint(chain.from_iterable(body))
    counts_columns = len(names) >= 3 and names[0] == "0" and is_numbered(names) and not recurs
    known_word = bool(recognise(first).keys() & {"order", "item", "quantity"}) and not recurs
    if counts_columns or (known_word and body) or shapes.looks_like_header(first, body):
        raise InputError(
            f"the first row ({listed(names)}) may be a header or a basket. {ASK_LAYOUT}; "
            "and give --header yes or --header no"
        )
    if (
        len(body) >= 2
        and shapes.most(len(set(row)) < len(row) for row in body)
        and shapes.mostly_ticks(chain(first, *body))
    ):
        raise InputError("the rows look one-hot, but no header names the items; add one, or give --layout baskets")


def _refuse_title(rows: Sample, filled: list[int]) -> None:
    """Above baskets, a title shows only by standing apart and by having no word that comes again."""
    gaps = [at for at in range(filled[0], filled[-1]) if not any(rows[at])]
    end = gaps[0] if gaps and gaps[0] <= filled[0] + 5 and gaps[-1] - gaps[0] < len(gaps) else None
    if end is None and rows[filled[0]][0].startswith("# "):
        end = filled[0] + 1
    if end is not None and set(filter(None, chain(*rows[:end]))).isdisjoint(chain(*rows[end:])):
        raise InputError(
            f"the text above the baskets ({listed(list(filter(None, rows[filled[0]])))}) may be a title; "
            f"give --skip-rows {end} if so, or else --skip-rows 0"
        )
