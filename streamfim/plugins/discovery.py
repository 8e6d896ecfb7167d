"""Finding plugin modules, among the installed packages and the files of `--plugin`, and importing them."""

import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib.metadata import EntryPoint, entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import NamedTuple

from streamfim.core.errors import InputError


class PluginModule(NamedTuple):
    """A plugin that has been found, and not yet imported."""

    origin: str  # the module's name, or the path of its file
    load: Callable[[], object]  # imports it, and so may raise anything
    is_built_in: bool = False  # whether it comes with streamfim, so that what it returns needs no check

    def describe_failure(self, error: BaseException) -> str:
        """Describe an error from this plugin, with the line if it was raised from the plugin's file."""
        file = Path(self.origin).resolve()
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if Path(frame.filename).resolve() == file]
        location = f" (line {lines[-1]})" if lines else ""
        return f"{type(error).__name__}: {error}{location}"


def find_plugins(files: Iterable[Path]) -> Iterator[PluginModule]:
    """Yield the built-in plugins, the other installed ones, and then each of the files once.

    In a clash of names the earlier plugin wins. Raises InputError on reaching a file that does not exist.
    """
    installed = map(_installed_plugin, entry_points(group="streamfim"))
    yield from sorted(installed, key=lambda plugin: not plugin.is_built_in)
    distinct_files = {path.resolve(): path for path in files}
    for path in distinct_files.values():
        if not path.is_file():
            raise InputError(f"--plugin: there is no file {path}")
        yield PluginModule(str(path), partial(_import_file, path))


def _installed_plugin(entry_point: EntryPoint) -> PluginModule:
    """The package that declares a plugin decides whether it is built in, since a module can have any name."""
    is_built_in = entry_point.dist is not None and entry_point.dist.name == "streamfim"
    return PluginModule(entry_point.module, entry_point.load, is_built_in)


def _import_file(path: Path) -> object:
    spec = spec_from_file_location(f"_streamfim_plugin_{path.stem}", path)
    if spec is None or spec.loader is None:
        raise ValueError("its name does not end in .py")
    module = module_from_spec(spec)
    sys.modules[spec.name] = module
    spec.loader.exec_module(module)
    return module
