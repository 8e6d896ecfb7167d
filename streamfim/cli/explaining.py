"""One rule in full: its 2×2 table, every measure, and what they mean."""

import click

from streamfim.cli.options import Raw, command
from streamfim.cli.output import print_table, write
from streamfim.cli.reading import client_of, window_of
from streamfim.model.explanation import contingency, in_words, sides_of
from streamfim.model.fields import Fields
from streamfim.model.listing import Listing, show
from streamfim.model.settings import Extensions, Place, Shaping, Windows


@command(Place, "segment", "output", Windows, Shaping, Fields, Extensions)
@click.argument("files", metavar="[FILE...]", nargs=-1)
@click.option("--if", "first", metavar="ITEM", multiple=True, required=True, help="An item of the antecedent.")
@click.option("--then", "second", metavar="ITEM", multiple=True, required=True, help="An item of the consequent.")
def explain(raw: Raw, files: tuple[str, ...], first: tuple[str, ...], second: tuple[str, ...]) -> None:
    """Show one rule in full, as published or in FILE."""
    import numpy as np

    from streamfim.cli import offline
    from streamfim.engine.recipe import Recipe

    recipe, sides = Recipe(raw | {"measures": "all"}), sides_of(first, second)
    if files:
        rule = offline.rule_of(files, recipe, *sides)
    else:
        with client_of(raw) as client:
            rule = client.rule(*sides, window_of(raw), recipe.reading.segment)
    counts = (np.array([rule[field]]) for field in ("count", "antecedent_count", "consequent_count"))
    for name, values in recipe.score(next(counts), next(counts), next(counts), rule["baskets"]).items():
        rule[name] = None if np.isnan(values[0]) else values[0].item()
    if recipe.reading.output != "table":
        write(Listing.of_records("rule", list(rule), [rule]), raw)
        return
    antecedent, consequent = (show(rule.get(f"{side}_names", rule[side])) for side in ("antecedent", "consequent"))
    print(f"{antecedent} → {consequent}\n")
    titles = (f"with {antecedent}", "without")
    rows = [[title, *map(show, cells)] for title, cells in zip(titles, contingency(rule), strict=True)]
    print_table(["baskets", f"with {consequent}", "without"], rows, [True, False, False])
    print()
    rows = [[measure.name, show(rule[measure.name]), show(measure.summary)] for measure in recipe.measures]
    print_table(["measure", "value", "meaning"], rows, [True, False, True])
    print("", *in_words(rule), sep="\n")
