"""Commands whose flags are made from the settings."""

import functools
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import click

from streamfim.cli.output import check_output
from streamfim.cli.settings import DEFAULT_FILE, GROUPS, OPTIONS, gather
from streamfim.config.options import Option, options_of
from streamfim.core.errors import InputError

_TITLES = {option.name: group.__doc__ for group in GROUPS for option in options_of(group)}


class Command(click.Command):
    """Lists its flags under the titles of their groups."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(_TITLES.get(parameter.name or "") or "Options", []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)


def command(
    *wanted: type[Any] | str, defaults: Mapping[str, str] = {}, helps: Mapping[str, str] = {}
) -> Callable[[Callable[..., None]], click.Command]:
    """A command that takes these groups and single settings. Its function gets them first, as raw values."""
    options = _options_in(wanted)

    def decorate(function: Callable[..., None]) -> click.Command:
        @functools.wraps(function)
        def run(config: Path | None, **given: Any) -> None:
            flags = {option.name: given.pop(option.name) for option in options}
            raw = gather(options, defaults, config, flags)
            check_output(raw)
            function(raw, **given)

        made = click.command(cls=Command)(run)
        for option in options:
            default = defaults.get(option.name, option.default)
            said = [
                helps.get(option.name, option.help),
                "May be repeated." * (option.repeated and option.name not in helps),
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
                help=f"The settings file. Default: {DEFAULT_FILE}, if there is one.",
            )
        )
        return made

    return decorate


def existing_files(_context: click.Context, _argument: click.Parameter, files: tuple[str, ...]) -> tuple[str, ...]:
    """The callback of a FILE argument, so that nothing is read or sent before the last file is found missing."""
    for file in files:
        if "://" in file:
            raise InputError("FILE is a path, not an address; `streamfim run --source` reads a topic")
        if file != "-" and not Path(file).exists():
            raise InputError(f"{file}: No such file or directory")
    return files


def refuse_without_file(*settings: type[Any] | str) -> None:
    """For commands that read a FILE or else the store. The settings file may hold these, for the worker."""
    source = click.get_current_context().get_parameter_source
    for option in _options_in(settings):
        if source(option.name) == click.core.ParameterSource.COMMANDLINE:
            raise InputError(f"{option.flag} needs a FILE; what is published follows the worker's settings")


def _options_in(wanted: Iterable[type[Any] | str]) -> list[Option]:
    return [one for each in wanted for one in ([OPTIONS[each]] if isinstance(each, str) else options_of(each))]
