"""Rewriting whole records, one by one, where a preset must do what field paths cannot say."""

from collections.abc import Callable
from typing import Any

import msgspec

from streamfim.core.errors import InputError

Record = dict[str, Any]
# Turns a record into those that field paths can read, or into none for a tombstone. Raises InputError to reject it.
Rewrite = Callable[[Record], list[Record]]

WRONG_TYPE = "a field has the wrong type"


class RewriteError(Exception):
    """A record was parsed, but cannot be rewritten. The message is the reason."""


def rewritten_documents(rewrite: Rewrite, struct: type, record: Record | None) -> list[Any]:
    """Return the documents that a record becomes. A dump of a topic has None for a tombstone."""
    try:
        rewritten = [] if record is None else rewrite(record)
    except InputError as error:
        raise RewriteError(error) from None
    except (AttributeError, LookupError, TypeError, ValueError):
        raise RewriteError(WRONG_TYPE) from None
    return [msgspec.convert(each, struct) for each in rewritten]
