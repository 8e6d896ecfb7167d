"""Detects a file's format and its delimiter from its first bytes, with the ending of its name as a hint."""

import re

from streamfim.core.errors import InputError
from streamfim.events.files.errors import AmbiguousTableError
from streamfim.events.files.source import ASK_ENCODING, HEAD_BYTES
from streamfim.events.tables.heuristics import most, mostly_lists

_FORMAT_BY_MAGIC = {
    b"PAR1\x15": "parquet",
    b"PK\x03\x04": "xlsx",  # a zip archive
    b"\xd0\xcf\x11\xe0": "xlsx",  # the older xls, which the same library reads
}
_FORMAT_BY_SUFFIX = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".basket": "basket",
    ".parquet": "parquet",
}
_UTF16_BYTE_ORDER_MARKS = (b"\xff\xfe", b"\xfe\xff")

# An array of objects or of lists, or an array or object that is laid out over several lines.
_JSON_DOCUMENT_START = re.compile(rb"\s*(\[\s*([\[{]|[\r\n])|\{\s*[\r\n]\s*\")")
# An object, or a list of items.
_JSON_LINE_START = re.compile(rb'\s*(\{\s*["}]|\[\s*("|\]|\d+\s*,|\d+\]\s*[\r\n]))')
_JSON_ARRAY_ON_LATER_LINE = re.compile(rb'[\r\n]\[\s*[\r\n]\s*[\[{]\s*"')
_JSON_OBJECT_ON_LATER_LINE = re.compile(rb'[\r\n] *\{ *"[^"\r\n]*" *:')

_ARFF_START = re.compile(rb"(\s*%[^\r\n]*[\r\n])*\s*@relation\b", re.IGNORECASE)
_COMMENTS = rb"(\s*[#%@][^\r\n]*[\r\n])*\s*"
# What would otherwise be read as items, or be rejected line by line.
_OTHER_KINDS = {
    re.compile(_COMMENTS + rb"\d[\d ]*:[\d.]+:[\d. ]+\s*($|[\r\n])"): (
        "a utility file of SPMF, whose lines are items:total:utilities; keep only the part before the first colon"
    ),
    re.compile(_COMMENTS + rb"[\d<> ]+ -1[-\d<> ]* -2\s*($|[\r\n])"): (
        "a sequence file of SPMF, in which -1 ends a basket and -2 a sequence; put each basket on a line of its own"
    ),
    re.compile(
        rb"\s*(\[\s*)?\{\s*'[^'\r\n]*'\s*:"
    ): "Python's dicts as print writes them, not JSON; write them with json.dumps",
    re.compile(rb"Obj\x01"): "an Avro container file; save it as Parquet or JSON, or send its records to a topic",
    re.compile(rb"\s*<(\?xml|!DOCTYPE|html)", re.IGNORECASE): "XML or a web page; save the orders as CSV, xlsx or JSON",
    re.compile(rb"%PDF-"): "a PDF; save the orders as CSV, xlsx or JSON",
    re.compile(rb"SQLite format 3"): "an SQLite database; export the orders as CSV",
}

_DELIMITERS = "\t,;|"  # in the order of preference
_DELIMITER_SAMPLE_LINES = 300
_DECLARED_DELIMITER = re.compile(r'"?sep=([^"\r\n])"?[\r\n]')  # a first line that Excel obeys
_QUOTED_CELL = re.compile(r'"[^"]*("|$)')
_FIMI_COMMENT = re.compile(r"^[#%@].*", re.MULTILINE)
_FIMI_LINE = re.compile(r"[\d ]+|[#%@].*")


def detect_binary_format(head: bytes) -> str | None:
    """Return "parquet" or "xlsx" if the first bytes are those of such a file, and otherwise None."""
    for magic, format in _FORMAT_BY_MAGIC.items():
        if head.startswith(magic):
            return format
    return None


def detect_text_format(head: bytes, suffix: str) -> str:
    """Return the format of a text: JSON by its content, else what the suffix says, else "csv".

    Raises InputError if it looks like UTF-16, binary data, or a kind of file that is not read.
    """
    for pattern, kind in _OTHER_KINDS.items():
        if pattern.match(head[:HEAD_BYTES]) and not re.match(rb"\d\d:\d\d:\d\d\s", head):
            raise InputError(f"it is {kind}")
    if _ARFF_START.match(head[:HEAD_BYTES]):
        return "arff"
    start = head[:200]
    has_many_nulls = start.count(b"\0") > len(start) // 4
    if has_many_nulls or head.startswith(_UTF16_BYTE_ORDER_MARKS):
        raise InputError(f"it is not UTF-8 text; {ASK_ENCODING}")
    if _JSON_DOCUMENT_START.match(head):
        return "json"
    if _JSON_LINE_START.match(head):
        return "jsonl"
    if _JSON_ARRAY_ON_LATER_LINE.search(head[:1_000]):  # below a comment, which the JSON error will then point to
        return "json"
    if _JSON_OBJECT_ON_LATER_LINE.search(head[:10_000]):  # only the first line is broken
        return "jsonl"
    return _FORMAT_BY_SUFFIX.get(suffix, "csv")


def detect_delimiter(head: bytes, suffix: str) -> str:
    """Return the delimiter that the text declares, or else the one that most of its first lines have.

    Raises AmbiguousTableError if two are equally likely.
    """
    text = head[:HEAD_BYTES].decode(errors="replace")
    if declared := _DECLARED_DELIMITER.match(text):
        return declared[1]

    lines = _first_lines_without_quotes(text, suffix)
    if mostly_lists(map(str.strip, lines)) and "\t" not in text:  # each line is one cell
        return "\t"
    line_counts = {delimiter: sum(delimiter in line for line in lines) for delimiter in _DELIMITERS}
    highest_count = max(line_counts.values())
    commonest = [delimiter for delimiter, count in line_counts.items() if count and count == highest_count]
    lines_with_spaces = [line for line in lines if " " in line.strip()]

    if suffix == ".dat" and (not commonest or commonest[0] == "\t" or highest_count < len(lines_with_spaces)):
        return " "
    if suffix == ".tsv" and line_counts["\t"]:
        return "\t"
    if commonest:
        return _break_tie(commonest, len(lines))
    if lines_with_spaces and all(map(_FIMI_LINE.fullmatch, lines)):
        return " "
    mostly_spaces = len(lines_with_spaces) > 1 and most((line in lines_with_spaces for line in lines), share=0.5)
    if mostly_spaces and suffix not in (".csv", ".tsv"):
        raise AmbiguousTableError("spaces may separate items", "give --delimiter space, or else --delimiter ,")
    return "\t" if suffix == ".tsv" else ","


def _first_lines_without_quotes(text: str, suffix: str) -> list[str]:
    """Return the first lines that are not blank, with the delimiters in quoted cells and in comments taken out."""
    if suffix == ".dat":
        text = _FIMI_COMMENT.sub("", text)
    lines = _QUOTED_CELL.sub("_", text).splitlines()
    return [line for line in lines[:_DELIMITER_SAMPLE_LINES] if line.strip()]


def _break_tie(delimiters: list[str], line_count: int) -> str:
    """Choose among delimiters that equally many lines have. A tab wins, and so does a comma in a single line."""
    preferred = delimiters[0]
    if len(delimiters) == 1 or preferred == "\t" or (preferred == "," and line_count == 1):
        return preferred
    raise AmbiguousTableError(f"cells may be separated by {preferred!r} or by {delimiters[1]!r}", "give --delimiter")
