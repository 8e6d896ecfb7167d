"""The `meta` field of each kind of snapshot.

These are typed dicts because readers and publisher plugins get `meta` as the JSON object that is stored.
"""

import secrets
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NotRequired, TypedDict, cast

import msgspec

from streamfim.core.errors import DamageError, NewerFormatError

VERSION = 2
PARTNERS_VERSION = 1
# Two of the sentences in `incomplete`. A snapshot outlives its workers, so neither says that anyone is reading.
NO_SOURCE_READ = "No source has been read yet."
BACKLOG_UNREAD = "A backlog has not been read yet."
VERSION_1_BACKLOG = "A backlog is still being read."
STORE_HAS_LOST = "The store has lost"  # begins the one sentence that ends when a source has been read again
REPUBLISH_ADVICE = "Restart the worker that mines, which publishes every snapshot again"
Instant = Annotated[str, msgspec.Meta(description="A time in ISO 8601.")]


class Bounds(TypedDict):
    """A period's start and end, each null where it has none."""

    start: Instant | None
    end: Instant | None


class Period(Bounds):
    """A period and its number of baskets: a window, or one of the two periods that changes compare."""

    baskets: int


class MeasureMeta(TypedDict):
    """What a reader needs in order to show a measure without its plugin."""

    name: str
    summary: str
    formula: str
    neutral: float | None
    lower_is_better: bool


class _SnapshotName(TypedDict):
    id: str
    stream: str
    window: str
    segment: str | None


class _Threshold(TypedDict):
    min_count: Annotated[int, msgspec.Meta(description="The threshold in force.")]
    raised_from: Annotated[
        int | None, msgspec.Meta(description="The threshold that was asked for, if it did not fit the budget.")
    ]


class _Publication(TypedDict):
    incomplete: Annotated[list[str], msgspec.Meta(description="Why the window may lack baskets.")]
    first_event: NotRequired[
        Annotated[
            str, msgspec.Meta(description="The time of the stream's first event, if the window starts before it.")
        ]
    ]
    published: Instant


class SnapshotIdentity(_SnapshotName):
    """Which snapshot this is, of which view, and in which version of the format."""

    version: int


class SnapshotSummary(Period, _SnapshotName, _Threshold, _Publication):
    """The part of a snapshot's description that comes with every page of its rows."""


class WindowMeta(SnapshotIdentity, Period, _Publication):
    """What every published snapshot says of its window."""

    items: int
    catalogue: NotRequired[Annotated[str, msgspec.Meta(description="The digest of the catalogue in force.")]]


class Meta(WindowMeta, _Threshold):
    """The description of a snapshot of rules."""

    windows: list[str]
    slide: str
    positions: Annotated[dict[str, int], msgspec.Meta(description="By partition: the offset up to which it counts.")]
    itemsets: int
    rules: int
    unpruned_rules: int
    pruned: Annotated[dict[str, int], msgspec.Meta(description="How many rules each kind of pruning dropped.")]
    settings: dict[str, Any]
    measures: list[MeasureMeta]
    pages: Annotated[dict[str, int], msgspec.Meta(description="By kind of row: the pages that a publisher gets.")]
    fields: Annotated[dict[str, list[str]], msgspec.Meta(description="By kind of row: the fields of a row.")]
    notes: Annotated[dict[str, list[str]], msgspec.Meta(description="By subject: remarks for people.")]
    changes: NotRequired[int]
    compared: NotRequired[dict[Literal["recent", "before"], Period]]


class PartnersMeta(WindowMeta):
    """The description of a snapshot of partners."""

    items_with_partners: int
    baskets_left_out: int  # those that are too large to give partners
    partners_left_out: int  # entries of the lists whose names were over the budget for long names
    lookback: NotRequired[str]  # how far back the pairs were counted
    history_weight: NotRequired[float]
    variety: NotRequired[str | None]


class WithdrawnMeta(SnapshotIdentity):
    """What publisher plugins get when a segment leaves the window."""

    withdrawn: bool
    pages: dict[str, int]


def new_identity(stream: str, window: str, segment: str | None, version: int) -> SnapshotIdentity:
    """Make the identity of a new snapshot. Its id is random, because a counter would go back with a fail-over."""
    return SnapshotIdentity(version=version, id=secrets.token_hex(8), stream=stream, window=window, segment=segment)


def decode_meta(stored: bytes) -> Meta:
    """Decode a stored `meta` field. Raises NewerFormatError if a later release wrote it, and else DamageError."""
    try:
        meta: Meta = msgspec.json.decode(stored)
        is_newer = meta["version"] > VERSION
    except (msgspec.MsgspecError, KeyError, TypeError):
        raise DamageError(f"the `meta` of a snapshot is damaged. {REPUBLISH_ADVICE}") from None
    if is_newer:
        raise NewerFormatError("the snapshot", meta["version"])
    return meta


def summary_of(meta: Mapping[str, Any]) -> SnapshotSummary:
    """Pick the keys of a summary out of the `meta` of a snapshot of rules."""
    return cast(SnapshotSummary, {key: meta[key] for key in SnapshotSummary.__annotations__ if key in meta})


def is_about_reading(cause: str) -> bool:
    """Tell whether a sentence of `incomplete` says only that reading had not ended when the snapshot was made."""
    return cause in (NO_SOURCE_READ, BACKLOG_UNREAD, VERSION_1_BACKLOG)
