"""The commands, in the order in which a newcomer meets them."""

import sys
from typing import Any

import click

from streamfim.cli.commands import admin
from streamfim.cli.commands import explain as explaining
from streamfim.cli.commands import mine as mining
from streamfim.cli.commands import query as reading
from streamfim.cli.commands import run as running
from streamfim.cli.demo import command as demo


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:  # `head` has all that it wants, which is no failure
            pass


@click.group(
    cls=_Commands,
    commands=[
        demo.demo,
        mining.mine,
        running.run,
        running.send,
        reading.rules,
        reading.itemsets,
        reading.changes,
        reading.recommend,
        explaining.explain,
        mining.evaluate,
        admin.status,
        reading.segments,
        reading.rejected,
        admin.plugins,
        admin.reset,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    epilog="To begin, try `streamfim demo`, or `streamfim mine orders.csv`. Each command has a --help.",
)
@click.version_option(package_name="streamfim")
def streamfim() -> None:
    """Exact association rules, kept fresh over a live stream of shopping baskets.

    Every setting is also a STREAMFIM_* variable and a key of streamfim.toml.
    """
