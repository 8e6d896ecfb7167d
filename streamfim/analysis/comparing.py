"""The changes between two periods or two segments of some events in memory."""

from collections.abc import Callable
from typing import Any, NamedTuple

from streamfim.analysis.changes import find_changes
from streamfim.analysis.config import MiningConfig
from streamfim.analysis.counter import Counters
from streamfim.analysis.result import Result
from streamfim.analysis.shards.shard import Shard, ViewKey
from streamfim.analysis.shards.windows import ShardedWindows, local_windows
from streamfim.config.options import RawSettings, build, options_of, refuse_unknown
from streamfim.config.settings import Constraints, OutputSettings
from streamfim.core.errors import InputError
from streamfim.core.patterns import UnmatchedPatterns
from streamfim.core.text import counted, to_name
from streamfim.core.times import FOREVER, format_instant
from streamfim.results.listing import Listing
from streamfim.results.row_types import Change
from streamfim.window.bounds import BEFORE, TimeRange

_ROW_SELECTION = {"sort", "limit", *(option.name for option in options_of(Constraints))}


class Compared(NamedTuple):
    """The changes, a sentence on what was compared, and the settings in force."""

    changes: Listing[Change]
    description: str
    settings: dict[str, Any]


def compare_events(
    raw: RawSettings, against: str | None, load: Callable[[ShardedWindows[Shard], MiningConfig], None]
) -> Compared:
    """Compare the shortest window with the period before, or `--segment` with `against`. `load` fills the windows.

    All the changes are found first and selected afterwards, as happens with published ones. Raises InputError.
    """
    config = MiningConfig({name: value for name, value in raw.items() if name not in _ROW_SELECTION})
    segment = config.output.segment
    sizes = config.windows.sizes
    against = to_name(against)
    if against and segment in (None, against):
        raise InputError("--against needs another segment to compare, as in --segment UK --against France")
    if not against and len(sizes) < 2:
        raise InputError("changes need two windows, as in --window 7d --window 30d")
    windows = local_windows(config.shard_settings(compare=not against))
    load(windows, config)
    check_segments(windows, segment, against)

    if against:
        views = [ViewKey(sizes[0], segment), ViewKey(sizes[0], against)]
        phrases = [f" of {segment}", f" of {against}{in_words(windows.clock.longest_bounds())}"]
    else:
        views = [ViewKey(sizes[-1], segment), ViewKey(BEFORE, segment)]
        phrases = [in_words(windows.clock.bounds(sizes[-1])), in_words(windows.clock.earlier_bounds())]
    recent, before = (result_of(windows, view, config) for view in views)
    constraints = build(Constraints, raw)
    output = build(OutputSettings, raw)
    table = find_changes(recent.kept_rules(), before.kept_rules(), config).where(constraints, config.catalogue)
    listing = table.sorted_by(output.sort).listing()[: output.limit]
    patterns = config.patterns() | constraints.patterns()
    listing.notes[:0] = UnmatchedPatterns(patterns, config.catalogue).notes(windows.names)
    description = f"{counted(recent.baskets, 'basket')}{phrases[0]}, against {before.baskets:,}{phrases[1]}."
    return Compared(listing, description, recent.settings)


def check_segments(windows: ShardedWindows[Shard], *wanted: str | None) -> None:
    """Raise InputError for a segment that the longest window lacks, unless that is empty."""
    if any(wanted) and windows.longest.size:
        segments = windows.longest.segments()
        if not segments:
            raise InputError("--segment: no basket has a segment; name its column with --segment-field")
        refuse_unknown(filter(None, wanted), segments, "segment")


def result_of(windows: ShardedWindows[Shard], view: ViewKey, config: MiningConfig) -> Result:
    """The result of a view that is mined once."""
    counter = Counters(config).of(view.period, windows.censuses[view.period], view.segment)
    return Result.of_window(windows, view.period, view.segment, config, counter)


def in_words(bounds: TimeRange | None) -> str:
    """The end of a sentence that says from when up to when, if that is known."""
    if bounds is None:
        return ""
    start = "" if bounds.start == -FOREVER else f" from {format_instant(bounds.start)}"
    return f"{start} up to {format_instant(bounds.end)}"
