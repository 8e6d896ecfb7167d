"""Writes the parts of the docs that are made from the code: `make docs`."""

import inspect
import re
from pathlib import Path

import click

from streamfim.cli.group import streamfim
from streamfim.cli.settings import GROUPS, OPTIONS
from streamfim.config.options import options_of
from streamfim.config.settings import SERVICE_DEFAULTS
from streamfim.results.listing import show
from streamfim_plugins.measures import streamfim_measures

DOCS = Path(__file__).parents[2] / "docs"
MADE = "<!-- Made by `make docs` from the code and tests/support/reference.py. -->"
COMMANDS = """# Commands

Results go to standard output; progress, notes and logs go to standard error.

| Exit status | Meaning |
|---|---|
| 0 | Success. An empty result is one, and so is a pipe that its reader closed. |
| 1 | Any other failure, such as a server out of reach, nothing published yet, or Ctrl-C. `run` and `demo` take Ctrl-C as a request to stop, and exit 0. |
| 2 | Bad input or settings. |

| `--output` | What it gives |
|---|---|
| `table` | The first 20 rows unless `--limit` is given. A narrow terminal gets fewer columns, and is told which are left out. |
| `jsonl` | Every row and field. An undefined measure is `null`, and an infinite one `"Infinity"`. |
| `csv` | The same, with the items of a list in one cell. A name that a spreadsheet would run, or that holds a separator or a control character, is written as a JSON string. |
| `parquet` | The same, with lists as lists. Redirect it to a file. |
"""  # noqa: E501
SETTINGS = """# Settings

Every setting is a flag, a variable and a key of `streamfim.toml`, in that order of precedence.

| Form | One value | Several, for a setting marked + |
|---|---|---|
| flag | `--min-count 20` | `--window 7d --window 30d` |
| variable | `STREAMFIM_MIN_COUNT=20` | `STREAMFIM_WINDOW='["7d", "30d"]'` |
| file | `min_count = 20` | `window = ["7d", "30d"]` |

The file is `streamfim.toml` in the current folder, or the one that `--config` or `STREAMFIM_CONFIG` names. It has no
sections, its paths are relative to the current folder, and each command takes from it the settings that it
[has](commands.md). `--min-support` and `--min-count` replace each other across the three forms. `STREAMFIM_DEBUG=1`
shows tracebacks and Kafka's log.

A default after "shop" is that of `run`, `evaluate` and `changes`, whose windows are 7d and 30d.
"""


def table(*rows):
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]]) + "\n"


def settings_page():
    sections = []
    for group in GROUPS:
        rows = []
        for option in options_of(group):
            defaults = [f"`{option.default}`"] * bool(option.default)
            defaults += [f"shop `{SERVICE_DEFAULTS[option.name]}`"] if option.name in SERVICE_DEFAULTS else []
            flag = f"`{f'{option.flag} {option.metavar}'.strip()}`" + "+" * option.repeated
            rows.append([flag, "; ".join(defaults), option.help.replace("*", "`*`")])
        sections.append(f"## {group.__doc__}\n\n" + table(["Flag", "Default", "Meaning"], *rows))
    return "\n".join([MADE, SETTINGS, *sections])


def commands_page():
    return "\n".join([MADE, COMMANDS, *(_command(name, command) for name, command in streamfim.commands.items())])


def _command(name, command):
    arguments = [one.metavar for one in command.params if isinstance(one, click.Argument)]
    parts = [f"## `{' '.join(['streamfim', name, *arguments])}`\n", inspect.cleandoc(command.help) + "\n"]
    own = [one for one in command.params if isinstance(one, click.Option) and one.name not in (*OPTIONS, "config")]
    if own:
        records = [one.get_help_record(click.Context(command)) for one in own]
        parts.append(table(["Flag", "Meaning"], *([f"`{flag}`", meaning] for flag, meaning in records)))
    taken = {one.name for one in command.params}
    settings = []
    for group in GROUPS:
        flags = [f"`{option.flag}`" for option in options_of(group) if option.name in taken]
        link = f"[{group.__doc__}](settings.md#{group.__doc__.lower().replace(' ', '-')})"
        settings += [link] if len(flags) == len(options_of(group)) else flags
    return "\n".join([*parts, f"Settings: {', '.join(settings)}.\n"])


def measures_page():
    rows = [
        [
            f"`{measure.name}`",
            measure.summary + " Lower is better." * measure.lower_is_better,
            f"`{measure.formula}`",
            " to ".join(show(float(bound)).replace("-", "−") for bound in measure.range),
            "" if measure.neutral is None else show(measure.neutral),
            "yes" if measure.null_invariant else "no",
            measure.reference,
        ]
        for measure in streamfim_measures()
    ]
    made = table(["Name", "Meaning", "Formula", "Range", "Neutral", "Null-invariant", "Reference"], *rows)
    before, after = re.split(
        r"(?<=<!-- measures -->\n).*(?=<!-- /measures -->)", (DOCS / "measures.md").read_text("utf-8"), flags=re.S
    )
    return f"{before}\n{made}\n{after}"


PAGES = {"commands.md": commands_page, "settings.md": settings_page, "measures.md": measures_page}

if __name__ == "__main__":
    for name, make in PAGES.items():
        (DOCS / name).write_text(make(), "utf-8")
