"""The result of `mine` and `Window.result`: the steps of a refresh, each taken when a caller first needs it."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property, partial
from typing import Any, Self

from streamfim.analysis.condensed import condensed_itemsets
from streamfim.analysis.config import MiningConfig
from streamfim.analysis.counter import ItemsetCounter
from streamfim.analysis.frequent import Frequent
from streamfim.analysis.long_names import name_budget
from streamfim.analysis.measures import COUNT_FIELDS
from streamfim.analysis.naming import NamedItemsets, name_itemsets
from streamfim.analysis.notes import basket_notes, itemset_notes, rule_notes
from streamfim.analysis.partners import ListsInMemory, Offer, PartnerLists
from streamfim.analysis.pruning import KeptRules, prune_rules
from streamfim.analysis.rules import confident_rules
from streamfim.analysis.scoring import itemset_table, rule_table
from streamfim.analysis.shards.windows import ShardedWindows
from streamfim.analysis.threshold import apply_threshold
from streamfim.config.settings import Constraints
from streamfim.core.errors import StreamfimError
from streamfim.core.rows import Itemsets
from streamfim.core.text import counted
from streamfim.mining.shards.baskets import ShardedBaskets
from streamfim.results.listing import Listing
from streamfim.results.row import RowT
from streamfim.results.row_types import NAME_FIELDS, Itemset, Recommendation, Rule
from streamfim.results.table import Table


class Result:
    """The itemsets and rules of one set of baskets. Reading either may raise BudgetError."""

    def __init__(
        self,
        baskets: ShardedBaskets,
        config: MiningConfig,
        counter: ItemsetCounter | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        self.baskets = len(baskets)
        self.notes = [*notes, *config.unmatched.notes(baskets.names)]  # on the input, such as what was left out
        self.source = baskets
        self._config = config
        self._counter = counter or ItemsetCounter(config)
        self._frequent: Frequent | None = None
        self._is_readable: Callable[[], bool] = lambda: True  # whether `source` still has these baskets

    @classmethod
    def of_window(
        cls,
        windows: ShardedWindows[Any],
        period: int,
        segment: str | None,
        config: MiningConfig,
        counter: ItemsetCounter,
    ) -> Self:
        """The result of a period or one of its segments. Read it, or `detach` it, before the window moves."""
        baskets = windows.baskets(period, segment)
        left_out = windows.censuses[period].left_out()
        notes = basket_notes(baskets, left_out, config.item_mapper) if segment is None else []
        return cls(baskets, config, counter, notes)

    @property
    def settings(self) -> dict[str, Any]:
        """The settings in force."""
        return self._config.in_force()

    @property
    def min_count(self) -> int:
        """The threshold in force."""
        asked = self._config.mining.threshold(self.baskets)
        return self.frequent().min_count if asked is None or self._config.raises_threshold else asked

    @cached_property
    def itemsets(self) -> Listing[Itemset]:
        """The frequent itemsets, or the closed or maximal ones; the most frequent first, and names break ties."""
        itemsets = self._listed_itemsets
        named = self._naming(itemsets) if self._is_condensed else self._named_frequent
        notes = itemset_notes(itemsets.size, self.baskets, self.min_count, self._config.mining)
        baskets = self.baskets
        fields = self._fields(["items"], ["count", "support"])
        return self._listing(
            Itemset, fields, itemsets.size, notes, lambda: itemset_table(named(), itemsets.counts, baskets, notes)
        )

    @cached_property
    def rules(self) -> Listing[Rule]:
        """The rules by confidence, lift and count; names break ties."""
        config = self._config
        kept = self.kept_rules()
        named = self._named_frequent
        measures = [measure.name for measure in config.measures]
        measures += ["customers"] * (kept.customers is not None)
        measures += ["value"] * bool(config.catalogue.prices and "value" not in measures)
        fields = self._fields(["antecedent", "consequent"], [*COUNT_FIELDS, *measures])
        notes = rule_notes(kept, config.mining)
        return self._listing(Rule, fields, kept.rules.size, notes, lambda: rule_table(named(), kept, config))

    def recommend(
        self,
        items: Iterable[Any],
        limit: int = 10,
        exclude: Iterable[Any] = (),
        *,
        history: Iterable[Any] = (),
        variety: str | None = None,
    ) -> list[Recommendation]:
        """Recommend what goes with a cart, as `Client.recommend` would from these baskets.

        The first call finds the partners. With a `Window`, it must come before the window next changes.
        """
        return self._lists.recommend(items, limit, exclude, history, variety)

    @cached_property
    def _lists(self) -> ListsInMemory:
        if not self._is_readable():
            raise StreamfimError("the window has changed since this result was taken; recommend from a new one")
        lists = PartnerLists(self.source, self.source, Offer.of(self._config), name_budget(self._config))
        return ListsInMemory(lists, lists.fields())

    def frequent(self) -> Frequent:
        """Take the threshold step, once."""
        if self._frequent is None:
            self._frequent = apply_threshold(self.source, self._counter, self._config)
        return self._frequent

    def kept_rules(self) -> KeptRules:
        """Take the steps up to pruning."""
        frequent = self.frequent()
        rules = confident_rules(frequent, self._config)
        return prune_rules(self.source, self._counter, frequent, rules, self._config)

    def detach(self, is_unchanged: Callable[[], bool]) -> Self:
        """Take what the itemsets and rules need from the window and its counter, so that both may move on."""
        _ = self._listed_itemsets
        counts_customers = self._config.min_customers and self.source.has_customers
        if self._frequent is None or "insignificant" in self._config.mining.prune or counts_customers:
            self.source = self.source.copy()
        else:
            self._is_readable = is_unchanged
        self._counter = ItemsetCounter(self._config)
        return self

    @property
    def _is_condensed(self) -> bool:
        return self._config.output.find in ("closed", "maximal")

    @cached_property
    def _listed_itemsets(self) -> Itemsets:
        if not self._is_condensed:
            return self.frequent().itemsets
        kind = str(self._config.output.find)
        return condensed_itemsets(kind, self.source, self._counter, self._config, self.frequent)

    @cached_property
    def _named_frequent(self) -> Callable[[], NamedItemsets]:
        return self._naming(self.frequent().itemsets)

    def _naming(self, itemsets: Itemsets) -> Callable[[], NamedItemsets]:
        return cache(partial(name_itemsets, self.source, itemsets.rows, self._config))

    def _fields(self, sides: list[str], columns: list[str]) -> list[str]:
        labels = [NAME_FIELDS[side] for side in sides] if self._config.item_mapper.labels else []
        return [*sides, *labels, *columns]

    def _listing(
        self, row_type: type[RowT], fields: list[str], size: int, notes: list[str], build: Callable[[], Table[RowT]]
    ) -> Listing[RowT]:
        """A listing whose rows are named and sorted only once one of them is read.

        `build` must not refer to this result: that cycle would keep the arrays until a full collection.
        """
        output = self._config.output
        constraints = self._config.constraints
        catalogue = self._config.catalogue
        is_asked_for = (row_type is Rule) == self._asks_for_rules
        sort = output.sort if is_asked_for or output.sort in fields else None
        table = cache(lambda: build().where(constraints, catalogue).sorted_by(sort))
        if constraints != Constraints():  # only the table can tell how many rows are left
            return table().listing()[: output.limit]
        listing = Listing(row_type, fields, size, lambda start, stop: table().fetch(start, stop), notes=notes)
        return listing[: output.limit]

    @property
    def _asks_for_rules(self) -> bool:
        return self._config.output.find in (None, "rules")

    def __repr__(self) -> str:
        return f"<Result of {counted(self.baskets, 'basket')}: read .itemsets or .rules>"

    def _repr_html_(self) -> str:
        return (self.rules if self._asks_for_rules else self.itemsets)._repr_html_()
