"""Finds out whether a cell holds one item or a whole basket, and what separates its items."""

from streamfim.config.fields import NONE, Fields
from streamfim.core.errors import InputError
from streamfim.core.text import folded
from streamfim.events.tables import heuristics
from streamfim.events.tables.cells import has_value
from streamfim.events.tables.heuristics import Sample, cell_at, filled_cells, most, width_of
from streamfim.events.tables.roles import ColumnRoles, columns_hint
from streamfim.events.values import COUNT_BEFORE_ITEM


def infer_items_per_row(roles: ColumnRoles, item_column: int, sample: Sample, fields: Fields) -> None:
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
    rows_with_id = [row for row in sample if any(has_value(cell_at(row, index)) for index in roles.ids)]
    distinct_keys = {tuple(cell_at(row, index) for index in columns) for row in rows_with_id}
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
        raise InputError(f"the column 'id' seems to number the rows; give --id-field{columns_hint(roles)}")


def assign_item_separator(roles: ColumnRoles, sample: Sample, fields: Fields) -> None:
    """Take the separator from its flag, or else look for one where each basket is a single cell."""
    if fields.item_separator:
        roles.item_separator = None if fields.item_separator == NONE else fields.item_separator
    elif roles.layout == "baskets" and roles.item is None and all(width_of(row) <= 1 for row in sample):
        roles.item_separator = heuristics.guess_item_separator(filled_cells(sample, 0))
