"""What rounds have measured, and the report in the form that docs/operations.md has."""

import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tests.chaos.plans import KINDS

EVENTS = "events"
JUDGED = "snapshots equal to the oracle's"
_COLUMNS = ["Fault", "Times injected", "Median recovery, s", "Longest recovery, s", "Longest until it showed, s"]


@dataclass
class Figures:
    """The measurements of one round, or the sum of several."""

    recoveries: dict = field(default_factory=lambda: defaultdict(list))  # seconds, by fault
    shown_after: dict = field(default_factory=lambda: defaultdict(list))  # seconds, by fault that lasts
    counts: Counter = field(default_factory=Counter)
    codecs: Counter = field(default_factory=Counter)  # events, by compression codec

    @property
    def fault_count(self):
        return sum(map(len, self.recoveries.values()))

    def add(self, other):
        for fault, seconds in other.recoveries.items():
            self.recoveries[fault] += seconds
        for fault, seconds in other.shown_after.items():
            self.shown_after[fault] += seconds
        self.counts += other.counts
        self.codecs += other.codecs

    def report(self):
        """Return the headline and the table in Markdown, and then the other counts."""
        counts = self.counts
        headline = (
            f"**{self.fault_count:,} faults in {counts['rounds']} rounds, over {counts[EVENTS]:,} events: "
            f"all {counts[JUDGED]:,} snapshots that were seen equalled the brute-force count.**"
        )
        rows = [self._row(kind) for kind in KINDS if kind.fault in self.recoveries]
        header, *body = (f"| {' | '.join(cells)} |" for cells in [_COLUMNS, *rows])
        totals = ", ".join(f"{number:,} {what}" for what, number in counts.items())
        codecs = ", ".join(f"{codec} {number:,}" for codec, number in self.codecs.items())
        return "\n".join([headline, "", header, "|---" * len(_COLUMNS) + "|", *body, "", totals, f"By codec: {codecs}"])

    def _row(self, kind):
        recoveries = self.recoveries[kind.fault]
        shown_after = self.shown_after.get(kind.fault)
        return [
            kind.description,
            str(len(recoveries)),
            f"{statistics.median(recoveries):.1f}",
            f"{max(recoveries):.1f}",
            f"{max(shown_after):.1f}" if shown_after else "",
        ]
