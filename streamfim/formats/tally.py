"""What a cursor remembers of its partition's records: what became of them, and where the purchases were.

The names, order and defaults of the fields are part of the stored format, which docs/formats.md describes.
"""

from collections import Counter
from typing import Literal, get_args

import msgspec

from streamfim.core.times import FOREVER

SkipReason = Literal["where", "no_items", "quantity", "tombstone", "heading", "id", "forgotten", "gone", "other"]
SKIP_REASONS: tuple[SkipReason, ...] = get_args(SkipReason)
NEVER_PURCHASES = ("tombstone", "gone")  # no flag would make a purchase of these


class Tally(msgspec.Struct, array_like=True, frozen=True):
    """What became of some records."""

    accepted: int = 0
    skipped: int = 0
    rejected: int = 0
    too_old: int = 0  # the purchases, among the accepted events, that came too late for every window
    skipped_by: dict[str, int] = {}  # by SkipReason

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.accepted + other.accepted,
            self.skipped + other.skipped,
            self.rejected + other.rejected,
            self.too_old + other.too_old,
            dict(Counter(self.skipped_by) + Counter(other.skipped_by)),
        )

    def __sub__(self, other: "Tally") -> "Tally":
        return Tally(
            self.accepted - other.accepted,
            self.skipped - other.skipped,
            self.rejected - other.rejected,
            self.too_old - other.too_old,
            dict(Counter(self.skipped_by) - Counter(other.skipped_by)),
        )

    @property
    def records(self) -> int:
        """The number of records. One that gave several events counts for each."""
        return self.accepted + self.skipped + self.rejected

    @property
    def misses(self) -> int:
        """The number of records that might have been purchases in the window, and were none. A cancel is no miss."""
        harmless = sum(self.skipped_by.get(reason, 0) for reason in NEVER_PURCHASES)
        return self.skipped - harmless + self.rejected + self.too_old

    def skip_reasons(self) -> dict[str, int]:
        """Return the number of skipped records for each reason. Version 1 stored no reasons, so its are `other`."""
        counts: dict[str, int] = {reason: self.skipped_by.get(reason, 0) for reason in SKIP_REASONS}
        counts["other"] += self.skipped - sum(counts.values())
        return counts

    def trimmed(self, accepted: int, skipped: int, rejected: int) -> "Tally":
        """Return the tally with lower totals. It is not known which records went, so the commonest kind gives way."""
        skipped_by = Counter(self.skipped_by)
        for reason, count in skipped_by.most_common():
            skipped_by[reason] -= min(count, max(0, skipped_by.total() - skipped))
        return Tally(accepted, skipped, rejected, min(self.too_old, accepted), dict(+skipped_by))


class Pace(msgspec.Struct, array_like=True, frozen=True):
    """How a partition's purchases have come: how many misses lay between them, and what time they have reached."""

    purchases: int = 0  # that were not too old
    misses: int = 0  # before those
    longest: int = 0  # the most misses in a row
    reached: int = -FOREVER  # the latest time that a whole run of purchases has reached, so that it is no slip
    run: int = 0  # the purchases so far of the next run
    run_oldest: int = 0  # the earliest time among them


class Mark(msgspec.Struct, array_like=True, frozen=True):
    """A place that reading can go back to: the partition's start, or the offset after a purchase."""

    time: int  # when it was read
    position: int
    tally: Tally
    pace: Pace


class DryStretch(msgspec.Struct, array_like=True, frozen=True):
    """Too many misses between two purchases, which were read at `start` and at `end`."""

    start: int
    end: int
    misses: int


class Reread(msgspec.Struct, frozen=True):
    """A second reading that is under way."""

    end: int  # the offset that the first had reached
    records: int  # how many it had counted
    last_purchase: int  # the offset after its last purchase
    reached: int  # as in its `Pace`
    expired_end: int = 0  # a file's events before this offset had expired
    expired_time: int = 0  # and were no later than this


class FormerShift(msgspec.Struct, array_like=True, frozen=True):
    """The shift of the chunks' offsets below `end`, down to the entry before."""

    end: int
    shift: int
