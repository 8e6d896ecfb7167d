"""Gathering a command's settings: from a flag, else a variable, else the settings file, else the command's default."""

import difflib
import os
import tomllib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import click
import msgspec

from streamfim.cli.output import say
from streamfim.config import settings
from streamfim.config.fields import Fields
from streamfim.config.options import Option, RawSettings, SettingsGroup, options_of, refuse_unknown
from streamfim.core.errors import InputError, SettingError

GROUPS: tuple[type[SettingsGroup], ...] = (
    settings.StoreSettings,
    settings.WindowSettings,
    settings.ServiceSettings,
    Fields,
    settings.BasketSettings,
    settings.MiningSettings,
    settings.ListSettings,
    settings.Constraints,
    settings.OutputSettings,
    settings.HttpSettings,
    settings.KafkaSettings,
    settings.SchemaSettings,
    settings.ClusterSettings,
    settings.PluginSettings,
)
OPTIONS = {option.name: option for group in GROUPS for option in options_of(group)}
DEFAULT_FILE = Path("streamfim.toml")
_VARIABLE_PREFIX = "STREAMFIM_"
_THRESHOLDS = {"min_support", "min_count"}


class _Layer(NamedTuple):
    """One of the places where settings are written."""

    values: RawSettings
    name_of: Callable[[Option], str]  # how an error message points at a setting in this place


def gather_settings(
    options: Sequence[Option], defaults: RawSettings, config: Path | None, flags: RawSettings
) -> RawSettings:
    """Find the value in force for each of `options` that has one, and return them as they were written.

    `config` is the settings file that the user named, if any. Raises InputError for a bad value, and says where it was
    written.
    """
    file = config or DEFAULT_FILE
    file_values = _read_settings_file(file) if config or file.is_file() else {}
    _point_out_misspelt_variables()
    layers = [
        _Layer(defaults, lambda option: option.flag),
        _Layer(file_values, lambda option: f"{file}: {option.key}"),
        _Layer(_read_variables(options), _variable_name),
        _Layer(flags, lambda option: option.flag),
    ]
    deciding_layers = _deciding_layers(options, layers)
    raw = {}
    for option in options:
        if layer := deciding_layers.get(option.name):
            raw[option.name] = layer.values[option.name]
            try:
                option.value(raw[option.name])
            except SettingError as error:
                raise InputError(f"{layer.name_of(option)}: {error.reason}") from None
    return raw


def _deciding_layers(options: Sequence[Option], layers: Iterable[_Layer]) -> dict[str, _Layer]:
    """For each setting that is given at all, the last of the layers that gives it."""
    deciding: dict[str, _Layer] = {}
    for layer in layers:
        # For a flag that was not given, click has None, or () if the flag may be repeated.
        given = {option.name for option in options if layer.values.get(option.name) not in (None, ())}
        if given & _THRESHOLDS:  # they are two ways to say one thing, so either replaces both
            for name in _THRESHOLDS:
                deciding.pop(name, None)
        deciding |= dict.fromkeys(given, layer)
    return deciding


def _variable_name(option: Option) -> str:
    return _VARIABLE_PREFIX + option.key.upper()


def _read_variables(options: Iterable[Option]) -> RawSettings:
    """The values that environment variables give to these settings. An empty variable counts as not set."""
    raw = {}
    for option in options:
        if text := os.environ.get(_variable_name(option)):
            raw[option.name] = _decode_variable(option, text)
    return raw


def _decode_variable(option: Option, text: str) -> bool | str | list[str]:
    if option.is_switch:
        try:
            return bool(click.BOOL.convert(text, None, None))
        except click.BadParameter:
            raise InputError(f"{_variable_name(option)} must be true or false") from None
    if option.repeated and text.startswith("["):
        try:
            return msgspec.json.decode(text, type=list[str])
        except msgspec.MsgspecError:
            raise InputError(f'{_variable_name(option)} must be a value, or a JSON list such as ["a", "b"]') from None
    return text


def _point_out_misspelt_variables() -> None:
    """Say which STREAMFIM_* variables are close to a setting's name.

    An unknown variable is no error, because Kubernetes sets several for any service that is called streamfim.
    """
    known = {option.key.upper() for option in OPTIONS.values()}
    present = {name.removeprefix(_VARIABLE_PREFIX) for name in os.environ if name.startswith(_VARIABLE_PREFIX)}
    for name in present - known:
        if close_matches := difflib.get_close_matches(name, known, 1, cutoff=0.8):
            say(f"{_VARIABLE_PREFIX}{name} is no setting; did you mean {_VARIABLE_PREFIX}{close_matches[0]}?")


def _read_settings_file(path: Path) -> RawSettings:
    """The values in a settings file. Raises InputError, naming the file, if it is unreadable or has an unknown key."""
    try:
        return _decode_settings(path.read_text("utf-8-sig"))
    except UnicodeError:
        raise InputError(f"{path}: the text is not UTF-8; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f'{path}: {error}; write settings as in window = "30d"') from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _decode_settings(text: str) -> RawSettings:
    names_by_key = {option.key: option.name for option in OPTIONS.values()}
    table = {key.replace("-", "_"): value for key, value in tomllib.loads(text).items()}
    for key, value in table.items():
        if isinstance(value, dict) and key not in names_by_key:
            raise InputError(f"settings stand at the top of the file, not in a section such as [{key}]")
    refuse_unknown(table, names_by_key)
    return {names_by_key[key]: value for key, value in table.items()}
