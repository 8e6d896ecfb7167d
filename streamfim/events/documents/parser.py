"""Parsing the payloads of a batch into documents, and saying why one cannot be parsed."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streamfim.core.errors import InputError
from streamfim.core.limits import MAX_EVENT_BYTES
from streamfim.core.outages import Blame, blame
from streamfim.core.rows import Array
from streamfim.events.documents.nesting import MAX_NESTING, is_nested_too_deeply
from streamfim.events.rejections import NOT_WANTED, TOMBSTONE, Rejections

Load = Callable[[bytes], Any]  # parses one payload into a document, or raises
Loader = Callable[[Any], Load]  # makes the `Load` for a type that msgspec knows
Record = dict[str, Any]
# Turns a record into those that field paths can read, or into none for a tombstone. Raises InputError to reject it.
Rewrite = Callable[[Record], list[Record]]

_TOO_DEEP = "nested too deeply"
_WRONG_TYPE = "a field has the wrong type"


class Parsed(NamedTuple):
    """The documents of a batch. Each record has at least one, which is None if the record has been left out."""

    documents: list[Any]
    records: Array | slice  # for each document, the position of its record
    rejections: Rejections  # names the documents by their positions


class DocumentParser:
    """Parses payloads into structs of one type, by way of `rewrite` if that is given.

    A payload that does not fit the type is rejected, or skipped if `is_filtered_out` says so: other kinds of event on
    a topic may use the same keys for other things. `unparsable` is the reason for one that is not in the format at all.
    With `is_json`, the limit on nesting is checked first.
    """

    def __init__(
        self,
        loader: Loader,
        struct: type,
        rewrite: Rewrite | None,
        is_filtered_out: Callable[[bytes], bool],
        unparsable: str,
        is_json: bool,
    ) -> None:
        self._load = _rewriting_load(loader, struct, rewrite) if rewrite else loader(struct)
        self._loads_lists = rewrite is not None
        self._is_filtered_out = is_filtered_out
        self._unparsable = unparsable
        self._is_json = is_json

    def parse(self, payloads: Sequence[bytes | None], offsets: Array) -> Parsed:
        """Parse a batch. A malformed payload never costs its neighbours. An error that may be an outage is raised."""
        rejections = Rejections(offsets)
        usable = _blank_unusable(payloads, rejections)
        if self._is_json:
            usable = _blank_too_deep(usable, rejections)
        loaded = self._load_all(usable, rejections)
        if not self._loads_lists:
            return Parsed(loaded, slice(None), rejections)

        rejections.skip(np.array([not documents for documents in loaded], bool), TOMBSTONE)
        lists = [documents or [None] for documents in loaded]
        records = np.repeat(np.arange(len(lists)), np.fromiter(map(len, lists), np.int64))
        rejections.rearrange(records)
        return Parsed(list(chain.from_iterable(lists)), records, rejections)

    def _load_all(self, payloads: Sequence[bytes], rejections: Rejections) -> list[Any]:
        loaded: list[Any] = []
        remaining = map(self._load, payloads)
        while len(loaded) < len(payloads):
            try:
                # One call parses them all. If it raises, the list keeps what it had taken,
                # and `remaining` goes on after the payload that failed.
                loaded.extend(remaining)
            except Exception as error:  # a third party's parser may raise anything
                position = len(loaded)
                if payloads[position] and may_be_outage(error):
                    raise
                if isinstance(error, msgspec.ValidationError) and self._is_filtered_out(payloads[position]):
                    rejections.skip(position, NOT_WANTED)
                else:
                    rejections.reject(position, self._reason_for(error))
                loaded.append(None)
        return loaded

    def _reason_for(self, error: Exception) -> str:
        """Say why a payload could not be parsed, without quoting it as the error might."""
        if isinstance(error, _RewriteError):
            return str(error)
        # msgspec tells some failures apart only in its messages.
        if isinstance(error, msgspec.ValidationError):
            names_a_field = " - at " in str(error)
            return _WRONG_TYPE if names_a_field else "not an object"
        if isinstance(error, RecursionError):
            return _TOO_DEEP
        if "UTF-8" in str(error).upper():
            return "not UTF-8 text"
        return self._unparsable


def may_be_outage(error: Exception) -> bool:
    """Tell whether a parser's error may be no fault of the payload. The decoder's guard then has the last word."""
    return not isinstance(error, msgspec.MsgspecError) and blame(error) is not Blame.RECORD


class _RewriteError(Exception):
    """A record was parsed, but cannot be rewritten. The message is the reason."""


def _rewriting_load(loader: Loader, struct: type, rewrite: Rewrite) -> Load:
    """Make the function that turns a payload into a list of documents."""
    load_record = loader(Record | None)  # a dump of a topic has `null` for a tombstone

    def load(payload: bytes) -> list[Any]:
        record = load_record(payload)
        try:
            rewritten = [] if record is None else rewrite(record)
        except InputError as error:
            raise _RewriteError(error) from None
        except (AttributeError, LookupError, TypeError, ValueError):
            raise _RewriteError(_WRONG_TYPE) from None
        return [msgspec.convert(each, struct) for each in rewritten]

    return load


def _blank_unusable(payloads: Sequence[Any], rejections: Rejections) -> Sequence[bytes]:
    """Leave out tombstones and payloads that are too large, and put empty bytes in their places."""
    if None not in payloads and max(map(len, payloads), default=0) <= MAX_EVENT_BYTES:
        return payloads
    sizes = np.array([-1 if payload is None else len(payload) for payload in payloads])
    rejections.skip(sizes < 0, TOMBSTONE)
    rejections.reject(sizes > MAX_EVENT_BYTES, f"larger than {MAX_EVENT_BYTES >> 20} MiB")
    return [payload if payload and len(payload) <= MAX_EVENT_BYTES else b"" for payload in payloads]


def _blank_too_deep(payloads: Sequence[bytes], rejections: Rejections) -> Sequence[bytes]:
    """Reject JSON that is nested beyond the limit, and put empty bytes in its place."""
    if max(map(len, payloads), default=0) <= MAX_NESTING:
        return payloads
    is_too_deep = list(map(is_nested_too_deeply, payloads))
    rejections.reject(np.array(is_too_deep), _TOO_DEEP)
    return [b"" if too_deep else payload for payload, too_deep in zip(payloads, is_too_deep, strict=True)]
