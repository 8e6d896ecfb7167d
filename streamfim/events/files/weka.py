"""Reads Weka's ARFF, dense or sparse, as a table."""

import re
from typing import Any

import arff

from streamfim.core.errors import InputError
from streamfim.events.files.source import ASK_ENCODING
from streamfim.events.values import BOOLEAN_STYLES

_SPARSE_DATA = re.compile(r"^@data\s*(^%.*\s*)*^\s*\{", re.IGNORECASE | re.MULTILINE)
_TRUE_WORDS = {word for style in BOOLEAN_STYLES for word in style.true_words}


def read_arff(content: bytes) -> tuple[list[str], list[list[Any]]]:
    """Return the attributes' names, and the rows. Raises InputError."""
    try:
        text = content.decode().replace("\r\n", "\n").replace("\r", "\n")
        is_sparse = _SPARSE_DATA.search(text) is not None
        document = arff.loads(text, return_type=arff.LOD if is_sparse else arff.DENSE)
    except UnicodeError:
        raise InputError(f"the text is not UTF-8; {ASK_ENCODING}") from None
    except (arff.ArffException, ValueError) as error:
        raise InputError(f"it is not valid ARFF: {error}") from None
    names = [name for name, _ in document["attributes"]]
    if not is_sparse:
        return names, document["data"]
    omitted = [_omitted_value(kind) for _, kind in document["attributes"]]
    return names, [list(map(row.get, range(len(names)), omitted)) for row in document["data"]]


def _omitted_value(kind: str | list[str]) -> object:
    """A sparse row leaves out zeros, and an attribute's first value. Of `{t}`, people mean by that an absent item."""
    if isinstance(kind, str):
        return None if kind == "STRING" else 0
    return None if str(kind[0]).casefold() in _TRUE_WORDS else kind[0]
