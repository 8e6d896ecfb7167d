"""Deciding what each column of a table is for, from the flags, the header and the first rows."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from streamfim.events import shapes
from streamfim.events.columns import Block
from streamfim.events.headers import find_column, folded, is_numbered, is_row_number, listed, recognise
from streamfim.events.shapes import Sample, column_of, most
from streamfim.events.values import accepted_values
from streamfim.model.errors import InputError
from streamfim.model.fields import NONE, Fields

Flag = tuple[str, str]


@dataclass
class Plan:
    """Columns are given by index. A table without a header has an empty one."""

    header: Sequence[str]
    layout: str = "baskets"
    item: int | None = None  # None where all the columns with no other use hold items
    ids: list[int] = field(default_factory=list)
    times: list[int] = field(default_factory=list)
    segment: int | None = None
    quantity: int | None = None
    where: dict[int, set[str]] = field(default_factory=dict)
    unused: set[int] = field(default_factory=set)
    item_separator: str | None = None

    @property
    def taken(self) -> set[int]:
        single = {self.item, self.segment, self.quantity}
        return {
            *self.ids,
            *self.times,
            *self.where,
            *self.unused,
            *(one for one in single if one is not None),
        }

    @property
    def free(self) -> list[int]:
        taken = self.taken
        return [index for index in range(len(self.header)) if index not in taken]

    def label(self, index: int) -> str:
        return self.header[index] if index < len(self.header) and self.header[index] else str(index + 1)

    def flags(self) -> Iterator[Flag]:
        yield "--layout", self.layout
        roles: dict[str, Sequence[int | None]] = {
            "id": self.ids,
            "items": [self.item],
            "quantity": [self.quantity],
            "time": self.times,
            "segment": [self.segment],
        }
        for role, indexes in roles.items():
            yield from ((f"--{role}-field", self.label(index)) for index in indexes if index is not None)
        if self.item_separator:
            yield "--item-separator", self.item_separator


def make_plan(header: Sequence[str], rows: Sample, fields: Fields) -> Plan:
    """Raises InputError, naming the flag that settles it, where the table can be read in several ways."""
    plan = _named_columns(header, fields)
    known = recognise(header, plan.taken - {plan.segment, *plan.where, *plan.ids, *plan.times})
    plan.layout = fields.layout or _layout(plan, known, rows)
    if plan.layout in ("onehot", "table") and plan.item is not None:
        raise InputError(
            f"--items-field does not go with --layout {plan.layout}, where columns name the items"
        )
    if plan.item is None and plan.layout in ("baskets", "lines"):
        plan.item = known.get("item")
    if plan.item is None and plan.layout == "lines":
        raise InputError(f"it is not clear which column holds the item; give --items-field{_among(plan)}")
    _recognise_labels(plan, known, rows, fields)
    if plan.item is None:
        _check_item_columns(plan, rows, fields)
    if plan.layout in ("baskets", "lines"):
        _settle_item_cells(plan, rows, fields)
    if plan.layout == "lines" and not plan.ids:
        _recognise_visits(plan, known)
    return plan


def _named_columns(header: Sequence[str], fields: Fields) -> Plan:
    def columns(flag: str, *names: str | None) -> list[int]:
        return [find_column(flag, name, header) for name in names if name not in (None, NONE) and name]

    if len(fields.time_field) > 2:
        raise InputError("--time-field: give one field, or a date and then a time of day")
    where = accepted_values(fields.where)
    return Plan(
        header,
        item=next(iter(columns("--items-field", fields.items_field)), None),
        ids=columns("--id-field", *fields.id_field),
        times=columns("--time-field", *fields.time_field),
        segment=next(iter(columns("--segment-field", fields.segment_field)), None),
        quantity=next(iter(columns("--quantity-field", fields.quantity_field)), None),
        where={find_column("--where", name, header): values for name, values in where.items()},
    )


def _among(plan: Plan) -> str:
    return f" (the columns are {listed(plan.header)})" if plan.header else " with a column's number"


def _layout(plan: Plan, known: dict[str, int], rows: Sample) -> str:
    if plan.item is not None or "item" in known:
        return "lines"
    if not plan.header:
        return "baskets"
    if shapes.looks_one_hot(plan.header, rows):
        return "onehot"
    rest = [
        index for index in plan.free if index not in known.values() and not is_row_number(plan.header[index])
    ]
    lists = [index for index in rest if most(cell.startswith("[") for cell in column_of(rows, index))]
    if len(lists) == 1:
        plan.item = lists[0]
    elif rows and len(plan.header) > 1 and not is_numbered([plan.header[index] for index in rest]):
        raise InputError(
            f"it is not clear what a row is{_among(plan)}. For order lines give --id-field and --items-field; "
            "for a column per item --layout onehot; for items such as colour=red --layout table; "
            "for an item in each cell --layout baskets"
        )
    return "baskets"


def _recognise_labels(plan: Plan, known: dict[str, int], rows: Sample, fields: Fields) -> None:
    """Fill in the id, quantity and time columns that no flag names."""
    if plan.layout == "onehot":  # a shop may well sell dates, or tickets
        known = {
            role: at for role, at in known.items() if at == 0 or not shapes.mostly_ticks(column_of(rows, at))
        }
    if not fields.id_field and "order" in known and len(plan.header) > 1:
        plan.ids = [known["order"]]
    if not fields.quantity_field and plan.item is not None:
        plan.quantity = known.get("quantity")
    if not fields.time_field:
        plan.times = _time_columns(known, rows)
    if plan.layout == "onehot":
        plan.unused.update(at for at in known.values() if not shapes.mostly_ticks(column_of(rows, at)))
        plan.ids = [at for at in plan.ids if fields.id_field or not _only_ticks(rows, at)]
        plan.times = [at for at in plan.times if fields.time_field or not _only_ticks(rows, at)]
    elif plan.layout == "baskets" and len(plan.header) > 1:
        plan.unused.update(known.values())


def _only_ticks(rows: Sample, index: int) -> bool:
    cells = column_of(rows, index)
    return shapes.mostly_ticks(cells) and len(set(cells)) < len(cells) and len(set(cells)) <= 2


def _time_columns(known: dict[str, int], rows: Sample) -> list[int]:
    if "time" not in known:
        return [known["date"]] if "date" in known else []
    cells = column_of(rows, known["time"])
    of_day = most(re.match(r"\d\d?:\d\d|0\.\d+$", cell) for cell in cells)
    if "date" in known:
        return [known["date"], known["time"]] if of_day or not cells else [known["date"]]
    # A time of day alone, or a word such as "morning", places nothing in a window.
    return (
        [known["time"]]
        if not cells or (not of_day and most(re.search(r"\d", cell) for cell in cells))
        else []
    )


def _check_item_columns(plan: Plan, rows: Sample, fields: Fields) -> None:
    """Where many columns hold items, make sure that no row number or label is among them."""
    if plan.header and is_row_number(plan.header[0]) and not _only_ticks(rows, 0):
        plan.unused.add(0)
    if plan.layout != "baskets":
        plan.unused.update(index for index, name in enumerate(plan.header) if not name)
    settled = (
        fields.id_field or 0 in plan.taken or plan.ids or (fields.layout == "baskets" and not plan.header)
    )
    labels = column_of(rows, 0)
    if plan.header:
        is_label = len(set(labels)) == len(labels) >= 3 and not is_numbered(plan.header)
    if not settled and shapes.looks_like_ids(rows) and (not plan.header or is_label):
        raise InputError(
            f"the first column ({listed(labels[:3])}, …) may hold ids or items; "
            f"give --id-field {plan.label(0)} or --id-field none"
        )
    if plan.layout == "onehot":
        for index in plan.free:
            cells = column_of(rows, index)
            counts = most(map(shapes.is_numeric, cells)) and (
                fields.layout or "0" in cells or len(cells) < len(rows)
            )
            if (
                len(cells) > 1
                and not counts
                and not most((shapes.mostly_ticks([cell]) for cell in cells), 0.5)
            ):
                raise InputError(
                    f"the column {plan.label(index)!r} holds more than true and false. If it labels the rows give "
                    "--id-field; if it counts items --layout onehot; for items such as colour=red --layout table"
                )


def _settle_item_cells(plan: Plan, rows: Sample, fields: Fields) -> None:
    """Tell a basket in one cell, or spilling over the last column, from an order line."""
    ids = [tuple(row[at] for at in plan.ids if at < len(row)) for row in rows]
    row_is_basket = not plan.ids or len(set(ids)) == len(ids)
    last = plan.item == len(plan.header) - 1
    if last and row_is_basket and most((shapes.width_of(row) > len(plan.header) for row in rows), 0.3):
        plan.item, plan.layout = None, "baskets"
        plan.unused = set(range(len(plan.header) - 1))
    if plan.item is not None:
        cells = column_of(rows, plan.item)
    else:
        cells = column_of(rows, 0) if all(shapes.width_of(row) <= 1 for row in rows) else []
    if fields.item_separator:
        plan.item_separator = None if fields.item_separator == NONE else fields.item_separator
    elif row_is_basket or most(cell.startswith("[") for cell in cells):
        plan.item_separator = shapes.separator_within(cells)
    if fields.layout or plan.item is None:
        return
    plural = folded(plan.label(plan.item)).endswith(("s", "list", "bought", "purchased"))
    if plan.item_separator or len(plan.header) == 1:
        plan.layout = "baskets"
    elif (
        row_is_basket
        and plural
        and len(rows) >= 3
        and not fields.item_separator
        and most(" " in cell for cell in cells)
    ):
        raise InputError(
            f"the column {plan.label(plan.item)!r} may hold one item a row, or several; "
            "give --item-separator space or --item-separator none"
        )
    elif (
        row_is_basket
        and len(rows) >= 5
        and not fields.id_field
        and [folded(plan.label(at)) for at in plan.ids] == ["id"]
    ):
        raise InputError(f"the column 'id' seems to number the rows; give --id-field{_among(plan)}")


def _recognise_visits(plan: Plan, known: dict[str, int]) -> None:
    """Without an order number, a basket is what one customer bought at one time."""
    if "customer" not in known or not plan.times:
        raise InputError(f"it is not clear which lines make one basket; give --id-field{_among(plan)}")
    plan.ids = [known["customer"], *plan.times]


def named_fields(fields: Fields) -> list[str]:
    names = [
        *fields.id_field,
        fields.items_field,
        *fields.time_field,
        fields.segment_field,
        fields.quantity_field,
    ]
    return [name for name in (*names, *dict(fields.where)) if name and name != NONE]


def sample_of(block: Block, width: int) -> list[list[str]]:
    """Enough rows to judge by, and fewer of a very wide table."""
    return [row for row in block.head(max(20, min(300, 50_000 // (width + 1)))) if any(row)]
