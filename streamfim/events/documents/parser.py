"""Parsing the records of a batch one by one into Python objects, and saying why one cannot be parsed."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streamfim.core.outages import Blame, blame
from streamfim.events.documents.field_paths import CANCEL_PATH, FieldPaths
from streamfim.events.documents.json_lists import JsonNodes
from streamfim.events.documents.nesting import TOO_DEEP
from streamfim.events.documents.nodes import Nodes, ObjectNodes, follow
from streamfim.events.documents.paths import document_type
from streamfim.events.documents.rewriting import WRONG_TYPE, Record, RewriteError
from streamfim.events.documents.scalars import read_flags
from streamfim.events.rejections import NOT_UTF8, NOT_WANTED, Rejections

Load = Callable[[Any], Any]  # parses one record into a document, or raises
Loader = Callable[[Any], Load]  # makes the `Load` for a type that msgspec knows

_ENCODED_TWICE = (
    "JSON that was encoded twice, so that it is one string; mend the producer, "
    "or give --decoder-option encoded_twice=true"
)
_JSON_IN_A_STRING = re.compile(rb'\s*"\s*\{')
_INDEX = re.compile(r"\[\d+\]")
_PLACE_IN_ERROR = re.compile(r" - at `\$\.?(.*)`$")


class Format(NamedTuple):
    """How single records are parsed."""

    loader: Loader
    unparsable: str  # the reason for which a record that is not in the format at all is rejected
    is_json: bool = False  # then the loader can leave a value as `msgspec.Raw`


class ObjectParser:
    """Parses records into structs that hold what the paths reach. A malformed one never costs its neighbours.

    A record that does not fit the struct is rejected, or skipped if --where rules it out: other kinds of event on a
    topic may use the same keys for other things. An error that may be an outage is raised.
    """

    def __init__(self, format: Format, paths: FieldPaths) -> None:
        self._unparsable = format.unparsable
        self._conditions = paths.conditions
        self._raw_path = paths.plain_list() if format.is_json else None
        self._load_document = format.loader(document_type(paths.all(), self._raw_path))
        self._load_record = format.loader(Record | None)
        self._load_filtered_fields = format.loader(document_type([*paths.conditions.paths, CANCEL_PATH]))

    def documents(self, records: Sequence[Any], rejections: Rejections) -> Nodes:
        """Return a document for each record, which is null if the record has been left out."""
        documents = self._load_all(self._load_document, records, rejections, may_skip=True)
        return JsonNodes(documents, self._raw_path) if self._raw_path else ObjectNodes(documents)

    def whole(
        self, records: Sequence[Any], convert: Callable[[Record | None], Any], rejections: Rejections
    ) -> list[Any]:
        """Return what `convert` makes of each whole record, or None if the record has been left out."""
        return self._load_all(lambda record: convert(self._load_record(record)), records, rejections, may_skip=False)

    def _load_all(self, load: Load, records: Sequence[Any], rejections: Rejections, may_skip: bool) -> list[Any]:
        loaded: list[Any] = []
        remaining = map(load, records)
        while len(loaded) < len(records):
            try:
                # One call parses them all. If it raises, the list keeps what it had taken,
                # and `remaining` goes on after the record that failed.
                loaded.extend(remaining)
            except Exception as error:  # a third party's parser may raise anything
                if _may_be_outage(error):
                    raise
                position = len(loaded)
                reason = self._reason_for(error, records[position])
                is_misfit = isinstance(error, msgspec.ValidationError)
                if may_skip and is_misfit and self._is_filtered_out(records[position]):
                    rejections.skip(position, NOT_WANTED)
                else:
                    rejections.reject(position, reason)
                loaded.append(None)
        return loaded

    def _is_filtered_out(self, record: Any) -> bool:
        """Tell whether --where rules out a record, judged by the filtered fields alone."""
        if not self._conditions.where:
            return False
        try:
            documents = ObjectNodes([self._load_filtered_fields(record)])
        except Exception as error:
            if _may_be_outage(error):
                raise
            return False
        plain_cancels = read_flags(follow(documents, CANCEL_PATH).values())
        return not self._conditions.judge(documents, plain_cancels, np.zeros(1, bool)).is_wanted[0]

    def _reason_for(self, error: Exception, record: Any) -> str:
        """Say why a record could not be parsed, without quoting it as the error might."""
        if isinstance(error, RewriteError):
            return str(error)
        # msgspec tells some failures apart only in its messages. The keys in them are those of the flags.
        if isinstance(error, msgspec.ValidationError):
            if place := _PLACE_IN_ERROR.search(str(error)):
                return f"{WRONG_TYPE}: {_INDEX.sub('[]', place[1])}"
            is_encoded_twice = isinstance(record, bytes) and _JSON_IN_A_STRING.match(record)
            return _ENCODED_TWICE if is_encoded_twice else "not an object"
        if isinstance(error, RecursionError):
            return TOO_DEEP
        if "UTF-8" in str(error).upper():
            return NOT_UTF8
        return self._unparsable


def _may_be_outage(error: Exception) -> bool:
    """Tell whether a parser's error may be no fault of the record. The decoder's guard then has the last word."""
    return not isinstance(error, msgspec.MsgspecError) and blame(error) is not Blame.RECORD
