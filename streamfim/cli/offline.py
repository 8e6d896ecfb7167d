"""What the commands do with files in place of a store. Importing this imports Numba."""

from collections.abc import Iterator, Sequence

from streamfim.analysis.changes import find_changes
from streamfim.analysis.config import MiningConfig
from streamfim.analysis.result import Result
from streamfim.cli.inputs import read_batches
from streamfim.cli.output import say, spelt_settings
from streamfim.cli.warnings import warnings_about
from streamfim.config.options import refuse_unknown
from streamfim.core.budget import Budget
from streamfim.core.errors import InputError
from streamfim.core.rows import Rows
from streamfim.core.text import counted, printable
from streamfim.core.times import FOREVER, format_instant, now_ms
from streamfim.formats.encoded_events import EncodedEvents
from streamfim.mining.baskets import Baskets
from streamfim.mining.counting import count_in
from streamfim.plugins.registry import naming_failures
from streamfim.results.explanation import sides_of
from streamfim.results.listing import Record, labelled
from streamfim.results.table import Table
from streamfim.window.window_set import Timeline

_EXPLAINED_BASKETS = 50
_EXPLAINED_ITEMS = 50
_EXPLAINED_ITEMSETS = 500


def entries_of(files: Sequence[str], config: MiningConfig) -> Iterator[EncodedEvents]:
    decoder = config.registry.decoders[config.fields.decoder]
    for batch in read_batches(files, config.fields, decoder.build, needs_times=_is_bounded(config)):
        yield EncodedEvents.of_events(batch.events)


def timeline_of(files: Sequence[str], config: MiningConfig, compare: bool = False) -> Timeline:
    timeline = Timeline(config, compare)
    for entries in entries_of(files, config):
        timeline.add(entries, now_ms())
    timeline.advance(now_ms())
    say(*timeline.warnings())
    if (segment := config.reading.segment) and timeline.longest.span.size:
        if not (segments := timeline.longest.span.segment_sizes()):
            raise InputError("--segment: no basket has a segment; name its column with --segment-field")
        refuse_unknown([segment], segments, "segment")
    return timeline


def result_of(files: Sequence[str], config: MiningConfig) -> Result:
    timeline = timeline_of(files, config)
    result = timeline.longest.result(config.reading.segment)
    period = _period(timeline.bounds(timeline.sizes[0])) if _is_bounded(config) else ""
    items = _numbers(result.source)
    say(f"{counted(result.baskets, 'basket')} of {counted(len(items), 'item')}{period}.", *result.notes)
    say(*warnings_about(list(items), config.item_mapper))
    return result


def _is_bounded(config: MiningConfig) -> bool:
    return bool(config.windows.sizes[0] != FOREVER or config.windows.from_ or config.windows.to)


def _numbers(baskets: Baskets) -> dict[str, int]:
    """Of the items that some basket holds."""
    return {baskets.names[item]: item for item in baskets.item_counts.nonzero()[0].tolist()}


def _period(bounds: tuple[int, int] | None) -> str:
    start, end = bounds or (-FOREVER, -FOREVER)
    return "".join(f" {word} {format_instant(at)}" for word, at in (("from", start), ("up to", end)) if at != -FOREVER)


def changes_of(files: Sequence[str], config: MiningConfig) -> Table:
    if len(config.windows.sizes) < 2:
        raise InputError("changes need two windows, as in --window 7d --window 30d")
    timeline = timeline_of(files, config, compare=True)
    segment = config.reading.segment
    assert timeline.before
    recent, before = (window.result(segment) for window in (timeline.windows[timeline.sizes[-1]], timeline.before))
    say(
        f"{counted(recent.baskets, 'basket')}{_period(timeline.bounds(timeline.sizes[-1]))}, "
        f"against {before.baskets:,}{_period(timeline.earlier())}.",
        f"Settings: {spelt_settings(recent.settings, None)}",
    )
    return find_changes(recent, before, config)


def explanation_of(result: Result, config: MiningConfig) -> Iterator[str]:
    """With `auto`, the work of all three textbook algorithms."""
    baskets = result.source
    name = config.mining.algorithm
    items = len(_numbers(baskets))
    if (
        len(baskets) > _EXPLAINED_BASKETS
        or items > _EXPLAINED_ITEMS
        or result.frequent.itemsets.size > _EXPLAINED_ITEMSETS
    ):
        raise InputError(
            f"--explain shows every step, so it takes at most {_EXPLAINED_BASKETS} baskets, {_EXPLAINED_ITEMS} items "
            f"and {_EXPLAINED_ITEMSETS} frequent itemsets; give a smaller file or a higher threshold"
        )
    if config.item_mapper.labels:
        baskets = Baskets.of_rows(
            [labelled(item, config.item_mapper.label(item)) for item in baskets.names], baskets.rows
        )
    for algorithm in config.algorithm.explained_by or [config.algorithm]:
        if algorithm.explain is None:
            raise InputError(f"--explain: the algorithm {name} does not show its work")
        yield f"{algorithm.name}, at a count of {result.min_count}. {algorithm.summary}"
        budget = Budget(config.mining.max_itemsets, config.mining.max_length)
        with naming_failures(f"the algorithm {algorithm.name}"):
            lines = list(map(printable, algorithm.explain(baskets, result.min_count, budget)))
        yield from lines
        yield ""


def rule_of(files: Sequence[str], config: MiningConfig, antecedent: list[str], consequent: list[str]) -> Record:
    baskets = result_of(files, config).source
    if not (numbers := _numbers(baskets)):
        raise InputError("there are no baskets")
    by_name = {config.item_mapper.label(item): item for item in numbers} | {item: item for item in numbers}
    refuse_unknown([*antecedent, *consequent], by_name, "item")
    antecedent, consequent = sides_of(map(by_name.get, antecedent), map(by_name.get, consequent))
    sides = [[numbers[item] for item in items] for items in (antecedent + consequent, antecedent, consequent)]
    counts = dict(
        zip(
            ("count", "antecedent_count", "consequent_count"),
            count_in(baskets, Rows.from_lists(sides)).tolist(),
            strict=True,
        )
    )
    rule: Record = {"antecedent": antecedent, "consequent": consequent}
    if config.item_mapper.labels:
        rule |= {f"{side}_names": list(map(config.item_mapper.label, items)) for side, items in rule.items()}
    return rule | counts | {"baskets": len(baskets)}
