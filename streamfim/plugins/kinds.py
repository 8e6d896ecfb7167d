"""The four kinds of object that a plugin can offer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self

from streamfim.config.fields import Fields
from streamfim.core.budget import Budget
from streamfim.core.events import Decode
from streamfim.core.rows import Array, Itemsets, Rows

if TYPE_CHECKING:
    from streamfim.formats.snapshot import Snapshot
    from streamfim.mining.baskets import Baskets
    from streamfim.mining.shards.baskets import ShardedBaskets

# Both take the baskets, the minimum count and the budget.
Mine = Callable[["Baskets", int, Budget], Itemsets]
Explain = Callable[["Baskets", int, Budget], list[str]]


class Tracker(Protocol):
    """An algorithm's state for one window and segment, which it keeps between refreshes.

    It is made when the window may already hold baskets, so its first `mine` can find some that no `update` brought.
    """

    def update(self, added: Rows, removed: Rows) -> None:
        """Take note of a change to the baskets. An amended basket is removed and added. The rows may be kept."""

    def mine(self, baskets: "Baskets", min_count: int, budget: Budget) -> Itemsets:
        """Return every itemset that is in `min_count` or more of the window's `baskets`. Raises OverBudget."""


class ShardedTracker(ABC):
    """The base class of a tracker that works from the sums of the shards' counts, and so works with `--cluster`.

    It runs in the miner, and never sees a basket. It must let ClusterUnavailableError pass, and is then called again.
    """

    @abstractmethod
    def mine(self, baskets: "ShardedBaskets", min_count: int, budget: Budget) -> Itemsets:
        """Return every itemset that is in `min_count` or more of the window's `baskets`. Raises OverBudget."""

    def note_changes(self, baskets: int) -> None:  # noqa: B027
        """Hear that so many baskets came or went. Shards may have come or gone too."""

    def expect_updates(self) -> bool:
        """Hear, after the first snapshot is out, that refreshes will follow.

        If this returns True, that refresh's calls are made again at once, so that state can be built between refreshes.
        """
        return False

    def count_by_size(self, baskets: "ShardedBaskets", itemsets: Rows) -> Array:
        """Return what `baskets.count_by_size` does. It is called after `mine`, for any itemsets."""
        return baskets.count_by_size(itemsets)


@dataclass(frozen=True)
class _StatelessTracker:
    """The tracker of a batch algorithm, which mines from scratch each time."""

    mine: Mine

    def update(self, added: Rows, removed: Rows) -> None:
        pass


@dataclass(frozen=True)
class Algorithm:
    """A way to find frequent itemsets, chosen by its name with `--algorithm`."""

    name: str
    summary: str
    # Makes the tracker of one window and segment.
    tracker: Callable[[], Tracker | ShardedTracker]
    # Functions that find the "closed" or "maximal" itemsets without listing the frequent ones first.
    direct: Mapping[str, Mine] = field(default_factory=dict)
    # The algorithm's work on a few baskets, as lines of text for `mine --explain`.
    explain: Explain | None = None
    # Other algorithms, whose work `mine --explain` shows in place of this one's.
    explained_by: tuple["Algorithm", ...] = ()

    @classmethod
    def batch(
        cls,
        name: str,
        summary: str,
        mine: Mine,
        direct: Mapping[str, Mine] | None = None,
        explain: Explain | None = None,
    ) -> Self:
        """Make an algorithm that is one function and keeps no state."""
        return cls(name, summary, lambda: _StatelessTracker(mine), direct or {}, explain)


class Counts(NamedTuple):
    """Rules as their four counts. The arrays are float64, so products do not wrap around."""

    both: Array
    antecedent: Array
    consequent: Array
    baskets: Array

    @property
    def antecedent_only(self) -> Array:
        """The baskets with the antecedent and without the consequent."""
        cell: Array = self.antecedent - self.both
        return cell

    @property
    def consequent_only(self) -> Array:
        """The baskets with the consequent and without the antecedent."""
        cell: Array = self.consequent - self.both
        return cell

    @property
    def neither(self) -> Array:
        """The baskets with neither side."""
        cell: Array = self.baskets - self.antecedent - self.consequent + self.both
        return cell


@dataclass(frozen=True)
class Measure:
    """A score for rules, with the facts about it that the docs show and `check_measure` tests.

    `compute` returns one value for each rule. NaN means undefined, and division by zero raises no warning.
    """

    name: str
    compute: Callable[[Counts], Array]
    summary: str = ""
    formula: str = ""
    range: tuple[float, float] = (float("-inf"), float("inf"))
    neutral: float | None = None  # the value when the two sides are independent, if there is one
    null_invariant: bool = False  # whether baskets that hold neither side leave it unchanged
    lower_is_better: bool = False
    reference: str = ""


@dataclass(frozen=True)
class Schema:
    """The schema with which some records were written, from a registry or from the file of `--schema`."""

    name: str  # that by which other schemas refer to it
    content: bytes
    references: tuple["Schema", ...] = ()  # all that it needs, each after those that it needs itself
    message_indexes: tuple[int, ...] | None = None  # the way to a Protobuf record's message, if its framing gave one
    folder: Path | None = None  # where a file's imports are


@dataclass(frozen=True)
class Decoder:
    """A way to turn records into events, chosen by its name with `--decoder`.

    `build` is called once for each source. The function that it returns should reject a bad record, and not raise.
    Either raises DecoderUnavailableError when it cannot work for the moment, and is then called again.

    `build_for_schema` takes its place for a topic's records that have a schema, and is called once for each schema.
    It raises InputError if it cannot use that. A decoder that always needs a schema has no `build`, and reads no file.
    """

    name: str
    summary: str
    build: Callable[[Fields], Decode] | None
    build_for_schema: Callable[[Fields, Schema], Decode] | None = None


class Destination(Protocol):
    """An open connection to one `--publish` address."""

    def publish(self, snapshot: "Snapshot") -> None:
        """Deliver a snapshot, and block until that is done. If this raises, the newest one is offered again."""

    def close(self) -> None:
        """Release the connection. This is called after a failure, and when the worker stops."""


@dataclass(frozen=True)
class Publisher:
    """A kind of place to send snapshots to.

    `name` is the scheme of the `--publish` addresses that it serves. `open` gets the address and the Kafka options
    for it, which hold a login only if the address names that login's cluster.
    """

    name: str
    summary: str
    open: Callable[[str, Mapping[str, str]], Destination]
