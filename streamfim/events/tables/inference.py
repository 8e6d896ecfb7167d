"""Infers a table's layout and the roles of its columns from the flags, the header and a sample of the rows.

A flag always wins over an inference. Where the table could be read in several ways, none of them is picked:
an InputError names the flag that settles it.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from streamfim.config.fields import NONE, Fields
from streamfim.core.errors import InputError
from streamfim.core.text import NO_VALUE_WORDS, folded
from streamfim.events.columns import Block
from streamfim.events.tables import heuristics
from streamfim.events.tables.cells import has_value, is_cancel_mark
from streamfim.events.tables.headers import (
    are_numbered_names,
    is_row_number_name,
    may_number_lines,
    quote_names,
    recognise_columns,
)
from streamfim.events.tables.heuristics import Sample, TextRow, filled_cells, filled_rows, has_repeats, most, width_of
from streamfim.events.tables.profile import AMOUNT, DATE, ColumnProfile, Profile
from streamfim.events.tables.roles import ColumnRoles, Flag, as_command_line, roles_from_flags
from streamfim.events.values import COUNT_BEFORE_ITEM

SAMPLE_ROWS = 300
ASK_LAYOUT = (
    "For order lines give --id-field and --items-field; for a column per item --layout onehot; "
    "for items such as colour=red --layout table; for an item in each cell --layout baskets"
)

_MIN_SAMPLE_ROWS = 20
_SAMPLE_CELLS = 50_000
_PADDING = NO_VALUE_WORDS | {"NA", "?", "-"}
_CANCELLED = {"cancelled", "canceled", "wc-cancelled", "voided", "failed"}


def sample_rows(block: Block, width: int) -> Sample:
    """Take enough of a block's first rows to infer from, without the blank ones. A very wide table gives fewer."""
    affordable_rows = _SAMPLE_CELLS // (width + 1)
    row_count = max(_MIN_SAMPLE_ROWS, min(SAMPLE_ROWS, affordable_rows))
    return filled_rows(block.head(row_count))


def infer_roles(header: Sequence[str], sample: Sample, fields: Fields) -> ColumnRoles:
    """Decide a table's layout and what each column is for. `header` is empty if the table has none.

    Raises InputError, naming the flag that settles it, where the table can be read in several ways.
    """
    # 1. What the flags say, and the columns whose names and values fit a role.
    roles = roles_from_flags(header, fields)
    sample = _without_cancels(roles, sample)
    profile = Profile(header, sample, _ruled_out(roles, sample, fields))
    if len(header) > 1:  # a table's only column holds its items, whatever its name
        _assign_named_columns(roles, profile, fields)
    elif roles.item is None and fields.layout not in ("onehot", "table") and profile.named("item"):
        roles.item = 0

    # 2. The layout, and the columns that only their values show.
    _infer_layout(roles, profile, fields)

    # 3. Where the items are. The sample may show that what seemed to be order lines are whole baskets.
    if roles.item is not None:
        _infer_items_per_row(roles, roles.item, sample, fields)
    if roles.item is None:
        _exclude_index_columns(roles, sample)
        _refuse_possible_id_column(roles, profile, fields)
    if roles.item is None and roles.layout == "baskets":
        _exclude_what_is_no_item(roles, profile, fields)
    _assign_item_separator(roles, sample, fields)

    # 4. Whether the table has what its layout needs.
    if roles.layout == "onehot":
        _refuse_non_boolean_columns(roles, sample, fields)
    if roles.layout == "lines":
        _group_lines(roles, profile, fields)
    if roles.item is not None and roles.ids and not fields.cancel_where:
        _assign_cancels(roles, profile)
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


def _ruled_out(roles: ColumnRoles, sample: Sample, fields: Fields) -> list[int]:
    """The columns that get no role by their names, since the flags have given them one that rules that out.

    A column may have two roles: the time may be the version too, and the SKU may tell an order's lines apart.
    """
    excluded = [index for index in (roles.item, roles.quantity, *roles.ignored) if index is not None]
    for index in (roles.version, roles.line):
        if index is not None:
            name = roles.column_name(index)
            if "order" in recognise_columns([name]) or may_number_lines(name):
                excluded.append(index)
    if fields.layout == "onehot" or _is_one_hot(roles, sample, fields):  # a shop may well sell dates, or tickets
        excluded += [
            index for index in recognise_columns(roles.header).values() if heuristics.is_boolean_column(sample, index)
        ]
    return excluded


def _is_one_hot(roles: ColumnRoles, sample: Sample, fields: Fields) -> bool:
    has_item_column = roles.item is not None or "item" in recognise_columns(roles.header)
    may_be = bool(roles.header) and not fields.layout and not has_item_column
    return may_be and heuristics.looks_one_hot(roles.header, sample, roles.corrections)


def _assign_named_columns(roles: ColumnRoles, profile: Profile, fields: Fields) -> None:
    """Take the best column for each role that no flag speaks of."""
    order = profile[roles.ids[0]] if roles.ids else profile.order_id()
    if roles.item is None and fields.layout not in ("onehot", "table") and (item := profile.item(order)):
        roles.item = item.index
    if not fields.id_field and order:
        roles.ids = [order.index]
    if not fields.time_field:
        roles.times = profile.times()
    if fields.layout != "table":
        if not fields.customer_field and (customer := profile.customer()) and roles.ids != [customer.index]:
            roles.customer = customer.index
        for role in ("order", "quantity", "date", "time", "customer"):
            named = profile.named(role)[:1]
            roles.not_items.update(column.index for column in named if not heuristics.mostly_lists(column.filled))
    if {"listingid", "saledate"} <= set(map(folded, roles.header)):  # Etsy's exports have the month first
        roles.date_order = "mdy"


def _infer_layout(roles: ColumnRoles, profile: Profile, fields: Fields) -> None:
    """Set the layout. Where no name has shown the item column, take the only one that can be it, or else ask."""
    if fields.layout in ("onehot", "table") and roles.item is not None:
        raise InputError(f"--items-field does not go with --layout {fields.layout}")
    if fields.layout:
        roles.layout = fields.layout
    elif roles.item is not None:
        roles.layout = "lines"
    elif _is_one_hot(roles, profile.sample, fields):
        roles.layout = "onehot"
    elif profile.sample and len(roles.header) > 1:
        unknown = [index for index in roles.unassigned if not is_row_number_name(roles.header[index])]
        has_lists = any(heuristics.mostly_lists(profile[index].filled) for index in unknown)
        if has_lists or not are_numbered_names([roles.header[index] for index in unknown]):
            _choose_item_by_values(roles, profile, fields)
            roles.layout = "lines"
    if roles.layout == "lines" and roles.item is None:
        _choose_item_by_values(roles, profile, fields)
    if not fields.quantity_field and roles.item is not None and len(roles.header) > 1:
        roles.quantity = next((column.index for column in profile.named("quantity")), None)


def _choose_item_by_values(roles: ColumnRoles, profile: Profile, fields: Fields) -> None:
    """Raises InputError, with the likeliest flags, unless just one column can hold the items."""
    taken = roles.assigned | {index for index, name in enumerate(roles.header) if is_row_number_name(name)}
    ids = [] if roles.ids or fields.id_field else profile.likely_ids(taken)[:1]
    items = profile.likely_items(taken | {column.index for column in ids})
    lists = [column for column in items if heuristics.mostly_lists(column.filled)]
    has_baskets = bool(items) and (items[0].holds_baskets or bool(roles.ids or ids))
    if len(lists) != 1 and not (len(items) == 1 and has_baskets):
        flags = [
            *(Flag("--id-field", column.name) for column in ids),
            *(Flag("--items-field", column.name) for column in items[:1]),
        ]
        guess = f" It may be {as_command_line(flags)}." if has_baskets else ""
        raise InputError(f"it is not clear what a row is{_columns_hint(roles)}.{guess} {ASK_LAYOUT}")
    roles.item = (lists or items)[0].index
    dates = [column.index for column in profile.others(taken) if column.holds_dates]
    if len(dates) == 1 and not roles.times and not fields.time_field:
        roles.times = dates


def _group_lines(roles: ColumnRoles, profile: Profile, fields: Fields) -> None:
    """Settle which order lines make one basket. Raises InputError if that is not clear."""
    if not roles.ids and not fields.id_field:
        customers = profile.named("customer")
        likely = profile.likely_ids(roles.assigned - {roles.customer, *roles.not_items})
        if customers and roles.times:
            roles.ids = [customers[0].index, *roles.times]  # what one customer bought at one time
        elif len(likely) == 1 and len(profile.others(roles.assigned)) == 1 and likely[0] not in customers:
            roles.ids = [likely[0].index]
        elif likely:
            flag = as_command_line([Flag("--id-field", likely[0].name)])
            raise InputError(f"it is not clear which lines make one basket; it may be {flag}{_columns_hint(roles)}")
    if not roles.ids:
        raise InputError(f"it is not clear which lines make one basket; give --id-field{_columns_hint(roles)}")

    ids = profile[roles.ids[0]]
    items = profile[roles.item or 0]
    lines_without_id = sum(bool(item) and not cell for cell, item in zip(ids.cells, items.cells, strict=True))
    is_on_first_lines = lines_without_id > max(1, 0.1 * len(ids.cells)) and ids.cells[0] and not ids.repeats
    if is_on_first_lines and not roles.fills_down and not fields.id_field:
        raise InputError(
            f"{ids.name!r} seems to be only on the first line of each order; give --fill-down, "
            f"or else {as_command_line([Flag('--id-field', ids.name)])} to leave the other lines out"
        )
    times = profile[roles.times[0]].cells if roles.times else [""] * len(ids.cells)
    lines = pairwise(zip(ids.cells, times, strict=True))
    later_times = [time for (above, time_above), (own, time) in lines if own == above and time_above]
    roles.fills_down |= bool(later_times) and not any(later_times) and roles.version is None


def _assign_cancels(roles: ColumnRoles, profile: Profile) -> None:
    """Take the columns with which a shop's export marks a cancelled order, unless a flag speaks of them."""
    for column in profile.named("cancelled"):
        if column.index not in roles.assigned:
            roles.cancel_where[column.index] = {"*"}
    for column in profile.named("status")[:1]:
        if column.index not in roles.assigned:
            _refuse_cancelled_lines(column, profile[roles.ids[0]])
            roles.cancel_where[column.index] = set(_CANCELLED)


def _refuse_cancelled_lines(status: ColumnProfile, ids: ColumnProfile) -> None:
    """Raise InputError if an order has lines that are cancelled and lines that are not."""
    marks = {
        (order, cell.casefold() in _CANCELLED) for order, cell in zip(ids.cells, status.cells, strict=True) if cell
    }
    if len(marks) > len({order for order, _ in marks}):
        cancelled = [
            Flag("--cancel-where", f"{status.name}={cell}") for cell in status.values if cell.casefold() in _CANCELLED
        ]
        others = [
            Flag("--where", f"{status.name}={cell}") for cell in status.values if cell.casefold() not in _CANCELLED
        ]
        raise InputError(
            f"{status.name!r} cancels only some lines of an order; give {as_command_line(others)} to leave out just "
            f"those, or {as_command_line(cancelled)} to cancel the whole order"
        )


def _exclude_what_is_no_item(roles: ColumnRoles, profile: Profile, fields: Fields) -> None:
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


def _exclude_index_columns(roles: ColumnRoles, sample: Sample) -> None:
    """Keep a column of row numbers from being read as items, and columns without a name where the name is the item."""
    if roles.header and is_row_number_name(roles.header[0]) and not heuristics.is_boolean_column(sample, 0):
        roles.not_items.add(0)
    if roles.layout != "baskets":
        roles.not_items.update(index for index, name in enumerate(roles.header) if not name)


def _refuse_possible_id_column(roles: ColumnRoles, profile: Profile, fields: Fields) -> None:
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


def _infer_items_per_row(roles: ColumnRoles, item_column: int, sample: Sample, fields: Fields) -> None:
    """Change the layout to baskets if the item column holds a whole basket in each row.

    The basket may be a list, text with a separator, or cells that run on beyond the header's last column.
    """
    cells = filled_cells(sample, item_column)
    if heuristics.mostly_lists(cells):
        roles.layout = "baskets"
        roles.item_separator = ","
        return
    if not fields.item_separator and most(map(COUNT_BEFORE_ITEM.match, cells), share=0.5):
        roles.layout = "baskets"
        roles.has_counts = True
        return

    # Rows with one id are not the lines of one order if they are its versions, or are in different segments.
    whole_order_version = roles.version if roles.line is None else None
    has_several_lines = _ids_repeat(roles, sample, whole_order_version, roles.segment)
    is_order_lines = fields.layout == "lines" if fields.layout else has_several_lines or roles.fills_down
    if is_order_lines:
        return

    if _items_overflow_header(roles, sample):
        roles.layout = "baskets"
        roles.item = None
        roles.not_items = set(range(item_column))
    elif not fields.item_separator:
        roles.item_separator = separator_in_items(roles.column_name(item_column), cells, bool(fields.layout))
        if roles.item_separator:
            roles.layout = "baskets"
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


def separator_in_items(column_name: str, cells: list[str], holds_baskets: bool = False) -> str | None:
    """Look for several items in each cell of a column, in rows whose ids do not repeat.

    Read as order lines, those would give only baskets of one item. Raises InputError if the evidence is weak.
    """
    separator = heuristics.guess_item_separator(cells)
    name_is_plural = folded(column_name).endswith(("s", "list", "bought", "purchased"))
    if separator and (name_is_plural or holds_baskets):
        return separator

    spaces_may_separate = name_is_plural and most(" " in cell for cell in cells)
    if len(cells) >= 3 and (separator or spaces_may_separate):
        suggestion = repr(separator) if separator else "space"
        raise InputError(
            f"the column {column_name!r} may hold one item a row, or several; "
            f"give --item-separator {suggestion} or --item-separator none"
        )
    return None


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
