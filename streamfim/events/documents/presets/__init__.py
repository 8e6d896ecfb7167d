"""The sources that --preset knows: the field flags that read each, and what flags alone cannot say about it."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from streamfim.config.fields import Fields
from streamfim.core.rows import Array
from streamfim.events.documents.conditions import FieldFilter
from streamfim.events.documents.nodes import Nodes
from streamfim.events.documents.paths import FieldPath
from streamfim.events.documents.presets import debezium, shopify
from streamfim.events.documents.rewriting import Rewrite

_Assignments = tuple[tuple[str, str], ...]
_SEGMENT_TIME = "timestamp ?? originalTimestamp"


class Preset(NamedTuple):
    """How the records of one source are read. With the defaults, these are plain events."""

    fields: Fields = Fields()
    default_quantity: int | None = None  # of a line that has none
    items_are_optional: bool = False  # a null or empty list of lines then says nothing about its order, and is skipped
    partial_updates: FieldFilter | None = None  # the records that may lack even the key of that list
    cancels_are_final: bool = False  # a cancel has no version, so that no later record reinstates its order
    delete_field: str | None = None  # true in a record that is a delete, whatever its items
    rewriter: Callable[[Fields], Rewrite] | None = None  # is given the flags that are in force
    # Rewriting is slow. If few records need it, this gives a mask of those that may, by looking at these paths.
    may_need_rewriting: Callable[[Nodes], Array] | None = None
    rewriter_looks_at: tuple[FieldPath, ...] = ()


PRESETS = {
    "shopify": Preset(
        Fields(
            items_field="line_items[].sku",
            quantity_field="line_items[].current_quantity ?? line_items[].quantity",
            time_field=("created_at",),
            customer_field="customer.id",
            version_field="updated_at",
            cancel_where=(("cancelled_at", "*"),),
            where=(("test", "false"), ("test", "")),
        ),
        rewriter=lambda fields: shopify.rewrite_order,
        may_need_rewriting=shopify.may_need_rewriting,
        rewriter_looks_at=(shopify.CURRENT_QUANTITY,),
    ),
    "segment": Preset(
        Fields(
            id_field=("properties.order_id",),
            items_field="properties.products[].sku ?? properties.products[].product_id",
            quantity_field="properties.products[].quantity",
            time_field=(_SEGMENT_TIME,),
            customer_field="userId ?? anonymousId",
            version_field=_SEGMENT_TIME,
            cancel_where=(("event", "Order Cancelled"), ("event", "Order Canceled")),
            where=(("event", "Order Completed"), ("event", "Order Updated")),
        ),
        default_quantity=1,
        items_are_optional=True,
        partial_updates=FieldFilter(("event",), {"Order Updated"}),
        cancels_are_final=True,
    ),
    "ga4": Preset(
        Fields(
            id_field=("ecommerce.transaction_id",),
            items_field="items[].item_id",
            quantity_field="items[].quantity",
            time_field=("event_timestamp",),
            customer_field="user_id ?? user_pseudo_id",
            where=(("event_name", "purchase"),),
        ),
        default_quantity=1,
        items_are_optional=True,
    ),
    "debezium": Preset(
        Fields(
            id_field=(debezium.ORDER_KEY,),
            items_field="after.sku",
            quantity_field="after.quantity ?? after.qty",
            time_field=(debezium.DEFAULT_TIME_FIELD,),
            version_field=debezium.VERSION_KEY,
            line_field=debezium.LINE_KEY,
            where=tuple(("op", operation) for operation in debezium.OPERATIONS),
        ),
        default_quantity=1,
        delete_field=debezium.DELETE_KEY,
        rewriter=debezium.ChangeRewriter,
    ),
}


def preset_in_force(given: Fields) -> Preset:
    """Return the preset that the flags name, with each flag that was given in place of the preset's own part."""
    if given.preset is None:
        return Preset(given)
    preset = PRESETS[given.preset]
    own = preset.fields
    fields = replace(
        given,
        id_field=given.id_field or own.id_field,
        items_field=given.items_field or own.items_field,
        time_field=given.time_field or own.time_field,
        quantity_field=given.quantity_field or own.quantity_field,
        customer_field=given.customer_field or own.customer_field,
        version_field=given.version_field or own.version_field,
        line_field=given.line_field or own.line_field,
        cancel_where=_merged(given.cancel_where, own.cancel_where),
        where=_merged(given.where, own.where),
    )
    default_quantity = None if given.quantity_field else preset.default_quantity  # or a misspelling would go unseen
    cancels_are_final = preset.cancels_are_final and not given.version_field
    return preset._replace(fields=fields, default_quantity=default_quantity, cancels_are_final=cancels_are_final)


def _merged(given: _Assignments, own: _Assignments) -> _Assignments:
    """Join the conditions. One that is given replaces the preset's own on the same field."""
    given_fields = dict(given)
    return (*given, *((field, value) for field, value in own if field not in given_fields))
