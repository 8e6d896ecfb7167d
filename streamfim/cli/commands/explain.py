"""One rule in full: its 2×2 table, every measure, and what they mean."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from streamfim.cli.commands.query import client_of, window_of
from streamfim.cli.options import command, existing_files, refuse_without_file
from streamfim.cli.output import write
from streamfim.cli.settings import Raw
from streamfim.config.fields import Fields
from streamfim.config.options import build
from streamfim.config.settings import BasketSettings, OutputSettings, PluginSettings, StoreSettings, WindowSettings
from streamfim.results.explanation import contingency, in_words, sides_of
from streamfim.results.listing import Listing, Record, labelled, show

if TYPE_CHECKING:
    from streamfim.plugins import Measure

_LONGEST_HEADING = 24


@command(
    StoreSettings,
    "segment",
    "output",
    WindowSettings,
    BasketSettings,
    Fields,
    PluginSettings,
    helps={"window": "How far back baskets count. Default: the longest published, or all of FILE."},
)
@click.argument("files", metavar="[FILE...]", nargs=-1, callback=existing_files)
@click.option("--if", "first", metavar="ITEM", multiple=True, required=True, help="An item of the antecedent.")
@click.option("--then", "second", metavar="ITEM", multiple=True, required=True, help="An item of the consequent.")
def explain(raw: Raw, files: tuple[str, ...], first: tuple[str, ...], second: tuple[str, ...]) -> None:
    """Show one rule in full, as published or in FILE."""
    sides = sides_of(first, second)
    if not files:
        refuse_without_file("slide", "clock", "from_", "to", BasketSettings, Fields)
        with client_of(raw) as client:
            rule = client.rule(*sides, window_of(raw), raw.get("segment"))

    import numpy as np

    from streamfim.analysis.config import MiningConfig
    from streamfim.cli import offline

    # A published rule needs only the measures, not a catalogue that may be on the worker's machine.
    config = MiningConfig((raw if files else {"plugin": raw.get("plugin")}) | {"measures": "all"})
    if files:
        rule = offline.rule_of(files, config, *sides)
    counts = (np.array([rule[field]]) for field in ("count", "antecedent_count", "consequent_count"))
    for name, values in config.score(next(counts), next(counts), next(counts), rule["baskets"]).items():
        rule[name] = None if np.isnan(values[0]) else values[0].item()
    if build(OutputSettings, raw).output == "table":
        _print_rule(rule, config.measures)
    else:
        write(Listing.of_records("rule", list(rule), [rule]), raw)


def _print_rule(rule: Record, measures: Sequence["Measure"]) -> None:
    from streamfim.cli.tables import print_prose, print_table

    sides = {side: labelled(rule[side], rule.get(f"{side}_names", rule[side])) for side in ("antecedent", "consequent")}
    print_prose(" → ".join(sides.values()), "")
    first, second = (items if len(items) <= _LONGEST_HEADING else f"the {side}" for side, items in sides.items())
    titles = (f"with {first}", "without")
    rows = [[title, *map(show, cells)] for title, cells in zip(titles, contingency(rule), strict=True)]
    print_table(["baskets", f"with {second}", "without"], rows, [True, False, False])
    print()
    rows = [[measure.name, show(rule[measure.name]), show(measure.summary)] for measure in measures]
    print_table(["measure", "value", "meaning"], rows, [True, False, True])
    print_prose("", *in_words(rule))
