"""From lists of items to a pandas frame, a Polars frame, or the end of a loop over the itemsets or rules."""

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import pandas
import polars
import pyarrow as pa

from benchmarks import peers
from benchmarks.calls.checksums import summarise_table
from benchmarks.calls.peer_script import RULE_FIELDS, RULE_ORDER, find_rules, sorted_frame
from benchmarks.cases import Answer, Measurement, best_of, fastest, require_agreement, run_isolated
from benchmarks.tables import milliseconds, table
from benchmarks.workloads import DENSE, MIN_COUNTS, UNTUNED_MIN_COUNTS, load

KINDS = ("itemsets", "rules")
FORMS = ("pandas", "Polars", "loop")
UNTUNED_CONFIDENCE = 0.25
# With the usual counts these have millions of rules, and measuring them would take minutes.
RULE_MIN_COUNTS = {"BMS-WebView-1": 38, "mushroom": 1625, "chess": 2238}
RUSKET_WORKLOADS = (*DENSE, "BMS-WebView-1")  # on the others it takes at least twice as long as pyfim
_ITEMSET_FIELDS = ["items", "count", "support"]

Measurements = dict[str, Measurement]  # by kind and form, as in "rules, loop"


class _Workload(NamedTuple):
    baskets: list[list[str]]
    min_count: int
    rule_min_count: int
    min_confidence: float


def report() -> str:
    """Measure each workload, and stop the benchmark if a peer's result differs."""
    titles = [f"{kind}, {form}" for kind in KINDS for form in FORMS]
    rows = []
    for workload in UNTUNED_MIN_COUNTS | MIN_COUNTS:
        own = run_isolated(time_streamfim, workload)
        rivals = {"pyfim": run_isolated(time_pyfim, workload)}
        if workload in RUSKET_WORKLOADS:
            rivals["rusket"] = run_isolated(time_rusket, workload)
        cells = []
        for title in titles:
            by_peer = {peer: measurements.get(title) for peer, measurements in rivals.items()}
            require_agreement(f"{workload}, {title}", {"streamfim": own[title]} | by_peer)
            speedup = fastest(by_peer.values())["seconds"] / own[title]["seconds"]
            cells.append(f"{milliseconds(own[title])}, **{speedup:.1f}×**")
        rows.append([workload, f"{own['rules, pandas']['answer']['rows']:,}", *cells])
    return table(["Workload", "Number of rules", *titles], rows)


def time_streamfim(name: str) -> Measurements:
    """Time `streamfim.mine` with each way of reading its result."""
    import streamfim

    baskets, min_count, rule_min_count, min_confidence = _workload(name)

    def itemsets() -> Any:
        return streamfim.mine(baskets, min_count=min_count).itemsets

    def rules() -> Any:
        return streamfim.mine(baskets, min_count=rule_min_count, min_confidence=min_confidence, max_consequent=1).rules

    itemsets()[:1].to_polars()  # loads the kernels
    rules()[:1].to_pandas()
    calls = {
        "itemsets, pandas": lambda: itemsets().to_pandas(),
        "itemsets, Polars": lambda: itemsets().to_polars(),
        "itemsets, loop": lambda: sum((len(row.items) - 1) * row.count for row in itemsets()),
        "rules, pandas": lambda: rules().to_pandas(),
        "rules, Polars": lambda: rules().to_polars(),
        "rules, loop": lambda: sum(len(row.antecedent) * row.count for row in rules()),
    }
    return _measure(calls, len(baskets))


def time_pyfim(name: str) -> Measurements:
    """Time pyfim's faster algorithm, with the sorting and the conversion that give the same end result."""
    import fim

    baskets, min_count, rule_min_count, min_confidence = _workload(name)
    miners = [partial(miner, baskets, supp=-min_count, report="as") for miner in (fim.fpgrowth, fim.eclat)]
    itemsets = min(miners, key=lambda miner: best_of(miner, runs=2, enough_seconds=0.2).seconds)
    rules = partial(find_rules, baskets, rule_min_count, min_confidence)
    by_count = itemgetter(1)
    by_figures = itemgetter(*map(RULE_FIELDS.index, RULE_ORDER))
    calls = {
        "itemsets, pandas": lambda: sorted_frame(itemsets(), _ITEMSET_FIELDS, ["count"]),
        "itemsets, Polars": lambda: _sorted_polars_frame(itemsets(), _ITEMSET_FIELDS, ["count"]),
        "itemsets, loop": lambda: sum((len(row[0]) - 1) * row[1] for row in _sorted(itemsets(), by_count)),
        "rules, pandas": lambda: sorted_frame(rules(), RULE_FIELDS, RULE_ORDER),
        "rules, Polars": lambda: _sorted_polars_frame(rules(), RULE_FIELDS, RULE_ORDER),
        "rules, loop": lambda: sum(len(row[1]) * row[2] for row in _sorted(rules(), by_figures)),
    }
    return _measure(calls, len(baskets))


def time_rusket(name: str) -> Measurements:
    """Time rusket on the itemsets. It holds them in Arrow, from which they become Python lists for pandas."""
    baskets, min_count, *_ = _workload(name)

    def itemsets() -> Any:
        frame = peers.rusket_frame(baskets, min_count).rename(columns={"itemsets": "items"})
        frame["count"] = (frame["support"] * len(baskets)).round().astype(int)
        return polars.from_pandas(frame).cast({"items": polars.List(str)}).sort("count", descending=True)

    itemsets()  # imports rusket

    def with_lists() -> Any:
        frame = itemsets()
        return frame.drop("items").to_pandas().assign(items=frame["items"].to_list())

    def loop() -> int:
        rows = itemsets().iter_rows()
        return sum((len(items) - 1) * count for _, items, count in rows)

    return _measure(
        {"itemsets, pandas": with_lists, "itemsets, Polars": itemsets, "itemsets, loop": loop}, len(baskets)
    )


def _workload(name: str) -> _Workload:
    min_count = (UNTUNED_MIN_COUNTS | MIN_COUNTS)[name]
    min_confidence = UNTUNED_CONFIDENCE if name in UNTUNED_MIN_COUNTS else peers.CONFIDENCE
    return _Workload(load(name), min_count, RULE_MIN_COUNTS.get(name, min_count), min_confidence)


def _sorted(rows: list[Any], key: Callable[[Any], Any]) -> list[Any]:
    rows.sort(key=key, reverse=True)
    return rows


def _sorted_polars_frame(rows: list[tuple[Any, ...]], fields: list[str], order: list[str]) -> Any:
    """Arrow reads tuples of names many times faster than Polars does."""
    columns = {field: list(map(itemgetter(place), rows)) for place, field in enumerate(fields)}
    return polars.from_arrow(pa.table(columns)).sort(order, descending=True)


def _measure(calls: dict[str, Callable[[], Any]], baskets: int) -> Measurements:
    measurements = {}
    for title, call in calls.items():
        seconds, result = best_of(call, runs=3, enough_seconds=0.4)
        measurements[title] = Measurement(seconds=seconds, answer=_summarise(result, baskets))
        del result
    return measurements


def _summarise(result: Any, baskets: int) -> Answer:
    """A loop's result is the sum that it computed."""
    if isinstance(result, pandas.DataFrame):
        return summarise_table(pa.Table.from_pandas(result), baskets)
    if isinstance(result, polars.DataFrame):
        return summarise_table(result.to_arrow(), baskets)
    return Answer(rows=0, checksum=result)
