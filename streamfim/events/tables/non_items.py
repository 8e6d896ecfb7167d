"""Keeps ids, row numbers, dates, amounts, remarks and padding from being read as items."""

import re
from collections import Counter
from itertools import pairwise

from streamfim.config.fields import Fields
from streamfim.core.errors import InputError
from streamfim.core.text import NO_VALUE_WORDS
from streamfim.events.tables import heuristics
from streamfim.events.tables.headers import (
    are_numbered_names,
    is_row_number_name,
    quote_names,
)
from streamfim.events.tables.heuristics import (
    Sample,
    filled_cells,
    has_repeats,
    most,
    width_of,
)
from streamfim.events.tables.profile import AMOUNT, DATE, Profile
from streamfim.events.tables.roles import ColumnRoles, Flag, as_command_line

_PADDING = NO_VALUE_WORDS | {"NA", "?", "-"}


def exclude_what_is_no_item(roles: ColumnRoles, profile: Profile, fields: Fields) -> None:
    """Keep dates, amounts and padding from being read as items. Raises InputError for what may be remarks."""
    columns = profile.others(roles.assigned)
    measured = [column for column in columns if column.holds_measurements and len(column.filled) > 1]
    rows = [[cell for index, cell in enumerate(row) if index not in roles.assigned] for row in profile.sample]
    filled = [list(filter(None, row)) for row in rows]
    if not most(DATE.fullmatch(cell) or AMOUNT.fullmatch(cell) for row in filled for cell in row):
        amount_ends_rows = len(rows) > 2 and most(row and AMOUNT.fullmatch(row[-1]) for row in filled)
        if amount_ends_rows and len(set(map(width_of, rows))) > 1:
            roles.fillers = AMOUNT  # it has no column of its own
        else:
            roles.ignored += [column.index for column in measured if len(column.filled) >= 0.75 * len(rows)]
    if padding := _padding_of([row[: width_of(row)] for row in rows]):
        roles.fillers = re.compile(re.escape(padding))

    if not fields.layout and len(columns) > 2 and not columns[-1].holds_measurements:
        *others, last = columns
        follows_gap = [
            not before for before, cell in zip(profile[last.index - 1].cells, last.cells, strict=True) if cell
        ]
        columns_by_value = Counter(value for column in others for value in column.values)
        items_move = any(count > 1 for count in columns_by_value.values())
        if items_move and most(follows_gap, share=0.5) and columns_by_value.keys().isdisjoint(last.values):
            raise InputError(
                f"the last column ({quote_names(list(last.values)[:3])}) may hold remarks; "
                f"give {as_command_line([Flag('--ignore-column', last.name)])}, or else --layout baskets"
            )


def _padding_of(rows: Sample) -> str | None:
    """The word for no value that fills up rows of one length, and stands nowhere else."""
    endings = Counter(row[-1] for row in rows if row and row[-1] in _PADDING)
    if len(set(map(len, rows))) != 1 or len(endings) != 1 or endings.total() < 2 or len(rows[0]) < 2:
        return None
    [word] = endings
    return None if any(cell == word != after for row in rows for cell, after in pairwise(row)) else word


def exclude_index_columns(roles: ColumnRoles, sample: Sample) -> None:
    """Keep a column of row numbers from being read as items, and columns without a name where the name is the item."""
    if roles.header and is_row_number_name(roles.header[0]) and not heuristics.is_boolean_column(sample, 0):
        roles.not_items.add(0)
    if roles.layout != "baskets":
        roles.not_items.update(index for index, name in enumerate(roles.header) if not name)


def refuse_possible_id_column(roles: ColumnRoles, profile: Profile, fields: Fields) -> None:
    """Raise InputError if a column is about to be read as items, but looks like ids."""
    if fields.id_field or roles.ids:
        return
    sample = profile.sample
    if not roles.header and not fields.layout and len(set(map(width_of, sample))) == 1:
        columns = profile.others(roles.assigned)
        words = [column for column in columns if not column.holds_whole_numbers and not column.holds_measurements]
        ids = [column for column in profile.likely_ids(roles.assigned) if words != [column]]
        items = [column for column in words if column not in ids[:1]]
        if ids and len(items) == 1 and len(columns) > 2:
            raise InputError(
                f"the rows seem to be order lines; give --id-field {ids[0].name} --items-field {items[0].name}, "
                "or else --layout baskets"
            )
    if 0 in roles.assigned:
        return
    cells = filled_cells(sample, 0)
    if roles.header:
        may_hold_ids = len(cells) >= 3 and not has_repeats(cells) and not are_numbered_names(roles.header)
    else:
        may_hold_ids = fields.layout != "baskets"
    if may_hold_ids and heuristics.first_column_looks_like_ids(sample):
        raise InputError(
            f"the first column ({quote_names(cells[:3])}, …) may hold ids or items; "
            f"give {as_command_line([Flag('--id-field', roles.column_name(0))])} or --id-field none"
        )


def refuse_non_boolean_columns(roles: ColumnRoles, sample: Sample, fields: Fields) -> None:
    """Raise InputError if an item column of a one-hot table holds neither booleans nor counts."""
    for index in roles.unassigned:
        cells = filled_cells(sample, index)
        holds_booleans = most((heuristics.mostly_booleans([cell]) for cell in cells), share=0.5)
        if len(cells) < 2 or holds_booleans:
            continue
        # Counts have blanks or zeros. A column of numbers with neither is more likely an age or a price.
        has_blanks = len(cells) < len(sample)
        has_zeros = any(not cell.strip("0.,eE+") for cell in cells)
        holds_numbers = most(map(heuristics.is_number_or_date, cells))
        holds_counts = holds_numbers and (has_blanks or has_zeros or fields.layout)
        if not holds_counts:
            raise InputError(
                f"the column {roles.column_name(index)!r} holds more than true and false. "
                "To leave it out give --ignore-column; if it labels the rows --id-field; "
                "if it counts items --layout onehot; for items such as colour=red --layout table"
            )
