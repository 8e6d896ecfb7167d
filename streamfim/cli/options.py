"""Flags made from the settings, and their sources: a flag, a variable, then the settings file."""

import functools
import os
import tomllib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import click
import msgspec

from streamfim.model import settings
from streamfim.model.errors import InputError
from streamfim.model.fields import Fields
from streamfim.model.options import Option, options_of, refuse_unknown

Raw = dict[str, Any]
GROUPS = (
    settings.Place,
    settings.Windows,
    settings.Service,
    Fields,
    settings.Shaping,
    settings.Mining,
    settings.Constraints,
    settings.Reading,
    settings.Serving,
    settings.Kafka,
    settings.Extensions,
)
OPTIONS = {option.name: option for group in GROUPS for option in options_of(group)}
_TITLES = {option.name: group.__doc__ for group in GROUPS for option in options_of(group)}
_DEFAULT_FILE = Path("streamfim.toml")
_THRESHOLDS = {"min_support", "min_count"}


def variable(option: Option) -> str:
    return "STREAMFIM_" + option.name.rstrip("_").upper()


class Command(click.Command):
    """Lists its flags under the titles of their groups."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                sections.setdefault(_TITLES.get(parameter.name or "") or "Options", []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)


def command(
    *wanted: type[Any] | str, defaults: Mapping[str, str] = {}, helps: Mapping[str, str] = {}
) -> Callable[[Callable[..., None]], click.Command]:
    """A command that takes these groups and single settings. Its function gets them first, as raw values."""
    options = [one for each in wanted for one in ([OPTIONS[each]] if isinstance(each, str) else options_of(each))]

    def decorate(function: Callable[..., None]) -> click.Command:
        @functools.wraps(function)
        def run(config: Path | None, **given: Any) -> None:
            flags = {option.name: given.pop(option.name) for option in options}
            layers = [defaults, _from_file(config), _from_variables(options), flags]
            function(_merged(layers, flags), **given)

        made = click.command(cls=Command)(run)
        for option in options:
            default = defaults.get(option.name, option.default)
            said = [
                helps.get(option.name, option.help),
                f"Default: {default}." * bool(default and option.name not in helps),
            ]
            kind: dict[str, Any] = {"metavar": option.metavar, "multiple": option.repeated}
            kind = kind if option.metavar else {"is_flag": True, "default": None}
            made.params.append(click.Option([option.flag, option.name], help=" ".join(filter(None, said)), **kind))
        made.params.append(
            click.Option(
                ["--config"],
                type=click.Path(path_type=Path),
                envvar="STREAMFIM_CONFIG",
                help=f"The settings file. Default: {_DEFAULT_FILE}, if there is one.",
            )
        )
        return made

    return decorate


def _merged(layers: Iterable[Mapping[str, Any]], wanted: Iterable[str]) -> Raw:
    raw: Raw = {}
    for layer in layers:
        given = {name: value for name, value in layer.items() if name in wanted and value not in (None, ())}
        if given.keys() & _THRESHOLDS:  # two ways to say one thing, so the later replaces either
            raw = {name: value for name, value in raw.items() if name not in _THRESHOLDS}
        raw |= given
    return raw


def _from_variables(options: Iterable[Option]) -> Raw:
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


def _from_file(named: Path | None) -> Raw:
    path = named or _DEFAULT_FILE
    if named is None and not path.is_file():
        return {}
    names = {name.rstrip("_"): name for name in OPTIONS}
    try:
        table = {key.replace("-", "_"): value for key, value in tomllib.loads(path.read_text("utf-8-sig")).items()}
        refuse_unknown(table, names)
    except UnicodeError:
        raise InputError(f"{path}: the text is not UTF-8; save it as UTF-8") from None
    except (OSError, tomllib.TOMLDecodeError, InputError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from None
    return {names[key]: value for key, value in table.items()}
