"""What the first rows of a table look like. These only judge; the callers decide, or ask."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise

from streamfim.events.tables.headers import is_numbered, recognise
from streamfim.events.values import TICK_STYLES

Row = Sequence[str]
Sample = Sequence[Row]

_NUMERIC = re.compile(r"[-+]?\d[\d.,:/ T-]*([eE][-+]\d+)?")
_SERIAL = re.compile(r"(\D{0,12})(\d{1,18})(?:\.0)?")


def column_of(rows: Sample, index: int) -> list[str]:
    """The cells of a column that are not blank."""
    return [row[index] for row in rows if index < len(row) and row[index]]


def width_of(row: Sequence[str]) -> int:
    """The number of cells, padding aside."""
    return max((index + 1 for index, cell in enumerate(row) if cell), default=0)


def most(truths: Iterable[object], share: float = 0.75) -> bool:
    counts = Counter(map(bool, truths))
    return counts[True] > 0 and counts[True] >= share * counts.total()


def is_numeric(cell: str) -> bool:
    """Whether the cell is a number or a date."""
    return _NUMERIC.fullmatch(cell) is not None


def is_list(cell: str) -> bool:
    return cell.startswith("[") and cell.endswith("]")


def mostly_ticks(cells: Iterable[str]) -> bool:
    counts = Counter(cell.casefold() for cell in cells if cell)
    ticks = max(sum(counts[word] for word in present | absent) for present, absent in TICK_STYLES)
    return ticks > 0 and ticks >= 0.6 * counts.total()


def is_tick_column(rows: Sample, index: int) -> bool:
    """Ticks, that is, and not a first column that counts 0, 1, 2."""
    cells = column_of(rows, index)
    counts_rows = index == 0 and len(set(cells)) == len(cells) and all(map(is_numeric, cells))
    return mostly_ticks(cells) and not counts_rows


def looks_one_hot(header: Sequence[str], rows: Sample) -> bool:
    labels = {0, *recognise(header).values()}  # the first column may name the row
    cells = [cell for row in rows for index, cell in enumerate(row) if index not in labels]
    names = [name for index, name in enumerate(header) if name and index not in labels]
    if not mostly_ticks(cells) or not most(len(row) >= width_of(header) >= width_of(row) for row in rows):
        return False
    # In a file of baskets such as `1,2` and `0,1`, the first row's items come again or are numbers too.
    if all(map(is_numeric, names)):
        is_distinct = len(names) >= 2 and len(set(filter(None, header))) == sum(map(bool, header))
        return is_distinct and len(rows) >= 2 and most(len(set(row)) < len(row) for row in rows)
    return set(names).isdisjoint(cells)


def looks_like_header(first: Sequence[str], rows: Sample) -> bool:
    """Whether a row of unknown names seems to head the rows below it, rather than be the first basket."""
    names = [name for name in first if name]
    if not rows or any(map(is_numeric, names)) or not set(names).isdisjoint(chain.from_iterable(rows)):
        return False
    if not most(width_of(row) == width_of(first) for row in rows):
        return False
    columns = [column_of(rows, index) for index in range(len(first))]
    if any(most(map(is_numeric, column)) for column in columns):
        return True
    return len(names) > 1 and len(rows) >= 4 and any(len(set(column)) < len(column) for column in columns)


def looks_like_ids(rows: Sample) -> bool:
    """Whether the first column seems to label the rows: 1, 2, 3, or T100, T200, or numbers beside words."""
    cells = column_of(rows, 0)
    serials = [match for match in map(_SERIAL.fullmatch, cells) if match]
    others = [cell for row in rows for cell in row[1:] if cell]
    if len(serials) < max(2, 0.75 * len(cells)) or not others or len({match[1] for match in serials}) > 1:
        return False
    stem = serials[0][1]
    numbers = [int(match[2]) for match in serials]
    if not any((match := _SERIAL.fullmatch(cell)) and match[1] == stem for cell in others):
        return len(set(numbers)) > 1 and (len(numbers) >= 3 or numbers[1] - numbers[0] == 1)
    steps = {after - before for before, after in pairwise(numbers)}
    if len(numbers) >= 3 and steps == {1}:
        return True
    # Order lines without a header: runs of one number, in rows of one length.
    in_runs = len(numbers) >= 6 and min(steps) == 0 < max(steps) and len(set(map(width_of, rows))) == 1
    return in_runs and set(cells).isdisjoint(others)


def names_its_columns(row: Row, below: Sample) -> bool:
    """Whether a row is beyond doubt a header: by its words, which the rows below do not use as items."""
    roles = recognise(row)
    if len(roles) >= 2 and ("item" in roles or "order" in roles):
        words = {row[at] for at in roles.values()}
        # A file of page views may well start with `product,cart`.
        return words.isdisjoint(chain.from_iterable(other for other in below if other != row))
    rest = [name for at, name in enumerate(row) if name and at not in roles.values()]
    if len(rest) < 2 or not is_numbered(rest):
        return False
    if roles or not row[0]:
        return True
    stem = rest[0].rstrip("0123456789")
    stems_below = {cell.rstrip("0123456789") for other in below for cell in other if cell}
    return bool(stem and stems_below) and stem not in stems_below


def separator_within(cells: Sequence[str]) -> str | None:
    """The mark that seems to separate several items in these cells."""
    if most(map(is_list, cells)):
        return ","
    counts = {mark: sum(mark in cell for cell in cells) for mark in ",;|"}
    mark = max(counts, key=counts.__getitem__)
    return mark if counts[mark] and counts[mark] >= 0.4 * len(cells) else None
