"""The four kinds of object that a plugin can offer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self

from streamfim.config.fields import Fields
from streamfim.core.budget import Budget
from streamfim.core.events import Decode
from streamfim.core.rows import Array, Itemsets, Rows

if TYPE_CHECKING:
    from streamfim.formats.snapshot import Snapshot
    from streamfim.mining.baskets import Baskets

Mine = Callable[["Baskets", int, Budget], Itemsets]


class Tracker(Protocol):
    """Follows one window and segment. It is made when the window may already hold baskets."""

    def update(self, added: Rows, removed: Rows) -> None:
        """Hear of a change to the baskets. An amended basket is removed and added. The rows may be kept."""

    def mine(self, baskets: "Baskets", min_count: int, budget: Budget) -> Itemsets:
        """Every itemset of the window's `baskets` that has `min_count` or more. Raises OverBudget."""


@dataclass(frozen=True)
class _Stateless:
    mine: Mine

    def update(self, added: Rows, removed: Rows) -> None:
        pass


@dataclass(frozen=True)
class Algorithm:
    name: str
    summary: str
    tracker: Callable[[], Tracker]
    # Functions that find the "closed" or "maximal" itemsets without listing the frequent ones first.
    direct: Mapping[str, Mine] = field(default_factory=dict)
    # The algorithm's work on a few baskets, as lines of text for `mine --explain`.
    explain: Callable[["Baskets", int, Budget], list[str]] | None = None
    # Other algorithms, whose work `mine --explain` shows in place of this one's.
    explained_by: tuple["Algorithm", ...] = ()

    @classmethod
    def batch(
        cls,
        name: str,
        summary: str,
        mine: Mine,
        direct: Mapping[str, Mine] | None = None,
        explain: Callable[["Baskets", int, Budget], list[str]] | None = None,
    ) -> Self:
        """An algorithm that is one function and keeps no state."""
        return cls(name, summary, lambda: _Stateless(mine), direct or {}, explain)


class Counts(NamedTuple):
    """Rules as their four counts. The arrays are float64, so products do not wrap around."""

    both: Array
    antecedent: Array
    consequent: Array
    baskets: Array

    @property
    def antecedent_only(self) -> Array:
        cell: Array = self.antecedent - self.both
        return cell

    @property
    def consequent_only(self) -> Array:
        cell: Array = self.consequent - self.both
        return cell

    @property
    def neither(self) -> Array:
        cell: Array = self.baskets - self.antecedent - self.consequent + self.both
        return cell


@dataclass(frozen=True)
class Measure:
    """One score for each rule. NaN means undefined, and division by zero raises no warning."""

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
class Decoder:
    """`build` is called once for each source. What it returns rejects a bad record and does not raise."""

    name: str
    summary: str
    build: Callable[[Fields], Decode]


class Destination(Protocol):
    def publish(self, snapshot: "Snapshot") -> None:
        """Return once the snapshot is delivered. If this raises, the view's newest snapshot is offered again."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Publisher:
    """`name` is the scheme of the addresses that it serves. `open` gets the address and the Kafka options."""

    name: str
    summary: str
    open: Callable[[str, Mapping[str, str]], Destination]
