"""Turning Debezium's changes to a table of order lines into versions and deletes of those lines."""

from collections.abc import Iterable
from datetime import UTC, date, datetime
from itertools import chain
from typing import Any

import xxhash

from streamfim.config.fields import NONE, Fields
from streamfim.core.errors import InputError
from streamfim.core.text import NO_VALUE_WORDS
from streamfim.events.documents.column_types import row_columns
from streamfim.events.documents.paths import alternatives, parse_path
from streamfim.events.documents.presets.debezium_rows import column_schemas, readable_row
from streamfim.events.documents.rewriting import Record
from streamfim.events.values import cell_name, joined_id

OPERATIONS = ("r", "c", "u", "d")  # read by a snapshot, create, update and delete: the sequence of a row's life
DEFAULT_TIME_FIELD = "after.created_at"

# The keys that the rewriter adds to a change, for the preset's flags to name.
ORDER_KEY = "__order"
LINE_KEY = "__line"
VERSION_KEY = "__version"
DELETE_KEY = "__delete"

_CHANGE_KEYS = ("payload", "before", "after", "source", "op", "transaction", "ts_ms", "ts_us", "ts_ns")
_ORDER_COLUMN = "order_id"
_SHOP_COLUMN = "shop_id"
_LINE_COLUMNS = ("id", "line_id", "order_line_id", "line_item_id", "order_item_id", "line_number", "line_no")
# PostgreSQL logs only the key of an old row by default. Debezium fills the other columns with these.
_EPOCH = (date(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC), "1970-01-01T00:00:00Z", "1970-01-01T00:00:00.000000Z")
_PLACEHOLDERS = (None, "", 0, "0", *_EPOCH)

_BINLOG_POSITION_BITS = 32
_BINLOG_ROW_BITS = 8

_OLD_ROW_LACKS_ORDER = "a deleted row lacks its order's id, its line or its version; set REPLICA IDENTITY FULL"
_NO_LINE_KEY = (
    "a changed row has no known key, and its old values are missing; give --line-field, or set REPLICA IDENTITY FULL"
)


class ChangeRewriter:
    """Rewrites a change so that the row it speaks of is always under `after`, with or without `payload.` in front.

    A change gives one record, or two if the row has left its order or its line: a delete there, and the new row.
    """

    def __init__(self, fields: Fields) -> None:
        self._finds_order = fields.id_field == (ORDER_KEY,)
        self._finds_line = fields.line_field == LINE_KEY
        self._finds_time = fields.time_field == (DEFAULT_TIME_FIELD,)
        self._items = _columns("--items-field", [fields.items_field])
        self._quantities = _columns("--quantity-field", [fields.quantity_field])
        self._times = _columns("--time-field", fields.time_field[:1])
        self._lines = _columns("--line-field", [fields.line_field])
        self._versions = _columns("--version-field", [fields.version_field])
        self._id_parts = [columns for text in fields.id_field if (columns := _columns("--id-field", [text]))]

        id_columns = [*chain.from_iterable(self._id_parts), _ORDER_COLUMN, _SHOP_COLUMN]
        self._line_candidates = [name for name in _LINE_COLUMNS if name not in id_columns]
        # A row in which one of these changes is no longer the line that it was.
        self._placing_columns = [
            *id_columns,
            *self._lines,
            *_columns("--segment-field", [fields.segment_field]),
            *_columns("--where", dict(fields.where)),
        ]

    def __call__(self, record: Record) -> list[Record]:
        """Rewrite one change. Any other record, such as a truncate, stays as it is. Raises InputError."""
        change = record.get("payload", record)
        if change is None:
            return []
        if change.get("op") not in OPERATIONS:
            return [change]

        schemas = column_schemas(record.get("schema"))
        old_row = readable_row(change.get("before") or {}, schemas, self._quantities, self._times)
        if change["op"] == "d":
            return [self._deletion(change, old_row)]

        new_row = readable_row(change.get("after") or {}, schemas, self._quantities, self._times)
        has_no_item = _first_value(new_row, self._items) is None and any(name in new_row for name in self._items)
        new = self._record(change, new_row, is_delete=has_no_item)
        if change["op"] != "u":
            return [new]
        if self._is_partial(old_row):
            if self._is_known_by_content(new_row):
                raise InputError(_NO_LINE_KEY)
            return [new]
        has_moved = any(old_row[name] != new_row.get(name) for name in self._placing_columns if name in old_row)
        if has_moved or self._line(old_row) != new[LINE_KEY]:
            return [self._record(change, old_row, is_delete=True), new]
        return [new]

    def _deletion(self, change: Record, row: Record) -> Record:
        """Make the delete of a row. Raises InputError if too little of the row was logged to tell what it deletes."""
        if not self._is_partial(row):
            return self._record(change, row, is_delete=True)
        line_columns = self._lines or self._key_columns(row)
        # A line may well have the number 0.
        row = {
            name: None if value in _PLACEHOLDERS and name not in line_columns else value for name, value in row.items()
        }
        needed = [*self._id_parts, self._versions, line_columns]
        if self._finds_order:
            needed += [[_ORDER_COLUMN], [_SHOP_COLUMN] if _SHOP_COLUMN in row else []]
        if any(columns and _first_value(row, columns) is None for columns in needed):
            raise InputError(_OLD_ROW_LACKS_ORDER)
        if self._is_known_by_content(row):
            raise InputError(_NO_LINE_KEY)
        return self._record(change, row, is_delete=True)

    def _record(self, change: Record, row: Record, *, is_delete: bool) -> Record:
        """Make the record of a row. Raises InputError if the row lacks a column that says which line it is."""
        if any(_first_value(row, columns) is None for columns in self._id_parts):
            raise InputError("the row has no value for --id-field")
        if self._lines and _first_value(row, self._lines) is None:
            raise InputError("the row has no value for --line-field")
        source = change.get("source") or {}
        record = {
            **change,
            "after": row,
            ORDER_KEY: _order_id(row) if self._finds_order else None,
            LINE_KEY: self._line(row),
            VERSION_KEY: _log_position(change) * len(OPERATIONS) + OPERATIONS.index(change["op"]),
            DELETE_KEY: is_delete,
        }
        if self._finds_time and _first_value(row, self._times) is None and source.get("ts_ms"):
            record["after"] = {**row, self._times[0]: int(source["ts_ms"]) / 1000}
        return {**record, "payload": record}

    def _is_partial(self, old_row: Record) -> bool:
        """Tell whether an old row holds only its key, which leaves at most one of the item, quantity and time."""
        return sum(value not in _PLACEHOLDERS for value in self._content(old_row)) <= 1

    def _is_known_by_content(self, row: Record) -> bool:
        return self._finds_line and not self._key_columns(row)

    def _key_columns(self, row: Record) -> list[str]:
        return [name for name in self._line_candidates if name in row] if self._finds_line else []

    def _line(self, row: Record) -> Any:
        """Return a row's key. A row without one is known by its item, quantity and time."""
        if not self._finds_line:
            return None
        key = _first_value(row, self._line_candidates)
        return xxhash.xxh3_64_hexdigest(ascii(self._content(row)).encode()) if key is None else key

    def _content(self, row: Record) -> list[Any]:
        return [_first_value(row, columns) for columns in (self._items, self._quantities, self._times)]


def _columns(flag: str, texts: Iterable[str | None]) -> list[str]:
    """Return the columns that a flag's paths name. Raises InputError for a path to something that no change has."""
    paths = [parse_path(flag, text) for text in texts if text and text != NONE]
    for first_key, *_ in chain.from_iterable(map(alternatives, paths)):
        if first_key not in (*_CHANGE_KEYS, ORDER_KEY, LINE_KEY, VERSION_KEY):
            raise InputError(f"{flag}: a Debezium change has no {first_key!r}; for a column, write after.{first_key}")
    return list(chain.from_iterable(map(row_columns, paths)))


def _first_value(row: Record, columns: list[str]) -> Any:
    return next((row[name] for name in columns if row.get(name) not in (None, "")), None)


def _order_id(row: Record) -> str:
    order = cell_name(row.get(_ORDER_COLUMN))
    if not order or order in NO_VALUE_WORDS:
        raise InputError(f"the row has no {_ORDER_COLUMN}; see --id-field")
    shop = cell_name(row.get(_SHOP_COLUMN))
    return joined_id([shop, order]) if shop else order


def _log_position(change: Record) -> int:
    """Return a number that rises from one change of a row to the next: its place in the log, or else its time."""
    source = change.get("source") or {}
    if source.get("lsn") is not None:  # PostgreSQL
        return int(source["lsn"])
    if source.get("file"):  # MySQL and MariaDB, whose files have names such as mysql-bin.000003
        file_number = int(source["file"].rpartition(".")[2])
        position = file_number << _BINLOG_POSITION_BITS | int(source.get("pos") or 0)
        return position << _BINLOG_ROW_BITS | min(int(source.get("row") or 0), 2**_BINLOG_ROW_BITS - 1)
    if change["op"] == "r" and ("lsn" in source or "file" in source):
        return 0  # an incremental snapshot has no place in the log, and a time cannot be compared with one
    return int(source.get("ts_ms") or change.get("ts_ms") or 0)
