"""`streamfim.mine`, `changes`, `evaluate` and `Window`: mining in memory, with no servers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from streamfim.analysis import evaluate as forward_test
from streamfim.analysis.arguments import EventArguments, cancels, purchases
from streamfim.analysis.comparing import compare_events
from streamfim.analysis.config import GROUPS, MiningConfig
from streamfim.analysis.counter import Counters
from streamfim.analysis.result import Result
from streamfim.analysis.shards.shard import Shard
from streamfim.analysis.shards.windows import ShardedWindows, local_windows
from streamfim.config.keywords import ChangesKeywords, Duration, MineKeywords, Time, WindowKeywords
from streamfim.config.options import options_of, refuse_unknown
from streamfim.config.settings import CHANGES_DEFAULTS, SERVICE_DEFAULTS, BasketSettings, WindowSettings
from streamfim.core.errors import InputError, StreamfimError
from streamfim.core.events import Batch, RowTally
from streamfim.core.text import one_or_many, to_name
from streamfim.core.times import now_ms
from streamfim.events.frames import frame_batches, is_frame
from streamfim.events.ids.fingerprints import fingerprints_of
from streamfim.events.ids.review import IdGuard
from streamfim.events.ids.runaway import score_ids
from streamfim.events.tables.heuristics import looks_like_one_hot_lists
from streamfim.formats.encoded_events import EncodedEvents
from streamfim.mining.baskets import Baskets
from streamfim.mining.shards.baskets import ShardedBaskets
from streamfim.results.listing import Listing
from streamfim.results.row_types import Change, MethodScore

_KEYWORDS = {option.name for group in GROUPS for option in options_of(group)} - {"output"}
_LISTS_LOOKED_AT = 20


def mine(baskets: Any, *, columns: Sequence[str] | None = None, **settings: Unpack[MineKeywords]) -> Result:
    """Find the itemsets and rules of lists of items, `Baskets`, a data frame, a matrix, or the path of a file.

    The keywords are the flags of `streamfim mine`, with `from_` for `--from`. `columns` names a matrix's items.
    Raises InputError, and from the result's `itemsets` and `rules` also BudgetError.
    """
    config = _config_of(settings)
    if isinstance(baskets, list) and looks_like_one_hot_lists(baskets[:_LISTS_LOOKED_AT]):
        if columns is None:
            raise InputError("the lists seem one-hot; name their items with columns=, or give a NumPy array")
        baskets = np.array(baskets)
    if columns is not None and isinstance(baskets, np.ndarray) and baskets.dtype.kind in "iuf":
        baskets = baskets > 0  # quantities
    if columns is not None and not is_frame(baskets):
        raise InputError("columns names the items of a NumPy or SciPy matrix, and these baskets are none")
    if isinstance(baskets, str | PathLike) or is_frame(baskets):
        window = _MinedWindow(config)
        notes: list[str] = []
        for events in _events_of(baskets, config, notes, columns):
            window.add(events, config.present_for_file(now_ms()))
        result = window.result(config.output.segment, config.present_for_file(now_ms()))
        result.notes[:0] = notes
        return result
    return _mine_lists(baskets, config)


def changes(orders: Any, *, against: str | None = None, **settings: Unpack[ChangesKeywords]) -> Listing[Change]:
    """List the rules that differ between two periods of a data frame or a file, or between `segment` and `against`.

    The keywords and their defaults are those of `streamfim changes`. Raises InputError and BudgetError.
    """
    refuse_unknown(settings, _KEYWORDS)
    notes: list[str] = []

    def load(windows: ShardedWindows[Shard], config: MiningConfig) -> None:
        for events in _events_of(orders, config, notes):
            windows.add(events, config.present_for_file(now_ms()))
        windows.slide(config.present_for_file(now_ms()))
        config.check_ids(windows.longest)
        notes.extend(warning.text for warning in windows.warnings())

    compared = compare_events(_with_defaults(settings, CHANGES_DEFAULTS), against, load)
    compared.changes.notes[:0] = [compared.description, *notes]
    return compared.changes


def evaluate(
    orders: Any, *, retention: Duration | None = None, **settings: Unpack[ChangesKeywords]
) -> Listing[MethodScore]:
    """Test the recommendations forward in time, on lists of items, a data frame or a file, for each window.

    The keywords and their defaults are those of `streamfim evaluate`. Raises InputError.
    """
    refuse_unknown(settings, _KEYWORDS)
    config = MiningConfig(_with_defaults(settings, SERVICE_DEFAULTS))
    notes: list[str] = []
    scores = forward_test.evaluate(_events_of(orders, config, notes), config, retention)
    scores.notes[:0] = notes
    return scores


def _with_defaults(settings: Mapping[str, Any], defaults: Mapping[str, str]) -> dict[str, Any]:
    return {**defaults, **{name: value for name, value in settings.items() if value is not None}}


def _config_of(settings: Mapping[str, Any]) -> MiningConfig:
    refuse_unknown(settings, _KEYWORDS)
    config = MiningConfig(settings)
    if len(config.windows.sizes) > 1:
        raise InputError("give one window; several are for `streamfim run` and `streamfim changes`")
    return config


def _file_batches(path: Path, config: MiningConfig) -> Iterator[Batch]:
    from streamfim.events.files import open_input  # slow to import

    with open_input(path, *config.registry.for_files(config.fields)) as opened:
        yield from opened.batches()


def _events_of(
    orders: Any, config: MiningConfig, notes: list[str], columns: Sequence[str] | None = None
) -> Iterator[EncodedEvents]:
    """The events of a file, a frame or lists. At their end, `notes` gains what was left out."""
    now = now_ms()
    is_file = isinstance(orders, str | PathLike)
    if not is_file and not is_frame(orders):
        yield purchases(orders, EventArguments(config.fields.timezone, now))
        return
    tally = RowTally()
    guard = IdGuard(config.fields.trust_ids)
    for batch in _file_batches(Path(orders), config) if is_file else frame_batches(orders, config.fields, columns):
        timed = batch.with_times(now)
        tally.add(timed)
        yield guard.admit(timed)
    tally.refuse_if_nothing_read()
    notes += tally.notes() + guard.notes()


def _mine_lists(baskets: Iterable[Iterable[Any]], config: MiningConfig) -> Result:
    if config.windows != WindowSettings() or config.output.segment:
        raise InputError("lists have no times or segments; give a data frame, or use streamfim.Window")
    if config.item_mapper.settings == BasketSettings():  # the baskets are mined as they are
        return Result(ShardedBaskets.of(baskets if isinstance(baskets, Baskets) else Baskets(baskets)), config)
    now = now_ms()
    window = _MinedWindow(config)
    window.add(purchases(baskets, EventArguments(config.fields.timezone, now)), now)
    return window.result(None, now)


class _MinedWindow:
    """One window, and the counters that follow it."""

    def __init__(self, config: MiningConfig) -> None:
        self.windows = local_windows(config.shard_settings())
        self._config = config
        self._counters = Counters(config)
        self._is_torn = False
        self.changes = 0  # rises whenever the baskets may have changed

    def add(self, events: EncodedEvents, now: int) -> None:
        self.changes += 1
        with self._changing():
            self.windows.add(events, now)

    def slide(self, now: int) -> None:
        with self._changing():
            changes = self.windows.slide(now)
            self._counters.count(changes, self.windows.censuses)
            self.changes += any(turnover.of(None) for turnover in changes.values())

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Refuse to go on after a change that did not end. The arrays then disagree, and kernels do not check them."""
        if self._is_torn:
            raise StreamfimError("this window was interrupted while it changed, so its counts are lost; make a new one")
        self._is_torn = True
        yield
        self._is_torn = False

    def result(self, segment: str | None, now: int) -> Result:
        self.slide(now)
        size = self.windows.clock.sizes[0]
        self._config.check_ids(self.windows.longest)
        counter = self._counters.of(size, self.windows.longest, segment)
        result = Result.of_window(self.windows, size, segment, self._config, counter)
        result.notes[:0] = [warning.text for warning in self.windows.warnings()]
        return result


class Window:
    """A sliding window in memory. The keywords are those of `mine`. It is not safe to share between threads."""

    def __init__(
        self, size: Duration = "all", slide: Duration | None = None, **settings: Unpack[WindowKeywords]
    ) -> None:
        self._config = _config_of({"window": size, "slide": slide, **settings})
        self._window = _MinedWindow(self._config)
        self._busiest_ids = b""

    def add(
        self,
        baskets: Iterable[Iterable[Any]],
        time: Time | Iterable[Time] | None = None,
        ids: Iterable[Any] | None = None,
        segment: str | Iterable[str | None] | None = None,
        version: Time | Iterable[Time | None] | None = None,
        line: str | int | Iterable[str | int | None] | None = None,
        customer: str | int | Iterable[str | int | None] | None = None,
    ) -> None:
        """Add all the baskets, or raise InputError and add none. Baskets with one id and segment are united.

        Each argument but `ids` is one value for all, or one for each basket. The default time is now.
        A higher version of an order, or of one of its lines, replaces the lower ones, and may be empty.
        An id that gathers the baskets of many orders is refused, unless the window has `trust_ids`.
        """
        if is_frame(baskets):
            raise InputError("a window takes lists of items; `streamfim.mine` takes frames")
        ids = None if ids is None else one_or_many(ids)
        arguments = EventArguments(self._config.fields.timezone, now_ms(), time, ids, segment, version, line, customer)
        events = purchases(baskets, arguments)
        if ids is not None and not self._config.fields.trust_ids:
            self._refuse_runaway_id(events, arguments)
        self._window.add(events, arguments.now)

    def _refuse_runaway_id(self, events: EncodedEvents, arguments: EventArguments) -> None:
        undated = np.full(len(events), arguments.time is None)
        scoring = score_ids(fingerprints_of(events, undated), self._busiest_ids)
        if scoring.runaway is not None:
            runaway_id = arguments.ids[events.offsets[scoring.runaway] - 1]
            raise InputError(
                f"ids: the id {to_name(runaway_id)!r} gathers the baskets of many orders into one. Give each order "
                "its own id or none, or make the window with trust_ids=True if they really are one order"
            )
        self._busiest_ids = scoring.table

    def cancel(
        self,
        ids: Any,
        time: Time | Iterable[Time] | None = None,
        segment: str | Iterable[str | None] | None = None,
        version: Time | Iterable[Time | None] | None = None,
    ) -> None:
        """Take these orders out until `time` leaves the window, or without one for as long as they are in it.

        A cancel with a version gives way to a higher version of its order. One without is final.
        """
        arguments = EventArguments(self._config.fields.timezone, now_ms(), time, one_or_many(ids), segment, version)
        self._window.add(cancels(arguments), arguments.now)

    def result(self, segment: str | None = None) -> Result:
        """The itemsets and rules of the baskets now in the window. Later changes leave it as it is.

        Raises InputError if most ids seem to start again each day, unless the window has `trust_ids`.
        """
        window = self._window
        result = window.result(to_name(segment) or self._config.output.segment, now_ms())
        changes_so_far = window.changes
        return result.detach(lambda: window.changes == changes_so_far)

    def __len__(self) -> int:
        """The number of baskets now in the window."""
        self._window.slide(now_ms())
        return self._window.windows.longest.size
