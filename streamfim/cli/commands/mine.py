"""The commands that mine files with no servers: `mine` and `evaluate`."""

import gc
from typing import TYPE_CHECKING, Any

import click

from streamfim.cli.options import command, existing_files
from streamfim.cli.output import say, settings_as_flags, write_listing
from streamfim.config.fields import Fields
from streamfim.config.options import RawSettings, build
from streamfim.config.settings import (
    SERVICE_DEFAULTS,
    BasketSettings,
    ClusterSettings,
    Constraints,
    ListSettings,
    MiningSettings,
    OutputSettings,
    PluginSettings,
    WindowSettings,
)
from streamfim.core.errors import InputError
from streamfim.results.listing import Listing

if TYPE_CHECKING:
    from streamfim.analysis.result import Result

_ALLOCATIONS_PER_COLLECTION = 100_000  # loading Numba makes many objects and no garbage
_files_argument = click.argument("files", metavar="FILE...", nargs=-1, required=True, callback=existing_files)


@command(
    MiningSettings,
    OutputSettings,
    Constraints,
    ListSettings,
    BasketSettings,
    WindowSettings,
    Fields,
    ClusterSettings,
    PluginSettings,
)
@_files_argument
@click.option("--explain", is_flag=True, help="Show the algorithm's work on a small file, step by step.")
def mine(raw: RawSettings, files: tuple[str, ...], explain: bool) -> None:
    """Find the rules or itemsets of files. - is standard input."""
    if explain and build(OutputSettings, raw).output != "table":
        raise InputError("--explain writes text, so it goes with --output table")
    if explain and build(ClusterSettings, raw).cluster:
        raise InputError("--explain shows the work on a few baskets in one process; leave out --cluster")
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    from streamfim.analysis.config import MiningConfig
    from streamfim.cli import offline

    config = MiningConfig(raw)
    wants_rules = config.output.find in (None, "rules")

    def listing_of(result: "Result") -> Listing[Any]:
        noun = "rule" if wants_rules else "itemset"
        say(f"Settings: {settings_as_flags(result.settings, result.min_count, noun)}")
        if explain:
            print("\n".join(offline.explanation_of(result, config)))
        return result.rules if wants_rules else result.itemsets

    write_listing(offline.with_result(files, config, listing_of), raw)


@command(
    "window",
    "from_",
    "to",
    "retention",
    ListSettings,
    "consequent",
    "not_consequent",
    BasketSettings,
    Fields,
    "output",
    PluginSettings,
    defaults=SERVICE_DEFAULTS,
    help_texts={
        "from_": "The first test day.",
        "to": "Test no day after this.",
        "window": "A window to try. May be repeated. Default: 30d.",
    },
)
@_files_argument
def evaluate(raw: RawSettings, files: tuple[str, ...]) -> None:
    """Test the recommendations forward in time, beside best sellers."""
    from streamfim.analysis import evaluate
    from streamfim.analysis.config import MiningConfig
    from streamfim.cli import offline

    config = MiningConfig(raw)
    events = offline.events_of(files, config)
    write_listing(evaluate.evaluate(events, config, raw.get("retention")), raw)
