"""What the commands do with files in place of a store. Importing this imports Numba."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TypeVar

from streamfim.analysis.comparing import check_segments, compare_events, in_words, result_of
from streamfim.analysis.config import MiningConfig
from streamfim.analysis.result import Result
from streamfim.analysis.shards.members import ClusterObserver, ShardLostError
from streamfim.analysis.shards.shard import Shard, ViewKey
from streamfim.analysis.shards.windows import ShardedWindows, local_windows
from streamfim.cli.inputs import read_batches
from streamfim.cli.output import say, settings_as_flags
from streamfim.cli.warnings import warnings_about
from streamfim.config.options import RawSettings, refuse_unknown
from streamfim.core.budget import Budget
from streamfim.core.errors import InputError
from streamfim.core.rows import Rows
from streamfim.core.text import counted, printable
from streamfim.core.times import now_ms
from streamfim.events.ids.review import IdGuard
from streamfim.formats.encoded_events import EncodedEvents
from streamfim.mining.baskets import Baskets
from streamfim.mining.shards.baskets import ShardedBaskets
from streamfim.mining.shards.view import ShardView
from streamfim.plugins.guards import naming_failures
from streamfim.results.explanation import sides_of
from streamfim.results.listing import Listing, Record, labelled
from streamfim.results.row_types import Change

Read = TypeVar("Read")

_CLUSTER_PATIENCE_S = 10.0
_TRIES = 3

# The most that --explain takes.
_EXPLAINED_BASKETS = 50
_EXPLAINED_ITEMS = 50
_EXPLAINED_ITEMSETS = 500


def events_of(files: Sequence[str], config: MiningConfig) -> Iterator[EncodedEvents]:
    """The files' events, a batch at a time. Raises InputError for ids that identify nothing."""
    guard = IdGuard(config.fields.trust_ids)
    for batch in read_batches(files, *config.registry.for_files(config.fields), needs_times=config.is_bounded):
        yield guard.admit(batch)
    say(*guard.notes())


def with_result(files: Sequence[str], config: MiningConfig, read: Callable[[Result], Read]) -> Read:
    """Give `read` the result of the files' longest window, and then free that. Standard error says what was read.

    If a cluster loses a shard, all starts again, unless some input cannot be read twice.
    """
    tries_left = _TRIES if all(file != "-" and Path(file).is_file() for file in files) else 1
    while True:
        try:
            with closing(_new_windows(config)) as windows:
                _load(windows, files, config)
                return read(_described_result(windows, config))
        except ShardLostError as error:
            tries_left -= 1
            if not tries_left:
                raise
            say(f"Starting again: {error}.")


def _described_result(windows: ShardedWindows[Shard], config: MiningConfig) -> Result:
    result = result_of(windows, ViewKey(config.windows.sizes[0], config.output.segment), config)
    period = in_words(windows.clock.longest_bounds()) if config.is_bounded else ""
    items = list(_item_numbers(result.source))
    say(f"{counted(result.baskets, 'basket')} of {counted(len(items), 'item')}{period}.", *result.notes)
    say(*warnings_about(items, config.item_mapper))
    return result


def changes_of(files: Sequence[str], raw: RawSettings, against: str | None) -> Listing[Change]:
    """The changes between two periods or segments of the files. Standard error says which."""
    compared = compare_events(raw, against, lambda windows, config: _load(windows, files, config))
    say(compared.description, f"Settings: {settings_as_flags(compared.settings, None)}")
    return compared.changes


def explanation_of(result: Result, config: MiningConfig) -> Iterator[str]:
    """The algorithm's work, step by step. Raises InputError for a result too large to show."""
    is_small = result.baskets <= _EXPLAINED_BASKETS and len(_item_numbers(result.source)) <= _EXPLAINED_ITEMS
    if not is_small or result.frequent().itemsets.size > _EXPLAINED_ITEMSETS:
        raise InputError(
            f"--explain shows every step, so it takes at most {_EXPLAINED_BASKETS} baskets, {_EXPLAINED_ITEMS} items "
            f"and {_EXPLAINED_ITEMSETS} frequent itemsets; give a smaller file or a higher threshold"
        )
    [baskets] = result.source.shards.ask(_baskets_of)
    if config.item_mapper.labels:
        names = [labelled(item, config.item_mapper.label(item)) for item in baskets.names]
        baskets = Baskets.of_rows(names, baskets.rows)
    budget = Budget(config.mining.max_itemsets, config.mining.max_length)
    for algorithm in config.algorithm.explained_by or [config.algorithm]:
        if algorithm.explain is None:
            raise InputError(f"--explain: the algorithm {algorithm.name} does not show its work")
        yield f"{algorithm.name}, at a count of {result.min_count}. {algorithm.summary}"
        with naming_failures(f"the algorithm {algorithm.name}"):
            lines = list(map(printable, algorithm.explain(baskets, result.min_count, budget)))
        yield from lines
        yield ""


def rule_of(files: Sequence[str], config: MiningConfig, antecedent: list[str], consequent: list[str]) -> Record:
    """The four counts of one rule in the files, however rare. Its items may be given by their catalogue names."""
    return with_result(files, config, lambda result: _counted_rule(result.source, config, antecedent, consequent))


def _counted_rule(
    baskets: ShardedBaskets, config: MiningConfig, antecedent: list[str], consequent: list[str]
) -> Record:
    numbers = _item_numbers(baskets)
    if not numbers:
        raise InputError("there are no baskets")
    label = config.item_mapper.label
    items_by_name = {given: config.catalogue.items_for(given)[0] for given in (*antecedent, *consequent)}
    items_by_name = {given: item for given, item in items_by_name.items() if item in numbers}
    items_by_name |= {label(item): item for item in numbers} | {item: item for item in numbers}
    refuse_unknown([*antecedent, *consequent], items_by_name, "item")
    antecedent, consequent = sides_of(map(items_by_name.get, antecedent), map(items_by_name.get, consequent))

    rule: Record = {"antecedent": antecedent, "consequent": consequent}
    if config.item_mapper.labels:
        rule["antecedent_names"] = list(map(label, antecedent))
        rule["consequent_names"] = list(map(label, consequent))
    itemsets = {"count": antecedent + consequent, "antecedent_count": antecedent, "consequent_count": consequent}
    rows = Rows.from_lists([[numbers[item] for item in items] for items in itemsets.values()])
    rule.update(zip(itemsets, baskets.count_by_size(rows)[1:].sum(axis=1).tolist(), strict=True))
    rule["baskets"] = len(baskets)
    return rule


def _new_windows(config: MiningConfig) -> ShardedWindows[Shard]:
    settings = config.shard_settings()
    if not config.cluster:
        return local_windows(settings)
    config.check_cluster()
    from streamfim.analysis.shards.dask import DaskMembers  # only now is Dask imported

    members = DaskMembers(config.cluster, partial(Shard, settings), _CLUSTER_PATIENCE_S, ClusterObserver())
    return ShardedWindows(settings, members)


def _load(windows: ShardedWindows[Shard], files: Sequence[str], config: MiningConfig) -> None:
    windows.arrange()
    for events in events_of(files, config):
        windows.add(events, config.present_for_file(now_ms()))
    windows.slide(config.present_for_file(now_ms()))
    config.check_ids(windows.longest)
    say(*(warning.text for warning in windows.warnings()))
    check_segments(windows, config.output.segment)


def _baskets_of(view: ShardView) -> Baskets:
    return view.baskets


def _item_numbers(baskets: ShardedBaskets) -> dict[str, int]:
    """The number of each item that some basket holds."""
    return {baskets.names[item]: item for item in baskets.item_counts.nonzero()[0].tolist()}
