"""`streamfim.mine` and `streamfim.Window`: mining in memory, with no servers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from streamfim.analysis.config import GROUPS, MiningConfig
from streamfim.analysis.counter import Finder
from streamfim.analysis.result import Result
from streamfim.config.options import options_of, refuse_unknown
from streamfim.config.settings import BasketSettings, WindowSettings
from streamfim.core.errors import InputError
from streamfim.core.events import Batch, RowTally
from streamfim.core.limits import MAX_AHEAD_MS
from streamfim.core.rows import Array
from streamfim.core.text import one_or_many, to_name
from streamfim.core.times import now_ms, parse_instant
from streamfim.events.frames import frame_batches, is_frame
from streamfim.formats.encoded_events import EncodedEvents, EventMetadata, hash_ids, numbered
from streamfim.mining.baskets import Baskets
from streamfim.mining.encoding import encode
from streamfim.window.window_set import Timeline

_KEYWORDS = {option.name for group in GROUPS for option in options_of(group)} - {"output"}


def _config(settings: Mapping[str, Any]) -> MiningConfig:
    refuse_unknown(settings, _KEYWORDS)
    config = MiningConfig(settings)
    if len(config.windows.sizes) > 1:
        raise InputError("give one window; several are for `streamfim run` and `streamfim changes`")
    return config


def mine(baskets: Any, *, columns: Sequence[str] | None = None, **settings: Any) -> Result:
    """Itemsets and rules of lists of items, `Baskets`, a data frame, a sparse matrix, or the path of a file.

    The keywords are the flags of `streamfim mine`, with `from_` for `--from`. `columns` names a matrix's items.
    Raises InputError, and from the result's `itemsets` and `rules` also BudgetError.
    """
    config = _config(settings)
    now = now_ms()
    tally = RowTally()
    if columns is not None and isinstance(baskets, np.ndarray) and baskets.dtype.kind in "iuf":
        baskets = baskets > 0  # quantities
    if columns is not None and not is_frame(baskets):
        raise InputError("columns names the items of a NumPy or SciPy matrix, and these baskets are none")
    if isinstance(baskets, str | PathLike):
        entries = tallied(_file_batches(Path(baskets), config), now, tally)
    elif is_frame(baskets):
        entries = tallied(frame_batches(baskets, config.fields, columns), now, tally)
    elif config.windows != WindowSettings() or config.reading.segment:
        raise InputError("lists have no times or segments; give a data frame, or use streamfim.Window")
    elif config.item_mapper.settings != BasketSettings():
        entries = iter([_entries(baskets, np.datetime64(now, "ms"), None, None, config)])
    else:
        return Result(baskets if isinstance(baskets, Baskets) else Baskets(baskets), config, Finder(config))
    timeline = Timeline(config)
    for some in entries:
        timeline.add(some, now)
    tally.refuse_if_all_rejected()
    timeline.advance(now)
    result = timeline.longest.result(config.reading.segment)
    result.notes[:0] = [*tally.notes(), *timeline.warnings()]
    return result


def tallied(batches: Iterable[Batch], now: int, tally: RowTally) -> Iterator[EncodedEvents]:
    for batch in batches:
        timed = batch.timed(now)
        tally.add(timed)
        yield EncodedEvents.of_events(timed.events)


def _file_batches(path: Path, config: MiningConfig) -> Iterator[Batch]:
    from streamfim.events.files import open_input  # slow to import

    with open_input(path, config.fields, config.registry.decoders[config.fields.decoder].build) as opened:
        yield from opened.batches()


class Window:
    """A sliding window in memory. The keywords are those of `mine`. It is not safe to share between threads."""

    def __init__(self, size: Any = "all", slide: Any = None, **settings: Any) -> None:
        self._config = _config({"window": size, "slide": slide} | settings)
        self._timeline = Timeline(self._config)
        self._undated: list[EncodedEvents] = []

    def add(self, baskets: Any, time: Any = None, ids: Iterable[Any] | None = None, segment: Any = None) -> None:
        """Add all the baskets, or raise InputError and add none. Baskets with one id and segment are united.

        `time` and `segment` are one value for all, or one for each basket. The default time is now.
        """
        now = now_ms()
        self._timeline.add(_entries(baskets, now if time is None else time, ids, segment, self._config), now)
        self._date_cancels()

    def cancel(self, ids: Any, time: Any = None, segment: Any = None) -> None:
        """Take these ids out for as long as `time` is in the window. The default time is the window's clock."""
        ids = one_or_many(ids)
        now = now_ms()
        entries = _entries([[]] * len(ids), now if time is None else time, ids, segment, self._config, cancel=True)
        if time is None:
            self._undated.append(entries)
        else:
            self._timeline.add(entries, now)
        self._date_cancels()

    def _date_cancels(self) -> None:
        """A cancel without a time must not move the clock, so before the first event it waits for one."""
        while self._undated:
            self._timeline.advance(now := now_ms())
            if (present := self._timeline.present()) is None:
                return
            (entries := self._undated.pop()).metadata.times[:] = min(present, now)
            self._timeline.add(entries, now)

    def result(self, segment: str | None = None) -> Result:
        """The itemsets and rules of the baskets now in the window. Later changes leave it as it is."""
        self._timeline.advance(now_ms())
        result = self._timeline.longest.result(to_name(segment) or self._config.reading.segment)
        result.notes[:0] = self._timeline.warnings()
        return result.detach()

    def __len__(self) -> int:
        self._timeline.advance(now_ms())
        return self._timeline.longest.span.size


def _entries(
    baskets: Any, time: Any, ids: Any, segment: Any, config: MiningConfig, cancel: bool = False
) -> EncodedEvents:
    if is_frame(baskets):
        raise InputError("a window takes lists of items; `streamfim.mine` takes frames")
    names, rows = (baskets.names, baskets.rows) if isinstance(baskets, Baskets) else encode(baskets)
    segments = {"": 0}
    metadata = EventMetadata(
        _for_each("time", _times(one_or_many(time), config), rows.size),
        np.zeros((rows.size, 2), np.uint64) if ids is None else hash_ids(list(map(to_name, one_or_many(ids)))),
        _for_each("segment", numbered(map(to_name, one_or_many(segment)), segments), rows.size),
        np.full(rows.size, cancel),
    )
    if len(metadata.ids) != rows.size or (cancel and not metadata.ids.any(axis=1).all()):
        raise InputError("ids: give one for each basket")
    entries = EncodedEvents(names, list(segments), rows, np.arange(1, rows.size + 1), metadata)
    return entries if cancel else entries.where(rows.lengths > 0)


def _times(values: list[Any], config: MiningConfig) -> Array:
    try:
        known = {value: _instant(value, config) for value in set(values)}
    except (ValueError, TypeError) as error:
        raise InputError(f"time: {error}") from None
    if max(known.values(), default=0) > now_ms() + MAX_AHEAD_MS:
        raise InputError("time: it is more than 26 hours ahead")
    return np.array([known[value] for value in values], np.int64)


def _instant(value: Any, config: MiningConfig) -> int:
    if value != value:
        raise ValueError("one is missing")
    if isinstance(value, np.datetime64):
        return int(value.astype("datetime64[ms]").astype(np.int64))
    return parse_instant(value, config.fields.timezone)


def _for_each(name: str, values: Array, size: int) -> Array:
    if len(values) not in (1, size):
        raise InputError(f"{name}: give one value, or one for each basket")
    return values if len(values) == size else np.repeat(values, size)
