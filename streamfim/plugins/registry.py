"""Finding the plugins. One that fails to load or clashes on a name is reported, and costs only itself."""

import logging
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import pluggy

from streamfim.config.fields import Fields
from streamfim.config.options import refuse_unknown
from streamfim.core.errors import InputError, PluginError
from streamfim.core.events import Batch, Decode, DroppedRecord, Events, Records
from streamfim.core.rows import Rows
from streamfim.plugins import hooks
from streamfim.plugins.kinds import Algorithm, Decoder, Measure, Publisher
from streamfim.results.listing import kind_of

Kind = TypeVar("Kind", Algorithm, Measure, Decoder, Publisher)
log = logging.getLogger(__name__)

# Words that a setting or an output already uses.
_RESERVED = {"measure": {"all", "none"}}


class Offers(Generic[Kind]):
    """The plugins' objects of one kind, by name."""

    def __init__(self, kind: type[Kind]) -> None:
        self.kind: type[Kind] = kind
        self.noun = kind.__name__.lower()
        self.objects: dict[str, Kind] = {}
        self.origins: dict[str, str] = {}

    def __getitem__(self, name: str) -> Kind:
        refuse_unknown([name], self.objects, self.noun)
        return self.objects[name]

    def is_built_in(self, name: str) -> bool:
        """Whether the object of this name comes with streamfim."""
        return _is_built_in(self.origins[name])

    def add(self, offered: object, origin: str) -> None:
        if not isinstance(offered, self.kind):
            raise TypeError(f"streamfim_{self.noun}s returned {type(offered).__name__}, not {self.kind.__name__}")
        if not re.fullmatch(r"[^\W\d][\w+.-]*", offered.name):
            raise ValueError(f"the name of its {self.noun} {offered.name!r} is not one word")
        is_a_field = self.noun == "measure" and kind_of(offered.name) is not float
        if offered.name in self.objects or offered.name in _RESERVED.get(self.noun, ()) or is_a_field:
            owner = self.origins.get(offered.name, "streamfim")
            raise ValueError(f"its {self.noun} {offered.name!r} has a name that {owner} already uses")
        self.objects[offered.name] = offered
        self.origins[offered.name] = origin


class Registry:
    def __init__(self, files: Iterable[Path] = ()) -> None:
        self.algorithms = Offers(Algorithm)
        self.measures = Offers(Measure)
        self.decoders = Offers(Decoder)
        self.publishers = Offers(Publisher)
        self.shelves: list[Offers[Any]] = [self.algorithms, self.measures, self.decoders, self.publishers]
        self.problems: list[str] = []
        # Built-ins first, so that in a clash they keep their names.
        points = sorted(entry_points(group="streamfim"), key=lambda point: not _is_built_in(point.module))
        for point in points:
            self._load(point.module, point.load)
        for path in {path.resolve(): path for path in files}.values():
            if not path.is_file():
                raise InputError(f"--plugin: there is no file {path}")
            self._load(str(path), partial(_import_file, path))

    def _load(self, origin: str, load: Callable[[], object]) -> None:
        # A manager each, because pluggy gives up on all plugins when one fails.
        manager = pluggy.PluginManager("streamfim")
        manager.add_hookspecs(hooks)
        try:
            plugin = load()
            manager.register(plugin, origin)
            manager.check_pending()
            if not manager.get_hookcallers(plugin):
                raise ValueError("it has no function marked with @hookimpl")
            offers = [
                (shelf, offered)
                for shelf in self.shelves
                for result in getattr(manager.hook, f"streamfim_{shelf.noun}s")()
                for offered in result
            ]
        except (Exception, SystemExit) as error:
            self._report(f"the plugin {origin} did not load: {type(error).__name__}: {error}{_line_in(origin, error)}")
            return
        for shelf, offered in offers:
            if isinstance(offered, Decoder) and not _is_built_in(origin):
                offered = replace(offered, build=partial(_GuardedDecode, offered))
            try:
                shelf.add(offered, origin)
            except (TypeError, ValueError) as error:
                self._report(f"part of the plugin {origin} is left out: {error}")

    def _report(self, problem: str) -> None:
        self.problems.append(problem)
        log.warning("%s", problem)


@contextmanager
def naming_failures(plugin: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise PluginError(f"{plugin} failed: {type(error).__name__}: {error}") from error


class _GuardedDecode:
    """Rejects the records on which a decoder raises, so that they do not stop the stream."""

    def __init__(self, decoder: Decoder, fields: Fields) -> None:
        self._name = decoder.name
        with naming_failures(f"the decoder {decoder.name}"):
            self._decode: Decode = decoder.build(fields)

    def __call__(self, records: Records) -> Batch:
        with suppress(Exception):
            return self._checked(records)
        faults = []
        good = []
        for at, offset in enumerate(records.offsets.tolist()):
            try:
                self._checked(_some_of(records, [at]))
                good.append(at)
            except Exception as error:  # its text may quote the record
                faults.append(DroppedRecord(offset, f"the decoder {self._name} raised {type(error).__name__}"))
        none = np.zeros(0, np.int64)
        nothing = Batch(Events([], Rows.from_lists([]), none, none, [], [], none.astype(bool)), records.end)
        with naming_failures(f"the decoder {self._name}"):
            batch = self._checked(_some_of(records, good)) if good else nothing
        return replace(batch, rejected=sorted(batch.rejected + faults))

    def _checked(self, records: Records) -> Batch:
        if not isinstance(batch := self._decode(records), Batch):
            raise TypeError("it returned no Batch")
        return batch


def _some_of(records: Records, places: list[int]) -> Records:
    return Records([records.payloads[at] for at in places], records.offsets[places], records.times[places], records.end)


@cache
def _installed() -> Registry:
    return Registry()


def load_registry(files: Iterable[Path] = ()) -> Registry:
    return Registry(files) if files else _installed()


def _is_built_in(module: str) -> bool:
    return module.startswith("streamfim_plugins.")


def _line_in(origin: str, error: BaseException) -> str:
    file = Path(origin).resolve()
    lines = [
        frame.lineno for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename).resolve() == file
    ]
    return f" (line {lines[-1]})" if lines else ""


def _import_file(path: Path) -> object:
    spec = spec_from_file_location(f"_streamfim_plugin_{path.stem}", path)
    if spec is None or spec.loader is None:
        raise ValueError("its name does not end in .py")
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
