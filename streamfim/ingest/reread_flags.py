"""Deciding from --reread-since and --retry-rejected where a partition goes back to, and taking it there."""

import logging
from collections.abc import Callable

import xxhash
from msgspec.structs import replace

from streamfim.chunks import ChunkGoneError
from streamfim.core.errors import SettingError
from streamfim.core.times import parse_instant
from streamfim.formats.state import Cursor
from streamfim.formats.tally import Mark
from streamfim.ingest import reread
from streamfim.ingest.counting import marks_of
from streamfim.runtime.context import Context
from streamfim.store.partition import Partition

log = logging.getLogger(__name__)


def go_back_as_asked(partition: Partition, cursor: Cursor, context: Context, oldest_offset: Callable[[], int]) -> bool:
    """Take a partition back as the flags say, if they do. Returns False if the store has changed meanwhile.

    The cursor remembers the request with the field flags, so a flag that is left in a deployment acts once.
    """
    request = _request(context)
    is_new_request = bool(request) and request != cursor.reread_for
    if not is_new_request and not _should_read_streak_again(cursor, context):
        return True

    # A file's last row may be half written, so it is taken back whole, as when the file grows.
    before_last_row = cursor.settled or cursor
    marks = marks_of(before_last_row, context.clock.now_ms())
    starts = [marks[-1]] if _should_read_streak_again(cursor, context) else []
    if is_new_request:
        starts += _requested_starts(partition, cursor, marks, context, oldest_offset)
    start = min(starts, key=lambda mark: mark.position, default=None)
    request = request or cursor.reread_for
    if start is None or start.position >= cursor.position:
        settled = cursor.settled and replace(cursor.settled, reread_for=request)
        return partition.commit(cursor, replace(cursor, reread_for=request, settled=settled))

    state = partition.state()
    last_row = [chunk for chunk in state.chunks if chunk.start >= before_last_row.covered]
    try:
        new = reread.gone_back(partition, state, before_last_row, marks, start)
    except ChunkGoneError:
        return False
    new = replace(
        new,
        lag=max(1, new.lag),
        revision=cursor.revision + bool(last_row),
        reread_for=request,
        resume=None if is_new_request else cursor.resume,  # it holds what the old flags made of the file
    )
    if state.cursor != cursor or not partition.commit(cursor, new, drop=last_row):
        return False
    if is_new_request:
        log.info("%s: reading offsets %d to %d again.", partition.origin.label, start.position, cursor.position - 1)
    return True


def _request(context: Context) -> str:
    settings = context.settings
    if settings.reread_since is None and not settings.retry_rejected:
        return ""
    return xxhash.xxh3_64_hexdigest(repr((_since_ms(context), settings.retry_rejected, context.fields)).encode())


def _since_ms(context: Context) -> int | None:
    if context.settings.reread_since is None:
        return None
    since_ms = parse_instant(context.settings.reread_since, context.fields.timezone)
    if since_ms > context.clock.now_ms():
        raise SettingError("--reread-since", "that time is yet to come; end it with Z if it is in UTC")
    return since_ms


def _requested_starts(
    partition: Partition, cursor: Cursor, marks: list[Mark], context: Context, oldest_offset: Callable[[], int]
) -> list[Mark]:
    starts = []
    since_ms = _since_ms(context)
    if since_ms is not None and cursor.tally.records + bool(cursor.reread):
        was_left_before = partition.file and cursor.last_read is not None and cursor.last_read < since_ms
        if not was_left_before:
            starts.append(reread.mark_at(since_ms, cursor, marks, oldest_offset()))
    if context.settings.retry_rejected and (mark := reread.mark_before_rejections(cursor, marks)):
        starts.append(mark)
    return starts


def _should_read_streak_again(cursor: Cursor, context: Context) -> bool:
    settings = context.settings
    streak = cursor.streak
    if not streak.rejected or settings.skip_rejected:
        return False
    # With nothing accepted yet, reading again is always right: the flags may have been mended.
    return settings.retry_rejected or (not cursor.accepted and not streak.passed)
