"""What field paths cannot say about a Shopify order: that it was deleted, and which of its lines were returned."""

from typing import Any

from streamfim.core.rows import Array
from streamfim.events.documents.nodes import Nodes, flatten, follow, sums_by_list
from streamfim.events.documents.paths import EACH, FieldPath
from streamfim.events.documents.rewriting import Record

CURRENT_QUANTITY: FieldPath = ("line_items", EACH, "current_quantity")
_KEYS_OF_A_DELETION = {"id", "admin_graphql_api_id"}
_RETURNED = ("return", "legacy_restock")  # values of a refunded line's restock_type
_NEVER_SHIPPED = "cancel"
_SHIPPED = ("fulfilled", "partial")  # values of a line's fulfillment_status


def may_need_rewriting(orders: Nodes) -> Array:
    """Return a mask of the orders that have no lines, or an emptied one. `rewrite_order` changes no other."""
    quantities, lengths = flatten(follow(orders, CURRENT_QUANTITY[:1]), CURRENT_QUANTITY[2:])
    is_emptied = quantities.column.where(lambda quantity: quantity == 0)
    in_doubt: Array = (lengths == 0) | (sums_by_list(is_emptied, lengths) > 0)
    return in_doubt


def rewrite_order(order: Record) -> list[Record]:
    """Make a cancel of the orders/delete webhook, and give each returned line its quantity back.

    Shopify lowers a line's `current_quantity` both for an edit and for a return, but only the edit undoes the purchase.
    """
    if "id" in order and order.keys() <= _KEYS_OF_A_DELETION:
        return [{"id": order["id"], "cancel": True}]
    emptied_lines = [line for line in order.get("line_items") or () if line and line.get("current_quantity") == 0]
    if emptied_lines:
        returned_ids = _returned_line_ids(order.get("refunds") or [])
        for line in emptied_lines:
            was_shipped = line.get("fulfillment_status") in _SHIPPED  # an edit cannot remove such a line
            if was_shipped or line.get("id") in returned_ids:
                line["current_quantity"] = line.get("quantity")
    return [order]


def _returned_line_ids(refunds: list[Record]) -> set[Any]:
    """Find the lines that came back or were paid back. An edit is listed as a refund too, but moves no money."""
    line_ids = set()
    for refund in refunds:
        moved_money = bool(refund.get("transactions"))
        for refunded in refund.get("refund_line_items") or ():
            restock_type = refunded.get("restock_type")
            if restock_type in _RETURNED or (moved_money and restock_type != _NEVER_SHIPPED):
                line_ids.add(refunded.get("line_item_id"))
    return line_ids - {None}
