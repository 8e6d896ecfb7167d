"""The text of each generated page: the settings, the commands, and the table of measures."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import click

from streamfim.cli.group import streamfim
from streamfim.cli.settings import GROUPS, OPTIONS
from streamfim.config.options import Option, options_of
from streamfim.config.settings import SERVICE_DEFAULTS
from streamfim.plugins import Measure
from streamfim.results.listing import show
from streamfim_plugins.measures import streamfim_measures

DOCS = Path(__file__).parents[2] / "docs"
_GENERATED_NOTICE = "<!-- Made by `make docs` from the code and tools/reference_docs. -->"
_MEASURES_START = "<!-- measures -->\n"
_MEASURES_END = "<!-- /measures -->"


def settings_page() -> str:
    """Make `settings.md`, which has a table for each group of settings."""
    sections = []
    for group in GROUPS:
        table = _markdown_table(["Flag", "Default", "Meaning"], map(_setting_row, options_of(group)))
        sections.append(f"## {group.title}\n\n{table}")
    return _page("settings_introduction.md", sections)


def _setting_row(option: Option) -> list[str]:
    usage = f"`{option.flag}`" if option.is_switch else f"`{option.flag} {option.metavar}`"
    if option.repeated:
        usage += "+"
    defaults = []
    if option.default:
        defaults.append(f"`{option.default}`")
    if option.name in SERVICE_DEFAULTS:
        defaults.append(f"service: `{SERVICE_DEFAULTS[option.name]}`")
    meaning = option.help.replace("*", "`*`")  # a bare star would begin emphasis
    return [usage, "; ".join(defaults), meaning]


def commands_page() -> str:
    """Make `commands.md`, which has a section for each command."""
    sections = [_command_section(name, command) for name, command in streamfim.commands.items()]
    return _page("commands_introduction.md", sections)


def _command_section(name: str, command: click.Command) -> str:
    arguments = [str(parameter.metavar) for parameter in command.params if isinstance(parameter, click.Argument)]
    usage = " ".join(["streamfim", name, *arguments])
    paragraphs = [f"## `{usage}`\n", inspect.cleandoc(command.help or "") + "\n"]
    if own_flags := _own_flag_rows(command):
        paragraphs.append(_markdown_table(["Flag", "Meaning"], own_flags))
    paragraphs.append(f"Settings: {', '.join(_settings_taken_by(command))}.\n")
    return "\n".join(paragraphs)


def _own_flag_rows(command: click.Command) -> list[list[str]]:
    """A row for each of the command's flags that is not a setting."""
    rows = []
    for parameter in command.params:
        is_own_flag = isinstance(parameter, click.Option) and parameter.name not in (*OPTIONS, "config")
        help_record = parameter.get_help_record(click.Context(command))
        if is_own_flag and help_record:
            flag, meaning = help_record
            rows.append([f"`{flag}`", meaning])
    return rows


def _settings_taken_by(command: click.Command) -> list[str]:
    """A link for each group that the command takes whole, and the single flags that it takes of other groups."""
    parameter_names = {parameter.name for parameter in command.params}
    entries = []
    for group in GROUPS:
        options = options_of(group)
        taken = [option for option in options if option.name in parameter_names]
        if len(taken) == len(options):
            anchor = group.title.lower().replace(" ", "-")
            entries.append(f"[{group.title}](settings.md#{anchor})")
        else:
            entries.extend(f"`{option.flag}`" for option in taken)
    return entries


def measures_page() -> str:
    """Make `measures.md` from the present page, by replacing the table between its two markers."""
    page = (DOCS / "measures.md").read_text("utf-8")
    before, rest = page.split(_MEASURES_START)
    _, after = rest.split(_MEASURES_END)
    headings = ["Name", "Meaning", "Formula", "Range", "Neutral", "Null-invariant", "Reference"]
    table = _markdown_table(headings, map(_measure_row, streamfim_measures()))
    return f"{before}{_MEASURES_START}\n{table}\n{_MEASURES_END}{after}"


def _measure_row(measure: Measure) -> list[str]:
    meaning = f"{measure.summary} Lower is better." if measure.lower_is_better else measure.summary
    bounds = [show(float(bound)).replace("-", "−") for bound in measure.range]
    return [
        f"`{measure.name}`",
        meaning,
        f"`{measure.formula}`",
        " to ".join(bounds),
        "" if measure.neutral is None else show(measure.neutral),
        "yes" if measure.null_invariant else "no",
        measure.reference,
    ]


def _page(introduction_file: str, sections: Iterable[str]) -> str:
    introduction = Path(__file__).with_name(introduction_file).read_text("utf-8")
    return "\n".join([_GENERATED_NOTICE, introduction, *sections])


def _markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    divider = "|---" * len(headings) + "|"
    lines = [_markdown_row(headings), divider, *map(_markdown_row, rows)]
    return "\n".join(lines) + "\n"


def _markdown_row(cells: Sequence[str]) -> str:
    escaped = [cell.replace("|", "\\|") for cell in cells]
    return f"| {' | '.join(escaped)} |"


PAGES: dict[str, Callable[[], str]] = {
    "commands.md": commands_page,
    "settings.md": settings_page,
    "measures.md": measures_page,
}
