"""A cursor's record of what Kafka's compaction had removed before it was read. docs/formats.md describes it."""

import msgspec


class RemovedRecords(msgspec.Struct, omit_defaults=True, frozen=True):
    """The latest run of holes in a partition's offsets. Times are Unix milliseconds."""

    found: int  # when the last hole was found
    time: int | None = None  # of the newest purchase around the holes
    undated_from: int | None = None  # the offset after the last hole, until a purchase has followed it
    judge_until: int | None = None  # the records that took the removed ones' place lie before this unread offset
    is_loss: bool = False  # the removed records may have counted
    earlier_loss: int | None = None  # `lost_until` of the runs before this one

    @property
    def lost_until(self) -> int | None:
        """The time up to which events may be missing, or None if none are."""
        times = [self.earlier_loss]
        if self.is_loss:
            times += [self.time, None if self.undated_from is None else self.found]
        return max((time for time in times if time is not None), default=None)
