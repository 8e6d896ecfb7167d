"""The commands that mine files, with no servers."""

import gc

import click

from streamfim.cli.options import command, existing_files
from streamfim.cli.output import say, spelt_settings, write
from streamfim.cli.settings import Raw
from streamfim.config.fields import Fields
from streamfim.config.options import build
from streamfim.config.settings import SHOP, Constraints, Extensions, Mining, Reading, Shaping, Windows
from streamfim.core.errors import InputError

_ALLOCATIONS_A_COLLECTION = 100_000  # loading Numba makes many objects and no garbage
_FILES = click.argument("files", metavar="FILE...", nargs=-1, required=True, callback=existing_files)


@command(Mining, Reading, Constraints, Shaping, Windows, Fields, Extensions)
@_FILES
@click.option("--explain", is_flag=True, help="Show the algorithm's work on a small file, step by step.")
def mine(raw: Raw, files: tuple[str, ...], explain: bool) -> None:
    """Find the rules or itemsets of files. - is standard input."""
    if explain and build(Reading, raw).output != "table":
        raise InputError("--explain writes text, so it goes with --output table")
    gc.set_threshold(_ALLOCATIONS_A_COLLECTION)
    from streamfim.analysis.config import Recipe
    from streamfim.cli import offline

    recipe = Recipe(raw)
    wants_rules = recipe.reading.find in (None, "rules")
    result = offline.result_of(files, recipe)
    say(f"Settings: {spelt_settings(result.settings, result.min_count, 'rule' if wants_rules else 'itemset')}")
    if explain:
        print("\n".join(offline.explanation_of(result, recipe)))
    write(result.rules if wants_rules else result.itemsets, raw)


@command(
    "window",
    "from_",
    "to",
    Shaping,
    Fields,
    "output",
    Extensions,
    defaults=SHOP,
    helps={"from_": "The first test day.", "to": "Test no day after this."},
)
@_FILES
def evaluate(raw: Raw, files: tuple[str, ...]) -> None:
    """Test the recommendations forward in time, beside best sellers."""
    from streamfim.analysis import evaluate
    from streamfim.analysis.config import Recipe
    from streamfim.cli import offline

    recipe = Recipe(raw)
    write(evaluate.evaluate(offline.entries_of(files, recipe), recipe), raw)
