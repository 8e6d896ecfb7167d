"""Completing a plan from the header and the first rows, and asking where they leave a doubt."""

import re
from collections.abc import Sequence

from streamfim.config.fields import NONE, Fields
from streamfim.core.errors import InputError
from streamfim.events.tables import shapes
from streamfim.events.tables.columns import Block
from streamfim.events.tables.headers import folded, is_numbered, is_row_number, listed, recognise
from streamfim.events.tables.plan import Plan, plan_from_flags
from streamfim.events.tables.shapes import Sample, column_of, most, width_of

SAMPLE_ROWS = 300
ASK_LAYOUT = (
    "For order lines give --id-field and --items-field; for a column per item --layout onehot; "
    "for items such as colour=red --layout table; for an item in each cell --layout baskets"
)

Roles = dict[str, int]


def sample_of(block: Block, width: int) -> list[list[str]]:
    """Enough rows to judge by, and fewer of a very wide table."""
    return [row for row in block.head(max(20, min(SAMPLE_ROWS, 50_000 // (width + 1)))) if any(row)]


def make_plan(header: Sequence[str], rows: Sample, fields: Fields) -> Plan:
    """Raises InputError, naming the flag that settles it, where the table can be read in several ways."""
    plan = plan_from_flags(header, fields)
    known = recognise(header, taken=[at for at in (plan.item, plan.quantity, *plan.ignored) if at is not None])
    if "order" in known and most(map(shapes.is_list, column_of(rows, known["order"]))):
        del known["order"]  # a column named `cart` that holds the cart itself, not its number
    plan.layout = fields.layout or _layout(plan, known, rows)
    if plan.layout in ("onehot", "table"):
        if plan.item is not None:
            raise InputError(f"--items-field does not go with --layout {plan.layout}")
    elif plan.item is None:
        plan.item = known.get("item")
    if plan.layout == "lines" and plan.item is None:
        raise InputError(f"it is not clear which column holds the item; give --items-field{_among(plan)}")
    _recognise_labels(plan, known, rows, fields)
    if plan.item is None:
        _set_aside_row_numbers(plan, rows, fields)
    else:
        _settle_item_column(plan, rows, fields)
    if plan.layout == "onehot":
        _check_ticks(plan, rows, fields)
    if plan.layout == "baskets" and plan.item is None and all(width_of(row) <= 1 for row in rows):
        plan.item_separator = shapes.separator_within(column_of(rows, 0))
    if fields.item_separator:
        plan.item_separator = None if fields.item_separator == NONE else fields.item_separator
    if plan.layout == "lines" and not plan.ids:
        raise InputError(f"it is not clear which lines make one basket; give --id-field{_among(plan)}")
    return plan


def _among(plan: Plan) -> str:
    return f" (the columns are {listed(plan.header)})" if plan.header else " with a column's number"


def _layout(plan: Plan, known: Roles, rows: Sample) -> str:
    if plan.item is not None or "item" in known:
        return "lines"
    if plan.header and shapes.looks_one_hot(plan.header, rows):
        return "onehot"
    rest = [at for at in plan.free if at not in known.values() and not is_row_number(plan.header[at])]
    lists = [at for at in rest if most(map(shapes.is_list, column_of(rows, at)))]
    if len(lists) == 1:
        plan.item = lists[0]
    elif rows and len(plan.header) > 1 and not is_numbered([plan.header[at] for at in rest]):
        raise InputError(f"it is not clear what a row is{_among(plan)}. {ASK_LAYOUT}")
    return "baskets"


def _recognise_labels(plan: Plan, known: Roles, rows: Sample, fields: Fields) -> None:
    """Fill in the id, quantity and time columns that no flag names."""
    if len(plan.header) == 1:
        return
    if plan.layout == "onehot":  # a shop may well sell dates, or tickets
        known = {role: at for role, at in known.items() if not shapes.is_tick_column(rows, at)}
    if not fields.quantity_field and plan.item is not None:
        plan.quantity = known.get("quantity")
    if not fields.time_field:
        plan.times = _time_columns(known, rows)
    if not fields.id_field and "order" in known:
        plan.ids = [known["order"]]
    elif not fields.id_field and plan.layout == "lines" and "customer" in known and plan.times:
        plan.ids = [known["customer"], *plan.times]  # what one customer bought at one time
    if plan.layout != "table":
        plan.unused.update(known.values())


def _time_columns(known: Roles, rows: Sample) -> list[int]:
    dates = [known["date"]] if "date" in known else []
    if "time" not in known:
        return dates
    cells = column_of(rows, known["time"])
    of_day = most(re.match(r"\d\d?:\d\d|0\.\d+$", cell) for cell in cells)
    if dates:
        return [*dates, known["time"]] if of_day or not cells else dates
    # A time of day alone, or a word such as "morning", places nothing in a window.
    is_instant = not of_day and most(re.search(r"\d", cell) for cell in cells)
    return [known["time"]] if is_instant or not rows else []


def _set_aside_row_numbers(plan: Plan, rows: Sample, fields: Fields) -> None:
    """Where many columns hold items, make sure that no row number is among them."""
    if plan.header and is_row_number(plan.header[0]) and not shapes.is_tick_column(rows, 0):
        plan.unused.add(0)
    if plan.layout != "baskets":
        plan.unused.update(at for at, name in enumerate(plan.header) if not name)
    if fields.id_field or plan.ids or 0 in plan.taken:
        return
    labels = column_of(rows, 0)
    if plan.header:
        may_label = len(set(labels)) == len(labels) >= 3 and not is_numbered(plan.header)
    else:
        may_label = fields.layout != "baskets"
    if may_label and shapes.looks_like_ids(rows):
        raise InputError(
            f"the first column ({listed(labels[:3])}, …) may hold ids or items; "
            f"give --id-field {plan.label(0)} or --id-field none"
        )


def _check_ticks(plan: Plan, rows: Sample, fields: Fields) -> None:
    for at in plan.free:
        cells = column_of(rows, at)
        if len(cells) < 2 or most((shapes.mostly_ticks([cell]) for cell in cells), 0.5):
            continue
        # Counts have gaps; a column that is always filled is more likely an age or a price.
        has_gaps = len(cells) < len(rows) or any(not cell.strip("0.,eE+") for cell in cells)
        if not most(map(shapes.is_numeric, cells)) or not (has_gaps or fields.layout):
            raise InputError(
                f"the column {plan.label(at)!r} holds more than true and false. To leave it out give --ignore-column; "
                "if it labels the rows --id-field; if it counts items --layout onehot; for items such as colour=red "
                "--layout table"
            )


def _settle_item_column(plan: Plan, rows: Sample, fields: Fields) -> None:
    """Tell a basket in one cell, or spilling over the last column, from an order line."""
    assert plan.item is not None
    width = len(plan.header)
    cells = column_of(rows, plan.item)
    ids = {tuple(row[at] for at in plan.ids if at < len(row)) for row in rows}
    if most(map(shapes.is_list, cells)):
        plan.layout = "baskets"
        plan.item_separator = ","
    elif fields.layout == "lines" or (plan.ids and len(ids) < len(rows) and not fields.layout):
        return
    elif plan.item == width - 1 and (width == 1 or most((width_of(row) > width for row in rows), 0.3)):
        plan.layout = "baskets"
        plan.item = None
        plan.unused = set(range(width - 1))
    elif fields.item_separator:
        plan.layout = plan.layout if fields.item_separator == NONE else "baskets"
    else:
        _settle_separator(plan, plan.label(plan.item), cells, fields)


def _settle_separator(plan: Plan, name: str, cells: list[str], fields: Fields) -> None:
    """For a table with one row for each id, which as order lines would hold only baskets of one item."""
    mark = shapes.separator_within(cells)
    is_plural = folded(name).endswith(("s", "list", "bought", "purchased"))
    if mark and (is_plural or fields.layout):
        plan.layout = "baskets"
        plan.item_separator = mark
    elif len(cells) >= 3 and (mark or (is_plural and most(" " in cell for cell in cells))):
        raise InputError(
            f"the column {name!r} may hold one item a row, or several; "
            f"give --item-separator {repr(mark) if mark else 'space'} or --item-separator none"
        )
    elif len(cells) >= 5 and not fields.id_field and [folded(plan.label(at)) for at in plan.ids] == ["id"]:
        raise InputError(f"the column 'id' seems to number the rows; give --id-field{_among(plan)}")
