"""Settles which of a table's order lines make one basket, and which of them cancel it."""

from itertools import pairwise

from streamfim.config.fields import Fields
from streamfim.core.errors import InputError
from streamfim.events.tables.profile import ColumnProfile, Profile
from streamfim.events.tables.roles import ColumnRoles, Flag, as_command_line, columns_hint

_CANCELLED = {"cancelled", "canceled", "wc-cancelled", "voided", "failed"}


def group_lines(roles: ColumnRoles, profile: Profile, fields: Fields) -> None:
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
            raise InputError(f"it is not clear which lines make one basket; it may be {flag}{columns_hint(roles)}")
    if not roles.ids:
        raise InputError(f"it is not clear which lines make one basket; give --id-field{columns_hint(roles)}")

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


def assign_cancels(roles: ColumnRoles, profile: Profile) -> None:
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
