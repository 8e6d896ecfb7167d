"""Infers a table's layout and the roles of its columns from the flags, the header and a sample of the rows.

A flag always wins over an inference. Where the table could be read in several ways, none of them is picked:
an InputError names the flag that settles it.
"""

from collections.abc import Sequence

from streamfim.config.fields import Fields
from streamfim.core.errors import InputError
from streamfim.core.text import folded
from streamfim.events.columns import Block
from streamfim.events.tables import heuristics
from streamfim.events.tables.basket_cells import assign_item_separator, infer_items_per_row
from streamfim.events.tables.cells import is_cancel_mark
from streamfim.events.tables.headers import (
    are_numbered_names,
    is_row_number_name,
    may_number_lines,
    recognise_columns,
)
from streamfim.events.tables.heuristics import Sample, TextRow, cell_at, filled_rows
from streamfim.events.tables.non_items import (
    exclude_index_columns,
    exclude_what_is_no_item,
    refuse_non_boolean_columns,
    refuse_possible_id_column,
)
from streamfim.events.tables.order_lines import assign_cancels, group_lines
from streamfim.events.tables.profile import Profile
from streamfim.events.tables.roles import ColumnRoles, Flag, as_command_line, columns_hint, roles_from_flags

SAMPLE_ROWS = 300
ASK_LAYOUT = (
    "For order lines give --id-field and --items-field; for a column per item --layout onehot; "
    "for items such as colour=red --layout table; for an item in each cell --layout baskets"
)

_MIN_SAMPLE_ROWS = 20
_SAMPLE_CELLS = 50_000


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
        infer_items_per_row(roles, roles.item, sample, fields)
    if roles.item is None:
        exclude_index_columns(roles, sample)
        refuse_possible_id_column(roles, profile, fields)
    if roles.item is None and roles.layout == "baskets":
        exclude_what_is_no_item(roles, profile, fields)
    assign_item_separator(roles, sample, fields)

    # 4. Whether the table has what its layout needs.
    if roles.layout == "onehot":
        refuse_non_boolean_columns(roles, sample, fields)
    if roles.layout == "lines":
        group_lines(roles, profile, fields)
    if roles.item is not None and roles.ids and not fields.cancel_where:
        assign_cancels(roles, profile)
    if roles.corrections and not roles.ids and not fields.id_field:
        raise InputError(f"versions, lines and cancels need the order's id; give --id-field{columns_hint(roles)}")
    return roles


def _without_cancels(roles: ColumnRoles, sample: Sample) -> Sample:
    """Leave out the rows that cancel an order, since they need not look like the others. If all do, keep them."""

    def is_cancel(row: TextRow) -> bool:
        return any(is_cancel_mark(accepted, cell_at(row, index)) for index, accepted in roles.cancel_where.items())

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
        raise InputError(f"it is not clear what a row is{columns_hint(roles)}.{guess} {ASK_LAYOUT}")
    roles.item = (lists or items)[0].index
    dates = [column.index for column in profile.others(taken) if column.holds_dates]
    if len(dates) == 1 and not roles.times and not fields.time_field:
        roles.times = dates
