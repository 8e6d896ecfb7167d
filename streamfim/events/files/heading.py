"""Where a table starts in a text file or a sheet, and whether its first row is a header."""

import re
from collections import Counter
from itertools import chain
from typing import NamedTuple

from streamfim.events import shapes
from streamfim.events.headers import folded, is_numbered, listed, matching_columns, recognise
from streamfim.events.plan import named_fields
from streamfim.events.shapes import Sample, width_of
from streamfim.model.errors import InputError
from streamfim.model.fields import Fields

_TITLE_ROWS = 20  # how far down a header is looked for
_LONE_HEADERS = {"basket", "baskets", "transaction", "transactions"}


class Heading(NamedTuple):
    skip_rows: int
    has_header: bool


def find_heading(rows: Sample, fields: Fields) -> Heading:
    """Raises InputError where the first rows may be a title, a header or baskets."""
    top = fields.skip_rows or 0
    if fields.skip_rows is None and rows and re.fullmatch(r"sep=.?", "".join(rows[0])):
        top = 1
    filled = [at for at in range(top, len(rows)) if any(rows[at])]
    if not filled:
        return Heading(top, False)
    if fields.header == "no":
        return Heading(top, False)
    candidates = filled[: _TITLE_ROWS if fields.skip_rows is None else 1]
    known = _known_header(rows, candidates, fields)
    if known is not None:
        return Heading(known, True)
    first = first_full_row(rows, candidates)
    body = [rows[at] for at in filled if at > first]
    by_name = any(not name.isdecimal() for name in named_fields(fields))
    if fields.header or by_name or fields.layout in ("onehot", "table"):
        return Heading(first, True)
    if fields.layout != "baskets":
        for at in candidates[: candidates.index(first) + 2]:
            if (
                shapes.looks_one_hot(rows[at], [rows[below] for below in filled if below > at])
                and at >= first
            ):
                return Heading(at, True)
        _refuse_unknown_header(rows[first], body)
        if fields.skip_rows is None:
            _refuse_title(rows, filled)
    return Heading(top, False)


def _known_header(rows: Sample, candidates: list[int], fields: Fields) -> int | None:
    names = [name for name in named_fields(fields) if not name.isdecimal()]
    for at in candidates:
        if names and all(matching_columns(name, rows[at]) for name in names):
            return at
    sure = [at for at in candidates if shapes.names_its_columns(rows[at])]
    if sure:  # a line of export details may hold two known words; the header holds more
        return max(sure, key=lambda at: len(recognise(rows[at])))
    for at in candidates:
        words = [cell for cell in rows[at] if cell]
        if len(words) > 1:
            break
        below = [row for row in rows[at + 1 :] if any(row)]
        if recognise(words).keys() == {"item"} or folded(words[0]) in _LONE_HEADERS:
            indexed = not rows[at][0]
            return at if indexed or not shapes.most((width_of(row) > 1 for row in below), 1) else None
    return None


def first_full_row(rows: Sample, candidates: list[int]) -> int:
    """Titles are narrower than the table, and a row of group names has gaps."""
    usual, _ = Counter(width_of(row) for row in rows[candidates[0] :] if any(row)).most_common(1)[0]
    full = [at for at in candidates if width_of(rows[at]) >= usual and all(rows[at][1 : width_of(rows[at])])]
    blanks = [at for at in range(candidates[0], candidates[-1]) if not any(rows[at])]
    if full and blanks and full[0] < blanks[0] and width_of(rows[full[0]]) < width_of(rows[blanks[0] + 1]):
        return blanks[0] + 1
    return full[0] if full else candidates[0]


def _refuse_unknown_header(first: shapes.Row, body: Sample) -> None:
    names = [name for name in first if name]
    recurs = not set(names).isdisjoint(chain.from_iterable(body))
    counts_columns = len(names) >= 3 and names[0] == "0" and is_numbered(names) and not recurs
    known_word = bool(recognise(first).keys() & {"order", "item", "quantity"}) and not recurs
    if counts_columns or (known_word and body) or shapes.looks_like_header(first, body):
        raise InputError(
            f"the first row ({listed(names)}) may be a header or a basket. For order lines give --id-field and "
            "--items-field; for a column per item --layout onehot; for items such as colour=red --layout table; "
            "for a basket a row --layout baskets, with --header yes if it is a header"
        )
    if (
        len(body) >= 2
        and shapes.most(len(set(row)) < len(row) for row in body)
        and shapes.mostly_ticks(chain(first, *body))
    ):
        raise InputError(
            "the rows look one-hot, but no header names the items; add one, or give --layout baskets"
        )


def _refuse_title(rows: Sample, filled: list[int]) -> None:
    """Above baskets, a title shows only by standing apart and by having no word that comes again."""
    gaps = [at for at in range(filled[0], filled[-1]) if not any(rows[at])]
    end = gaps[0] if gaps and gaps[0] <= filled[0] + 5 and gaps[-1] - gaps[0] < len(gaps) else None
    if end is None and re.match(r"# |```", rows[filled[0]][0]):
        end = filled[0] + 1
    if end is not None and set(filter(None, chain(*rows[:end]))).isdisjoint(chain(*rows[end:])):
        raise InputError(
            f"the text above the baskets ({listed([cell for cell in rows[filled[0]] if cell])}) may be a title; "
            f"give --skip-rows {end} if so, or else --skip-rows 0"
        )
