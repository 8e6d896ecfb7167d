"""What one set of baskets gives: itemsets and rules, each computed on first use."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from streamfim.analysis.auto_support import RUNGS
from streamfim.analysis.config import COUNT_FIELDS, MiningConfig
from streamfim.analysis.counter import Finder, Found
from streamfim.analysis.pruning import not_redundant, significant
from streamfim.analysis.scoring import Spelling, itemset_table, rule_table, spell
from streamfim.config.settings import Constraints
from streamfim.core.rows import Array, Itemsets
from streamfim.core.text import counted
from streamfim.mining.baskets import Baskets
from streamfim.mining.index import Index, build_index
from streamfim.mining.rules import Rules, derive_rules
from streamfim.results.listing import NAME_FIELDS, Listing
from streamfim.results.table import Table


class Derived(NamedTuple):
    rules: Rules  # after pruning
    unpruned: int
    pruned: dict[str, int]  # by kind


class Result:
    """`itemsets` come most frequent first, and `rules` by confidence, lift and count; names break ties."""

    def __init__(self, baskets: Baskets, config: MiningConfig, finder: Finder, notes: Sequence[str] = ()) -> None:
        self.baskets = len(baskets)
        self.notes = list(notes)  # on the input, such as what was left out
        self.source = baskets
        self._config = config
        self._finder = finder

    @property
    def settings(self) -> dict[str, Any]:
        return self._config.in_force()

    @property
    def min_count(self) -> int:
        """The threshold in force."""
        asked = self._config.mining.threshold(self.baskets)
        return self.frequent.min_count if asked is None or self._config.climbs else asked

    def detach(self) -> Self:
        """Take what is needed from a window that is about to move."""
        self._chosen  # noqa: B018
        if "frequent" not in vars(self) or "insignificant" in self._config.mining.prune:
            self.source = self.source.copy()
        self._finder = Finder(self._config)
        return self

    @cached_property
    def frequent(self) -> Found:
        return self._finder.frequent(self.source)

    @cached_property
    def _chosen(self) -> Found:
        kind = self._config.reading.find
        if kind in ("closed", "maximal"):
            return self._finder.condensed(self.source, kind, lambda: self.frequent)
        return self.frequent

    @cached_property
    def _spelling(self) -> Callable[[], Spelling]:
        return self._speller(self.frequent.itemsets)

    def _speller(self, itemsets: Itemsets) -> Callable[[], Spelling]:
        # A listing must not refer to its result: that cycle would keep the arrays until a full collection.
        return cache(partial(spell, self.source, itemsets.rows, self._config.item_mapper))

    @cached_property
    def itemsets(self) -> Listing:
        itemsets = self._chosen.itemsets
        is_frequent = self._chosen is vars(self).get("frequent")
        notes = [] if itemsets.size else [self._why_no_itemsets("item is in")]
        spelling = self._spelling if is_frequent else self._speller(itemsets)
        table = partial(itemset_table, spelling, itemsets.counts, self.baskets)
        return self._listing("itemset", ["items"], ["count", "support"], itemsets.size, notes, table)

    @cached_property
    def derived(self) -> Derived:
        itemsets = self.frequent.itemsets
        mining = self._config.mining
        index = build_index(itemsets.rows)
        rules, cut = derive_rules(itemsets, index, mining.min_confidence, mining.max_consequent, mining.max_rules)
        if cut:
            raise self._finder.refuse_rules(self.frequent)
        keep = np.ones(rules.size, bool)
        pruned = {}
        for kind, kept in self._tests(itemsets, index, rules).items() if rules.size else ():
            pruned[kind] = int(np.count_nonzero(keep & ~kept))
            keep &= kept
        return Derived(rules.take(keep) if pruned else rules, rules.size, pruned)

    def _tests(self, itemsets: Itemsets, index: Index, rules: Rules) -> dict[str, Array]:
        mining = self._config.mining
        tests = {}
        if self._config.item_mapper.ancestors:
            tests["implied by the catalogue"] = ~self._hold_an_ancestor()[rules.both]
        if "redundant" in mining.prune:
            tests["redundant"] = not_redundant(itemsets, index, rules)
        if "insignificant" in mining.prune:
            tests["insignificant"] = significant(self.source, itemsets, index, rules, mining.max_consequent)
        return tests

    def _hold_an_ancestor(self) -> Array:
        items = self._spelling().items
        rows = self._spelling().rows.lists()
        ancestors = self._config.item_mapper.ancestors
        named = ([items[item] for item in row] for row in rows)
        return np.array([any(ancestors.get(item, set()).intersection(row) for item in row) for row in named])

    @cached_property
    def rules(self) -> Listing:
        rules = self.derived.rules
        config = self._config
        notes = self._rule_notes()
        table = partial(rule_table, self._spelling, self.frequent.itemsets.counts, self.baskets, rules, config)
        columns = [*COUNT_FIELDS, *(measure.name for measure in config.measures)]
        return self._listing("rule", ["antecedent", "consequent"], columns, rules.size, notes, table)

    def _listing(
        self, noun: str, sides: list[str], columns: list[str], size: int, notes: list[str], build: Callable[[], Table]
    ) -> Listing:
        """Rows are sorted and named only once one of them is read."""
        config = self._config
        reading = self._config.reading
        constraints = Constraints() if config.climbs and noun == "itemset" else config.constraints
        is_wanted = (noun == "rule") == (reading.find in (None, "rules"))
        sort = reading.sort if is_wanted or reading.sort in columns else None
        table = cache(lambda: replace(build(), notes=notes).where(constraints).sorted_by(sort))
        if constraints != Constraints():
            return table().listing()[: reading.limit]
        fields = [*sides, *(NAME_FIELDS[side] for side in sides if config.item_mapper.labels), *columns]
        return Listing(noun, fields, size, lambda *rows: table().fetch(*rows), notes=notes)[: reading.limit]

    def _why_no_itemsets(self, what: str) -> str:
        if not self.baskets:
            return "There are no baskets."
        if self._config.mining.threshold(self.baskets) is None and self.min_count > RUNGS[0]:
            return f"Below a count of {self.min_count:,} there are too many itemsets or rules; give --max-length."
        flag = "--min-support" if self._config.mining.min_support else "--min-count"
        advice = f"; lower {flag}" if self.min_count > 1 else ""
        return f"No {what} {self.min_count:,} or more of the {counted(self.baskets, 'basket')}{advice}."

    def _rule_notes(self) -> list[str]:
        rules, unpruned, pruned = self.derived
        mining = self._config.mining
        if unpruned > rules.size:
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in pruned.items() if count)
            removed = f"{unpruned - rules.size:,}" if rules.size else "all"
            advice = "; --prune none lists them" if mining.prune != ("none",) else ""
            return [f"Pruning removed {removed} of {counted(unpruned, 'rule')} ({kinds}){advice}."]
        if unpruned:
            return []
        if mining.max_length == 1:
            return ["--max-length 1 leaves no room for a rule."]
        if self.frequent.itemsets.rows.lengths.max(initial=0) < 2:
            return [self._why_no_itemsets("two items are together in")]
        return [f"No rule reaches --min-confidence {float(mining.min_confidence):g}."]

    def __repr__(self) -> str:
        return f"<Result of {counted(self.baskets, 'basket')}: read .itemsets or .rules>"

    def _repr_html_(self) -> str:
        return (self.rules if self._config.reading.find in (None, "rules") else self.itemsets)._repr_html_()
