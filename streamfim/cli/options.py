"""Making click commands whose flags come from the declarations of the settings."""

import functools
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import click

from streamfim.cli.output import check_output
from streamfim.cli.settings import DEFAULT_FILE, GROUPS, OPTIONS, gather_settings
from streamfim.config.options import Option, SettingsGroup, options_of
from streamfim.core.errors import InputError

GroupOrName = type[SettingsGroup] | str  # all the settings of a group, or one setting by its name
_GROUP_TITLES = {option.name: group.title for group in GROUPS for option in options_of(group)}


class _CommandWithSections(click.Command):
    """A command whose help lists the flags under the titles of their groups."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            help_record = parameter.get_help_record(ctx)
            if isinstance(parameter, click.Option) and help_record:
                title = _GROUP_TITLES.get(parameter.name or "", "Options")
                sections.setdefault(title, []).append(help_record)
        for title, help_records in sections.items():
            with formatter.section(title):
                formatter.write_dl(help_records)


def command(
    *settings: GroupOrName, defaults: Mapping[str, str] = {}, help_texts: Mapping[str, str] = {}
) -> Callable[[Callable[..., None]], click.Command]:
    """Make a decorator that turns a function into a command with these settings as flags, and `--config`.

    The function's first argument is the `RawSettings` in force, gathered from the flags, the variables and the settings
    file. Its own click arguments and options follow. `defaults` and `help_texts` replace, for this command, those that
    the settings declare.
    """
    options = _options_in(settings)

    def decorate(function: Callable[..., None]) -> click.Command:
        @functools.wraps(function)
        def call_with_settings(config: Path | None, **parameters: Any) -> None:
            flags = {option.name: parameters.pop(option.name) for option in options}
            raw = gather_settings(options, defaults, config, flags)
            check_output(raw)
            function(raw, **parameters)

        new_command = click.command(cls=_CommandWithSections)(call_with_settings)
        for option in options:
            default = defaults.get(option.name, option.default)
            help_text = help_texts.get(option.name) or _full_help(option, default)
            new_command.params.append(_click_option(option, help_text))
        new_command.params.append(_config_option())
        return new_command

    return decorate


def _full_help(option: Option, default: object) -> str:
    sentences = [option.help]
    if option.repeated:
        sentences.append("May be repeated.")
    if default:
        sentences.append(f"Default: {default}.")
    return " ".join(sentences)


def _click_option(option: Option, help_text: str) -> click.Option:
    """Make the flag of a setting. It has no default in click, so that a variable or the settings file can fill it."""
    names = [option.flag, option.name]
    if option.is_switch:
        return click.Option(names, help=help_text, is_flag=True, default=None)
    return click.Option(names, help=help_text, metavar=option.metavar, multiple=option.repeated)


def _config_option() -> click.Option:
    return click.Option(
        ["--config"],
        type=click.Path(path_type=Path),
        envvar="STREAMFIM_CONFIG",
        help=f"The settings file. Default: {DEFAULT_FILE}, if there is one.",
    )


def existing_files(_context: click.Context, _argument: click.Parameter, files: tuple[str, ...]) -> tuple[str, ...]:
    """Raise InputError unless every FILE argument exists. As click's callback, it runs before any file is read."""
    for file in files:
        if "://" in file:
            raise InputError("FILE is a path, not an address; `streamfim run --source` reads a topic")
        if file != "-" and not Path(file).exists():
            raise InputError(f"{file}: No such file or directory")
    return files


def refuse_flags_that_need_a_file(*settings: GroupOrName) -> None:
    """Raise InputError if one of these settings was given as a flag, in a command that is about to read the store.

    A variable or the settings file may still hold them, because those can be shared with the worker.
    """
    context = click.get_current_context()
    for option in _options_in(settings):
        if context.get_parameter_source(option.name) == click.core.ParameterSource.COMMANDLINE:
            raise InputError(f"{option.flag} needs a FILE; what is published follows the worker's settings")


def _options_in(settings: Iterable[GroupOrName]) -> list[Option]:
    options = []
    for group_or_name in settings:
        if isinstance(group_or_name, str):
            options.append(OPTIONS[group_or_name])
        else:
            options.extend(options_of(group_or_name))
    return options
