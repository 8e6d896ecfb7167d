"""The `explain` command: one rule's 2×2 table, every measure, and what they mean."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from streamfim.cli.options import command, existing_files, refuse_flags_that_need_a_file
from streamfim.cli.output import write_listing
from streamfim.cli.published import chosen_window, open_client
from streamfim.config.fields import Fields
from streamfim.config.options import RawSettings, build
from streamfim.config.settings import BasketSettings, OutputSettings, PluginSettings, StoreSettings, WindowSettings
from streamfim.results.explanation import contingency, in_words, sides_of
from streamfim.results.listing import Listing, Record, labelled, show
from streamfim.results.row_types import Rule

if TYPE_CHECKING:
    from streamfim.analysis.config import MiningConfig
    from streamfim.plugins import Measure

_MAX_HEADING_LENGTH = 24


@command(
    StoreSettings,
    "segment",
    "output",
    WindowSettings,
    BasketSettings,
    Fields,
    PluginSettings,
    help_texts={"window": "How far back baskets count. Default: the longest published, or all of FILE."},
)
@click.argument("files", metavar="[FILE...]", nargs=-1, callback=existing_files)
@click.option("--if", "if_items", metavar="ITEM", multiple=True, required=True, help="An item of the antecedent.")
@click.option("--then", "then_items", metavar="ITEM", multiple=True, required=True, help="An item of the consequent.")
def explain(raw: RawSettings, files: tuple[str, ...], if_items: tuple[str, ...], then_items: tuple[str, ...]) -> None:
    """Show one rule in full, as published or in FILE."""
    antecedent, consequent = sides_of(if_items, then_items)
    if files:
        from streamfim.cli import offline

        config = _config_with_all_measures(raw)
        counted_rule = offline.rule_of(files, config, antecedent, consequent)
    else:
        refuse_flags_that_need_a_file("slide", "clock", "from_", "to", BasketSettings, Fields)
        with open_client(raw) as client:
            counted_rule = client.rule(antecedent, consequent, chosen_window(raw), raw.get("segment"))
        # A published rule needs only the measures, not a catalogue that may be on the worker's machine.
        config = _config_with_all_measures({"plugin": raw.get("plugin")})

    rule = _with_measures(counted_rule, config)
    if build(OutputSettings, raw).output == "table":
        _print_rule(rule, config.measures)
    else:
        write_listing(Listing.of_records(Rule, list(rule), [rule]), raw)


def _config_with_all_measures(raw: RawSettings) -> "MiningConfig":
    from streamfim.analysis.config import MiningConfig

    return MiningConfig({**raw, "measures": "all"})


def _with_measures(counted_rule: Record, config: "MiningConfig") -> Record:
    """Add each measure to a rule that has its four counts. An undefined measure is None."""
    import numpy as np

    columns = config.score(
        np.array([counted_rule["count"]]),
        np.array([counted_rule["antecedent_count"]]),
        np.array([counted_rule["consequent_count"]]),
        counted_rule["baskets"],
    )
    rule = dict(counted_rule)
    for name, (value,) in columns.items():
        rule[name] = None if np.isnan(value) else value.item()
    return rule


def _print_rule(rule: Record, measures: Sequence["Measure"]) -> None:
    from streamfim.cli.tables import print_prose, print_table

    print_prose(f"{_side_label(rule, 'antecedent')} → {_side_label(rule, 'consequent')}", "")

    with_antecedent, without_antecedent = contingency(rule)
    count_rows = [
        [_side_heading(rule, "antecedent"), *map(show, with_antecedent)],
        ["without", *map(show, without_antecedent)],
    ]
    print_table(["baskets", _side_heading(rule, "consequent"), "without"], count_rows, is_text=[True, False, False])
    print()

    measure_rows = [[measure.name, show(rule[measure.name]), show(measure.summary)] for measure in measures]
    print_table(["measure", "value", "meaning"], measure_rows, is_text=[True, False, True])
    print_prose("", *in_words(rule))


def _side_label(rule: Record, side: str) -> str:
    """The items of the antecedent or the consequent, with their catalogue names if the rule has them."""
    items = rule[side]
    return labelled(items, rule.get(f"{side}_names", items))


def _side_heading(rule: Record, side: str) -> str:
    """The heading, in the 2×2 table, of the baskets that hold a side."""
    label = _side_label(rule, side)
    return f"with {label}" if len(label) <= _MAX_HEADING_LENGTH else f"with the {side}"
