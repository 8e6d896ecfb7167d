"""The one judgement of a stream, which the command line, the API, the metrics and the dashboard all show."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, get_args

from streamfim.query.freshness import purchases, sources, window, workers
from streamfim.query.freshness.reasons import Code, Reason, State
from streamfim.query.freshness.records import StreamRecords

# A check looks at nothing but the records. Every worker runs it every few seconds, so it must be cheap.
Check = Callable[[StreamRecords], Iterable[Reason]]

CHECKS: list[Check] = [
    workers.missing_miner,
    workers.late_miner,
    workers.failing_components,
    sources.unread_sources,
    sources.missing_sources,
    sources.stalled_readers,
    sources.unread_partitions,
    sources.unread_backlog,
    sources.forgotten_topics,
    sources.backlog,
    purchases.stopped_purchases,
    window.empty_store,
    window.incomplete_window,
]
_STOPPING_CODES = ("no_miner", "finished")


class Verdict(NamedTuple):
    """A stream's state, and the reasons for it with the gravest first. A fresh stream has none."""

    state: State
    reasons: list[Reason]


def judge(records: StreamRecords) -> Verdict:
    """Run every check. The stream is stopped if no miner is alive, and stale for any other reason."""
    reasons = [reason for check in CHECKS for reason in check(records)]
    reasons.sort(key=lambda reason: get_args(Code).index(reason["code"]))
    if any(reason["code"] in _STOPPING_CODES for reason in reasons):
        return Verdict("stopped", reasons)
    return Verdict("stale" if reasons else "fresh", reasons)
