"""The registry of all that the plugins offer.

A plugin that fails to load, or clashes on a name, is reported and costs only itself.
"""

import logging
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar

import pluggy

from streamfim.config.fields import Fields
from streamfim.config.options import refuse_unknown
from streamfim.core.events import Decode
from streamfim.plugins import hooks
from streamfim.plugins.decoder_guard import guard_decoder
from streamfim.plugins.discovery import PluginModule, find_plugins
from streamfim.plugins.kinds import Algorithm, Decoder, Measure, Publisher
from streamfim.results.row_types import kind_of

Kind = TypeVar("Kind", Algorithm, Measure, Decoder, Publisher)
log = logging.getLogger(__name__)

_ONE_WORD = re.compile(r"[^\W\d][\w+.-]*")
_MEASURE_KEYWORDS = ("all", "none")  # of `--measures`


class Offers(Generic[Kind]):
    """The plugins' objects of one kind, by name. Indexing with an unknown name raises InputError."""

    def __init__(self, kind: type[Kind]) -> None:
        self.kind: type[Kind] = kind
        self.noun = kind.__name__.lower()
        self.hook_name = f"streamfim_{self.noun}s"
        self.objects: dict[str, Kind] = {}
        self.origins: dict[str, str] = {}  # by name: the module or file that offered the object
        self._built_in: set[str] = set()

    def __getitem__(self, name: str) -> Kind:
        refuse_unknown([name], self.objects, self.noun)
        return self.objects[name]

    def is_built_in(self, name: str) -> bool:
        """Tell whether the object of this name comes with streamfim."""
        return name in self._built_in

    def add(self, offered: object, plugin: PluginModule) -> None:
        """Register an object. Raises TypeError if it is of another kind, and ValueError for a bad or taken name."""
        if not isinstance(offered, self.kind):
            raise TypeError(f"{self.hook_name} returned {type(offered).__name__}, not {self.kind.__name__}")
        name = offered.name
        if not _ONE_WORD.fullmatch(name):
            raise ValueError(f"the name of its {self.noun} {name!r} is not one word")
        if name in self.objects or self._is_reserved(name):
            owner = self.origins.get(name, "streamfim")
            raise ValueError(f"its {self.noun} {name!r} has a name that {owner} already uses")
        self.objects[name] = offered
        self.origins[name] = plugin.origin
        if plugin.is_built_in:
            self._built_in.add(name)

    def _is_reserved(self, name: str) -> bool:
        """Tell whether a measure's name is a keyword of a setting, or a field of the output that is no score."""
        return self.noun == "measure" and (name in _MEASURE_KEYWORDS or kind_of(name) is not float)


class Registry:
    """The algorithms, measures, decoders and publishers of the installed plugins and of the given files.

    What cannot be loaded is logged and listed in `problems`. Only a missing file raises, with InputError.
    """

    def __init__(self, files: Iterable[Path] = ()) -> None:
        self.algorithms = Offers(Algorithm)
        self.measures = Offers(Measure)
        self.decoders = Offers(Decoder)
        self.publishers = Offers(Publisher)
        self.all_offers: list[Offers[Any]] = [self.algorithms, self.measures, self.decoders, self.publishers]
        self.problems: list[str] = []
        for plugin in find_plugins(files):
            self._load(plugin)

    def for_files(self, fields: Fields) -> tuple[Fields, Callable[[Fields], Decode]]:
        """Return the flags and the decoder for files and pipes. One that needs a schema is only for the topics."""
        build = self.decoders[fields.decoder].build
        return (fields, build) if build else self.for_files(replace(fields, decoder=Fields.decoder, decoder_option=()))

    def _load(self, plugin: PluginModule) -> None:
        try:
            offered_objects = self._call_hooks(plugin)
        except (Exception, SystemExit) as error:
            self._report(f"the plugin {plugin.origin} did not load: {plugin.describe_failure(error)}")
            return
        for offers, offered in offered_objects:
            if isinstance(offered, Decoder) and not plugin.is_built_in:
                offered = guard_decoder(offered)
            try:
                offers.add(offered, plugin)
            except (TypeError, ValueError) as error:
                self._report(f"part of the plugin {plugin.origin} is left out: {error}")

    def _call_hooks(self, plugin: PluginModule) -> list[tuple[Offers[Any], object]]:
        """Import a plugin, and return each object that it offers, after the place where that belongs."""
        # A manager each, because pluggy gives up on all plugins when one fails.
        manager = pluggy.PluginManager("streamfim")
        manager.add_hookspecs(hooks)
        module = plugin.load()
        manager.register(module, plugin.origin)
        manager.check_pending()
        if not manager.get_hookcallers(module):
            raise ValueError("it has no function marked with @hookimpl")
        offered_objects = []
        for offers in self.all_offers:
            hook = getattr(manager.hook, offers.hook_name)
            for returned in hook():
                offered_objects += [(offers, offered) for offered in returned]
        return offered_objects

    def _report(self, problem: str) -> None:
        self.problems.append(problem)
        log.warning("%s", problem)


def load_registry(files: Iterable[Path] = ()) -> Registry:
    """Return the registry of the installed plugins and these files. Without files, it is made once and shared."""
    return Registry(files) if files else _installed_registry()


@cache
def _installed_registry() -> Registry:
    return Registry()
