"""Waiting for a file to be written to its end before it is taken for a new content."""

from streamfim.ingest.files.known import Content
from streamfim.ingest.files.watcher import FollowedFile
from streamfim.runtime.context import Context

SETTLE_S = 2.0
# An export that overwrites a file without emptying it leaves a mixture of two contents, at the old size.
OVERWRITE_SETTLE_S = 10.0
_LONGEST_WAIT_S = 10.0  # for a file that keeps growing, as a log does


class UnsettledError(Exception):
    """A file has changed too recently to say what it is."""


def check_settled(file: FollowedFile, previous: Content | None, context: Context) -> None:
    """Raise UnsettledError, and note what to wait for, unless the file seems to be finished.

    `previous` is the newest content of its name. Taking a growing file too early does no harm: it is then followed.
    """
    if context.settings.until_end or file.is_moved or (file.seen_at_start and previous is None):
        return
    now = context.clock.monotonic()
    stat = file.bytes.stat
    is_overwritten = previous is not None and (previous.size, previous.cursor.inode) == (stat.size, stat.inode)
    file.quiet_needed_s = OVERWRITE_SETTLE_S if is_overwritten else SETTLE_S
    if file.waiting_since is None:
        file.waiting_since = now
    is_quiet = stat == file.seen and now - file.changed_at >= file.quiet_needed_s
    if not is_quiet and (is_overwritten or now - file.waiting_since < _LONGEST_WAIT_S):
        raise UnsettledError


def is_worth_a_look(file: FollowedFile, now: float) -> bool:
    """Tell whether a file that was unsettled may have settled. Each look costs all its bytes."""
    if file.waiting_since is None or file.is_moved:
        return True
    is_resized = file.seen.size != file.bytes.stat.size
    quiet_needed_s = SETTLE_S if is_resized else file.quiet_needed_s
    has_waited_long = is_resized and now - file.waiting_since >= _LONGEST_WAIT_S
    return now - file.changed_at >= quiet_needed_s or has_waited_long
