"""Where a setting comes from: a flag, else a variable, else the settings file, else the command's default."""

import difflib
import os
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click
import msgspec

from streamfim.cli.output import say
from streamfim.config import settings
from streamfim.config.fields import Fields
from streamfim.config.options import Option, options_of, refuse_unknown
from streamfim.core.errors import InputError

Raw = dict[str, Any]
GROUPS = (
    settings.StoreSettings,
    settings.WindowSettings,
    settings.ServiceSettings,
    Fields,
    settings.BasketSettings,
    settings.MiningSettings,
    settings.Constraints,
    settings.OutputSettings,
    settings.HttpSettings,
    settings.KafkaSettings,
    settings.PluginSettings,
)
OPTIONS = {option.name: option for group in GROUPS for option in options_of(group)}
DEFAULT_FILE = Path("streamfim.toml")
_PREFIX = "STREAMFIM_"
_THRESHOLDS = {"min_support", "min_count"}


def variable(option: Option) -> str:
    return _PREFIX + option.name.rstrip("_").upper()


def gather(options: Sequence[Option], defaults: Mapping[str, Any], config: Path | None, flags: Raw) -> Raw:
    """The values in force, as they were written. Raises InputError, saying where it was written, for a bad one."""
    file = config or DEFAULT_FILE
    layers = {
        "default": defaults,
        "file": _from_file(file) if config or file.is_file() else {},
        "variable": _from_variables(options),
        "flag": flags,
    }
    chosen: dict[str, str] = {}  # the layer of each setting
    for layer, values in layers.items():
        given = {option.name for option in options if values.get(option.name) not in (None, ())}
        if given & _THRESHOLDS:  # two ways to say one thing, so the later replaces either
            chosen = {name: its for name, its in chosen.items() if name not in _THRESHOLDS}
        chosen |= dict.fromkeys(given, layer)
    for option in (one for one in options if one.name in chosen):
        try:
            option.value(layers[chosen[option.name]][option.name])
        except InputError as error:
            places = {"file": f"{file}: {option.name.rstrip('_')}", "variable": variable(option)}
            raise InputError(str(error).replace(option.flag, places.get(chosen[option.name], option.flag), 1)) from None
    return {name: layers[layer][name] for name, layer in chosen.items()}


def _from_variables(options: Iterable[Option]) -> Raw:
    _point_out_slips()
    raw: Raw = {}
    for option in options:
        if text := os.environ.get(variable(option)):
            try:
                if not option.metavar:
                    raw[option.name] = click.BOOL.convert(text, None, None)
                else:
                    is_list = option.repeated and text.startswith("[")
                    raw[option.name] = msgspec.json.decode(text, type=list[str]) if is_list else text
            except (click.BadParameter, msgspec.MsgspecError):
                expected = 'a value, or a JSON list such as ["a", "b"]' if option.metavar else "true or false"
                raise InputError(f"{variable(option)} must be {expected}") from None
    return raw


def _point_out_slips() -> None:
    """Only near misses, and only in passing: Kubernetes sets variables named after a service called streamfim."""
    known = {variable(option).removeprefix(_PREFIX) for option in OPTIONS.values()}
    for name in {name.removeprefix(_PREFIX) for name in os.environ if name.startswith(_PREFIX)} - known:
        for meant in difflib.get_close_matches(name, known, 1, cutoff=0.8):
            say(f"{_PREFIX}{name} is no setting; did you mean {_PREFIX}{meant}?")


def _from_file(path: Path) -> Raw:
    names = {name.rstrip("_"): name for name in OPTIONS}
    try:
        table = {key.replace("-", "_"): value for key, value in tomllib.loads(path.read_text("utf-8-sig")).items()}
        if sections := [key for key, value in table.items() if isinstance(value, dict) and key not in names]:
            raise InputError(f"settings stand at the top of the file, not in a section such as [{sections[0]}]")
        refuse_unknown(table, names)
    except UnicodeError:
        raise InputError(f"{path}: the text is not UTF-8; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f'{path}: {error}; write settings as in window = "30d"') from None
    except (OSError, InputError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from None
    return {names[key]: value for key, value in table.items()}
