"""Infers a table's layout and the roles of its columns from the flags, the header and a sample of the rows.

A flag always wins over an inference. Where the table could be read in several ways, none of them is picked:
an InputError names the flag that settles it.
"""

import re
from collections.abc import Sequence

from streamfim.config.fields import NONE, Fields
from streamfim.core.errors import InputError
from streamfim.core.text import folded
from streamfim.events.columns import Block
from streamfim.events.tables import heuristics
from streamfim.events.tables.cells import has_value, is_cancel_mark
from streamfim.events.tables.headers import (
    RecognisedColumns,
    are_numbered_names,
    is_row_number_name,
    may_name_a_kind_of_customer,
    may_number_lines,
    quote_names,
    recognise_columns,
)
from streamfim.events.tables.heuristics import Sample, TextRow, filled_cells, filled_rows, has_repeats, most, width_of
from streamfim.events.tables.roles import ColumnRoles, roles_from_flags

SAMPLE_ROWS = 300
ASK_LAYOUT = (
    "For order lines give --id-field and --items-field; for a column per item --layout onehot; "
    "for items such as colour=red --layout table; for an item in each cell --layout baskets"
)

_MIN_SAMPLE_ROWS = 20
_SAMPLE_CELLS = 50_000
_FEWEST_CUSTOMERS = 8  # whose names have no digits
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d|0\.\d+$")  # 8:26, or a spreadsheet's fraction of a day


def sample_rows(block: Block, width: int) -> Sample:
    """Take enough of a block's first rows to infer from, without the blank ones. A very wide table gives fewer."""
    affordable_rows = _SAMPLE_CELLS // (width + 1)
    row_count = max(_MIN_SAMPLE_ROWS, min(SAMPLE_ROWS, affordable_rows))
    return filled_rows(block.head(row_count))


def infer_roles(header: Sequence[str], sample: Sample, fields: Fields) -> ColumnRoles:
    """Decide a table's layout and what each column is for. `header` is empty if the table has none.

    Raises InputError, naming the flag that settles it, where the table can be read in several ways.
    """
    # 1. What the flags and the column names say.
    roles = roles_from_flags(header, fields)
    sample = _without_cancels(roles, sample)
    recognised = _recognise_other_columns(roles, sample)

    # 2. The layout, and the main columns.
    if fields.layout:
        roles.layout = fields.layout
    else:
        _infer_layout(roles, recognised, sample)
    _assign_item_column(roles, recognised)
    _assign_id_quantity_and_time(roles, recognised, sample, fields)

    # 3. Where the items are. The sample may show that what seemed to be order lines are whole baskets.
    if roles.item is None:
        _exclude_index_columns(roles, sample)
        _refuse_possible_id_column(roles, sample, fields)
    else:
        _infer_items_per_row(roles, roles.item, sample, fields)
    _assign_item_separator(roles, sample, fields)

    # 4. Whether the table has what its layout needs.
    if roles.layout == "onehot":
        _refuse_non_boolean_columns(roles, sample, fields)
    if roles.layout == "lines" and not roles.ids:
        raise InputError(f"it is not clear which lines make one basket; give --id-field{_columns_hint(roles)}")
    if roles.corrections and not roles.ids and not fields.id_field:
        raise InputError(f"versions, lines and cancels need the order's id; give --id-field{_columns_hint(roles)}")
    return roles


def _columns_hint(roles: ColumnRoles) -> str:
    """Return the end of a message that asks the user to name a column."""
    if roles.header:
        return f" (the columns are {quote_names(roles.header)})"
    return " with a column's number"


def _cell(row: TextRow, index: int) -> str:
    return row[index] if index < len(row) else ""


def _without_cancels(roles: ColumnRoles, sample: Sample) -> Sample:
    """Leave out the rows that cancel an order, since they need not look like the others. If all do, keep them."""

    def is_cancel(row: TextRow) -> bool:
        return any(is_cancel_mark(accepted, _cell(row, index)) for index, accepted in roles.cancel_where.items())

    return [row for row in sample if not is_cancel(row)] or sample


def _recognise_other_columns(roles: ColumnRoles, sample: Sample) -> RecognisedColumns:
    """Recognise columns by name, apart from those to which the flags give a role that rules the name out.

    A column may have two roles: the time may be the version too, and the SKU may tell an order's lines apart.
    """
    excluded = [index for index in (roles.item, roles.quantity, *roles.ignored) if index is not None]
    for index in (roles.version, roles.line):
        if index is not None:
            name = roles.column_name(index)
            if "order" in recognise_columns([name]) or may_number_lines(name):
                excluded.append(index)
    recognised = recognise_columns(roles.header, excluded)
    if "order" in recognised and heuristics.mostly_lists(filled_cells(sample, recognised["order"])):
        del recognised["order"]  # a column named `cart` that holds the cart itself, not its number
    return recognised


def _infer_layout(roles: ColumnRoles, recognised: RecognisedColumns, sample: Sample) -> None:
    """Set the layout, and also the item column if it is the table's only column of lists."""
    header = roles.header
    if roles.item is not None or "item" in recognised:
        roles.layout = "lines"
        return
    if header and heuristics.looks_one_hot(header, sample, roles.corrections):
        roles.layout = "onehot"
        return

    roles.layout = "baskets"
    unknown_columns = [
        index
        for index in roles.unassigned
        if index not in recognised.values() and not is_row_number_name(header[index])
    ]
    list_columns = [index for index in unknown_columns if heuristics.mostly_lists(filled_cells(sample, index))]
    if len(list_columns) == 1:
        roles.item = list_columns[0]
        return
    unknown_names = [header[index] for index in unknown_columns]
    if sample and len(header) > 1 and not are_numbered_names(unknown_names):
        raise InputError(f"it is not clear what a row is{_columns_hint(roles)}. {ASK_LAYOUT}")


def _assign_item_column(roles: ColumnRoles, recognised: RecognisedColumns) -> None:
    """Take the recognised item column, if none is set and the layout can have one."""
    if roles.layout in ("onehot", "table"):
        if roles.item is not None:
            raise InputError(f"--items-field does not go with --layout {roles.layout}")
        return
    if roles.item is None:
        roles.item = recognised.get("item")
    if roles.layout == "lines" and roles.item is None:
        raise InputError(f"it is not clear which column holds the item; give --items-field{_columns_hint(roles)}")


def _assign_id_quantity_and_time(
    roles: ColumnRoles, recognised: RecognisedColumns, sample: Sample, fields: Fields
) -> None:
    """Take the recognised id, quantity and time columns, for the roles that no flag speaks of."""
    if len(roles.header) == 1:  # a table's only column holds its items, whatever its name
        return
    if roles.layout == "onehot":  # a shop may well sell dates, or tickets
        recognised = {
            role: index for role, index in recognised.items() if not heuristics.is_boolean_column(sample, index)
        }
    if not fields.quantity_field and roles.item is not None:
        roles.quantity = recognised.get("quantity")
    if not fields.time_field:
        roles.times = _time_columns(recognised, sample)
    if not fields.id_field:
        if "order" in recognised:
            roles.ids = [recognised["order"]]
        elif roles.layout == "lines" and "customer" in recognised and roles.times:
            roles.ids = [recognised["customer"], *roles.times]  # what one customer bought at one time
    if roles.layout != "table":
        roles.not_items.update(recognised.values())
        if not fields.customer_field and "customer" in recognised:
            _assign_customer(roles, recognised["customer"], sample)


def _assign_customer(roles: ColumnRoles, column: int, sample: Sample) -> None:
    """Take the column, unless it may hold only a few kinds of customer, or its cells are the baskets' ids."""
    values = set(filled_cells(sample, column))
    are_people = len(values) >= _FEWEST_CUSTOMERS or most(re.search(r"\d\d|\w\d|@", value) for value in values)
    if roles.ids != [column] and (are_people or not may_name_a_kind_of_customer(roles.header[column])):
        roles.customer = column


def _time_columns(recognised: RecognisedColumns, sample: Sample) -> list[int]:
    """Choose the columns that give a row's time: none, one, or a date and then a time of day."""
    date_column = recognised.get("date")
    time_column = recognised.get("time")
    if time_column is None:
        return [] if date_column is None else [date_column]

    cells = filled_cells(sample, time_column)
    holds_times_of_day = most(map(_TIME_OF_DAY.match, cells))
    if date_column is not None:
        if holds_times_of_day or not cells:
            return [date_column, time_column]
        return [date_column]
    # A time of day alone, or a word such as "morning", places nothing in a window.
    holds_instants = not holds_times_of_day and most(re.search(r"\d", cell) for cell in cells)
    if holds_instants or not sample:
        return [time_column]
    return []


def _exclude_index_columns(roles: ColumnRoles, sample: Sample) -> None:
    """Keep a column of row numbers from being read as items, and columns without a name where the name is the item."""
    if roles.header and is_row_number_name(roles.header[0]) and not heuristics.is_boolean_column(sample, 0):
        roles.not_items.add(0)
    if roles.layout != "baskets":
        roles.not_items.update(index for index, name in enumerate(roles.header) if not name)


def _refuse_possible_id_column(roles: ColumnRoles, sample: Sample, fields: Fields) -> None:
    """Raise InputError if the first column is about to be read as items, but looks like ids."""
    if fields.id_field or roles.ids or 0 in roles.assigned:
        return
    cells = filled_cells(sample, 0)
    if roles.header:
        may_hold_ids = len(cells) >= 3 and not has_repeats(cells) and not are_numbered_names(roles.header)
    else:
        may_hold_ids = fields.layout != "baskets"
    if may_hold_ids and heuristics.first_column_looks_like_ids(sample):
        raise InputError(
            f"the first column ({quote_names(cells[:3])}, …) may hold ids or items; "
            f"give --id-field {roles.column_name(0)} or --id-field none"
        )


def _infer_items_per_row(roles: ColumnRoles, item_column: int, sample: Sample, fields: Fields) -> None:
    """Change the layout to baskets if the item column holds a whole basket in each row.

    The basket may be a list, text with a separator, or cells that run on beyond the header's last column.
    """
    cells = filled_cells(sample, item_column)
    if heuristics.mostly_lists(cells):
        roles.layout = "baskets"
        roles.item_separator = ","
        return

    # Rows with one id are not the lines of one order if they are its versions, or are in different segments.
    whole_order_version = roles.version if roles.line is None else None
    has_several_lines = _ids_repeat(roles, sample, whole_order_version, roles.segment)
    is_order_lines = fields.layout == "lines" if fields.layout else has_several_lines
    if is_order_lines:
        return

    if _items_overflow_header(roles, sample):
        roles.layout = "baskets"
        roles.item = None
        roles.not_items = set(range(item_column))
    elif not fields.item_separator:
        _infer_separator_in_item_column(roles, roles.column_name(item_column), cells, fields)
        if roles.item_separator is None and len(cells) >= 5:
            _refuse_row_numbers_as_ids(roles, sample, fields)
    elif fields.item_separator != NONE:
        roles.layout = "baskets"


def _ids_repeat(roles: ColumnRoles, sample: Sample, *other_columns: int | None) -> bool:
    """Tell whether some rows share an id, as the lines of one order do, and also their cells in the other columns."""
    columns = [index for index in (*roles.ids, *other_columns) if index is not None]
    rows_with_id = [row for row in sample if any(has_value(_cell(row, index)) for index in roles.ids)]
    distinct_keys = {tuple(_cell(row, index) for index in columns) for row in rows_with_id}
    return len(distinct_keys) < len(rows_with_id)


def _items_overflow_header(roles: ColumnRoles, sample: Sample) -> bool:
    """Tell whether the items start in the last column and run on, as `T1,bread,milk` does below `TID,Items`."""
    width = len(roles.header)
    if roles.item != width - 1:
        return False
    return width == 1 or most((width_of(row) > width for row in sample), share=0.3)


def _infer_separator_in_item_column(roles: ColumnRoles, column_name: str, cells: list[str], fields: Fields) -> None:
    """Look for several items in each cell of a table whose ids do not repeat.

    Read as order lines, such a table would hold only baskets of one item. Raises InputError if the evidence is weak.
    """
    separator = heuristics.guess_item_separator(cells)
    name_is_plural = folded(column_name).endswith(("s", "list", "bought", "purchased"))
    if separator and (name_is_plural or fields.layout):
        roles.layout = "baskets"
        roles.item_separator = separator
        return

    spaces_may_separate = name_is_plural and most(" " in cell for cell in cells)
    if len(cells) >= 3 and (separator or spaces_may_separate):
        suggestion = repr(separator) if separator else "space"
        raise InputError(
            f"the column {column_name!r} may hold one item a row, or several; "
            f"give --item-separator {suggestion} or --item-separator none"
        )


def _refuse_row_numbers_as_ids(roles: ColumnRoles, sample: Sample, fields: Fields) -> None:
    """Raise InputError if the id was only recognised, is called no more than `id`, and never repeats."""
    id_names = [folded(roles.column_name(index)) for index in roles.ids]
    if not fields.id_field and id_names == ["id"] and not _ids_repeat(roles, sample):
        raise InputError(f"the column 'id' seems to number the rows; give --id-field{_columns_hint(roles)}")


def _assign_item_separator(roles: ColumnRoles, sample: Sample, fields: Fields) -> None:
    """Take the separator from its flag, or else look for one where each basket is a single cell."""
    if fields.item_separator:
        roles.item_separator = None if fields.item_separator == NONE else fields.item_separator
    elif roles.layout == "baskets" and roles.item is None and all(width_of(row) <= 1 for row in sample):
        roles.item_separator = heuristics.guess_item_separator(filled_cells(sample, 0))


def _refuse_non_boolean_columns(roles: ColumnRoles, sample: Sample, fields: Fields) -> None:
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
