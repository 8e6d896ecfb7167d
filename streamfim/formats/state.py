"""The small JSON records that a stream keeps beside its chunks and snapshots."""

from typing import Any, NamedTuple, Self

import msgspec

VERSION = 1
MAX_KEPT_REJECTIONS = 100  # a partition


class Origin(msgspec.Struct, omit_defaults=True, frozen=True):
    """Where a partition's events come from."""

    label: str
    topic: str = ""
    topic_id: str = ""
    replaced: bool = False  # its topic was re-created, and the user has accepted that


class Rejection(msgspec.Struct, array_like=True):
    offset: int
    reason: str
    time: int


class Gap(msgspec.Struct, array_like=True):
    """Reading went on at `resumed`, because the source no longer had `wanted`."""

    wanted: int
    resumed: int
    time: int


class RejectionStreak(msgspec.Struct):
    """What has been read since the last accepted event."""

    start: int
    rejected: int = 0
    skipped: int = 0
    passed: bool = False  # the user chose to go on past it


class Cursor(msgspec.Struct, omit_defaults=True):
    """How far a partition has been read. It changes only by compare-and-set, together with its chunks."""

    position: int  # the source's next offset
    covered: int  # the chunks reach from the floor to here
    streak: RejectionStreak = msgspec.field(name="run")
    shift: int = 0  # a chunk's offsets less the source's; above 0 once Kafka has used offsets twice
    revision: int = 0  # rises when a chunk is taken back
    lag: int = 0
    accepted: int = 0
    skipped: int = 0
    rejected: int = 0
    rejections: list[Rejection] = []
    gaps: list[Gap] = []
    after_loss: bool = False  # the source had dropped what came before the next event
    missing_before: int | None = None  # the time of the first event after such a loss
    size: int = 0  # a file is known by the digest of its first `size` bytes
    digest: str = ""
    settled: "Cursor | None" = None  # the cursor before a last row that may be half written


class ChunkName(NamedTuple):
    """A chunk's field says enough to check, merge and expire it unread."""

    start: int
    end: int
    events: int  # 0 where expired events have left a hole between two chunks
    oldest: int
    newest: int

    @classmethod
    def parse(cls, field: str) -> Self:
        return cls(*map(int, field.split(":")[1:]))

    @property
    def field(self) -> str:
        return "chunk:" + ":".join(map(str, self))


class Heartbeat(msgspec.Struct):
    host: str
    roles: list[str]
    started: int
    time: int
    lasts_ms: int
    settings: dict[str, dict[str, str]]  # by scope: what workers with that scope must agree on
    problems: list[str]


class Report(msgspec.Struct):
    """The miner's last check, made whether or not anything had changed."""

    checked: int
    positions: dict[str, tuple[int, int]]  # the revision and end of each partition that the snapshots cover
    warnings: list[str]


class ViewEntry(msgspec.Struct):
    """One line of the directory of what is published."""

    id: str
    kind: str  # "rules" or "partners"
    keys: list[str]
    facts: dict[str, Any]  # window, segment, baskets and rules
