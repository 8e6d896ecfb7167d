"""Whether the store holds all of a window's events, and if not, why."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from streamfim.core.text import counted
from streamfim.core.times import FOREVER, format_instant
from streamfim.formats.loss import Loss
from streamfim.formats.meta import BACKLOG_UNREAD, NO_SOURCE_READ, STORE_HAS_LOST
from streamfim.formats.state import Cursor
from streamfim.store.partition import Partition, PartitionState, superseded


class Completeness(NamedTuple):
    """What a window lacks. The times are None unless they are inside it."""

    has_sources: bool
    has_backlog: bool
    deleted_before: int | None  # retention has deleted events up to here
    dropped_before: int | None  # Kafka had dropped events up to here before they were read
    removed_until: int | None  # Kafka's compaction had removed records up to here that may have counted
    losses: tuple[Loss, ...]  # what the store has lost, the newest first
    first_event: int | None  # the earliest that the stream has ever had, if that is after the window's start

    def reasons(self) -> list[str]:
        """A sentence for each thing that is lacking; none for a complete window."""
        reasons = []
        if not self.has_sources:
            reasons.append(NO_SOURCE_READ)
        if self.has_backlog:
            reasons.append(BACKLOG_UNREAD)
        if self.deleted_before is not None:
            start = format_instant(self.deleted_before)
            reasons.append(f"The window reaches further back than the store, which starts at {start}.")
        if self.dropped_before is not None:
            reasons.append(f"Kafka had dropped events from before {format_instant(self.dropped_before)}.")
        if self.removed_until is not None:
            removed = f"records from up to {format_instant(self.removed_until)}"
            reasons.append(f"Kafka's compaction had removed {removed}, which may have held orders or lines.")
        if self.losses:
            newest = self.losses[0]
            others = len({loss.label for loss in self.losses}) - 1
            sources = f"{newest.label} and {counted(others, 'other source')}" if others else newest.label
            until = format_instant(newest.newest)
            lost = f"events of {sources} from up to {until}"
            reasons.append(f"{STORE_HAS_LOST} {lost}, which have not been read again.")
        return reasons

    def notes(self) -> list[str]:
        """What may be lacking without any fault. A store that was emptied cannot be told from a young stream."""
        if self.first_event is None:
            return []
        first = format_instant(self.first_event)
        return [f"The window starts before the stream's first event, which is from {first}."]


def completeness_of(states: Mapping[Partition, PartitionState], losses: Iterable[Loss], start: int) -> Completeness:
    """The completeness of a window from `start` on."""
    live = {partition: state.cursor for partition, state in states.items() if not partition.origin.replaced}
    unfinished = {partition for partition, cursor in live.items() if _has_backlog(partition, cursor)}
    deleted = [state.retention.deleted_before for state in states.values()]
    dropped = [_dropped_before(cursor) for cursor in live.values()]
    removed = [state.cursor.removal.lost_until for state in states.values() if state.cursor.removal]
    losses_inside = [loss for loss in losses if loss.newest >= start]
    return Completeness(
        has_sources=bool(states),
        has_backlog=bool(unfinished and unfinished - superseded(live)),
        deleted_before=max((time for time in deleted if time and time > start), default=None),
        dropped_before=max((time for time in dropped if time and time > start), default=None),
        removed_until=max((time for time in removed if time is not None and time >= start), default=None),
        losses=tuple(sorted(losses_inside, key=lambda loss: loss.newest, reverse=True)),
        first_event=_first_event_after(start, states.values()),
    )


def _first_event_after(start: int, states: Collection[PartitionState]) -> int | None:
    """The time of the stream's first event if it is after `start`. Once events have expired, that one is gone."""
    if start == -FOREVER or any(state.retention.deleted_before is not None for state in states):
        return None
    first = min((chunk.oldest for state in states for chunk in state.chunks if chunk.events), default=start)
    return first if first > start else None


def _has_backlog(partition: Partition, cursor: Cursor) -> bool:
    """Whether unread records remain. Nobody reads on in a file that gave only rejected rows."""
    is_abandoned = not partition.origin.topic and cursor.rejected and not cursor.accepted
    return bool(cursor.backlog) and not is_abandoned


def _dropped_before(cursor: Cursor) -> int | None:
    """The time before which Kafka dropped events. Until a purchase follows a gap, that is when the gap was found."""
    return cursor.gaps[-1].time if cursor.after_loss and cursor.gaps else cursor.missing_before
