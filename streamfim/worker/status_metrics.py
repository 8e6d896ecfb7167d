"""Exporting the stream's status as metrics. A thread reads it, so that a scrape never waits for the store."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, get_args

from streamfim.core.errors import NoSnapshotError
from streamfim.query.freshness.reasons import Code, State
from streamfim.query.freshness.records import StreamProgress, read_progress, read_records
from streamfim.query.freshness.verdict import judge
from streamfim.runtime.context import Context

PERIOD_S = 2.0
PATIENCE_S = 10.0  # for a store that hangs
_REST_FACTOR = 200  # the cursors of many files are read less often, which keeps them to this share of a core
_LONGEST_REST_S = 20.0


class _Exported(NamedTuple):
    """What the metrics say of the stream."""

    state: State | None  # None while it is not known
    codes: frozenset[Code]


_NOT_READ_YET = _Exported(None, frozenset())
_UNREADABLE = _Exported(None, frozenset(["store_unreadable"]))
_NO_STREAM = _Exported("stopped", frozenset(["empty"]))


class StatusMetrics:
    """Keeps the metrics `state` and `reason` of one worker, in any role, true to the stream's status."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._latest = _NOT_READ_YET
        self._updated = context.clock.monotonic()
        self._progress: StreamProgress | None = None
        self._progress_due = 0.0
        for state in get_args(State):
            context.metrics("state", state).set_function(partial(self._is_in, state))
        for code in get_args(Code):
            context.metrics("reason", code).set_function(partial(self._has_reason, code))

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Update the metrics every few seconds, for the length of the block."""
        done = threading.Event()

        def watch() -> None:
            self.update()
            while not done.wait(PERIOD_S):
                self.update()

        thread = threading.Thread(target=watch, name="status", daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def update(self) -> None:
        """Read the status once. This blocks for as long as the store does."""
        try:
            self._latest = self._read()
        except NoSnapshotError:
            self._latest = _NO_STREAM
        except Exception:  # whatever keeps the status from being read, the metrics must not go on saying "fresh"
            self._latest = _UNREADABLE
        self._updated = self._context.clock.monotonic()

    def _read(self) -> _Exported:
        """Judge the stream. Cursors that were read a while ago may confirm the last verdict, but not change it."""
        now = self._context.clock.monotonic()
        if self._progress and now < self._progress_due and self._judge(self._progress) == self._latest:
            return self._latest
        cpu_before_s = time.thread_time()
        self._progress = read_progress(self._context.stream)
        cpu_spent_s = time.thread_time() - cpu_before_s
        self._progress_due = now + min(_REST_FACTOR * cpu_spent_s, _LONGEST_REST_S)
        return self._judge(self._progress)

    def _judge(self, progress: StreamProgress) -> _Exported:
        verdict = judge(read_records(self._context.stream, progress))
        return _Exported(verdict.state, frozenset(reason["code"] for reason in verdict.reasons))

    def _current(self) -> _Exported:
        is_hanging = self._context.clock.monotonic() - self._updated > PATIENCE_S
        return _UNREADABLE if is_hanging else self._latest

    def _is_in(self, state: State) -> bool:
        return self._current().state == state

    def _has_reason(self, code: Code) -> bool:
        return code in self._current().codes
