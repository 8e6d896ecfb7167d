"""The `streamfim` command, with its subcommands in the order in which a newcomer meets them."""

import sys
from contextlib import suppress

import click

from streamfim.cli.commands.admin import forget, plugins, reset, retire
from streamfim.cli.commands.changes import changes
from streamfim.cli.commands.explain import explain
from streamfim.cli.commands.inspect import inspect
from streamfim.cli.commands.mine import evaluate, mine
from streamfim.cli.commands.query import itemsets, rejected, rules, segments
from streamfim.cli.commands.recommend import recommend, unavailable
from streamfim.cli.commands.run import run
from streamfim.cli.commands.send import send
from streamfim.cli.commands.status import status
from streamfim.cli.demo.command import demo
from streamfim.core.errors import StreamfimError


class _OrderedGroup(click.Group):
    """A group that lists its commands in the order given, and takes a closed pipe for success."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> None:
        try:
            with suppress(BrokenPipeError):  # `head` has all that it wants, which is no failure
                super().invoke(ctx)
                sys.stdout.flush()
        except EOFError as error:  # click would take it for Ctrl-D at a prompt, and say only "Aborted!"
            raise StreamfimError(f"a file or connection ended too early: {error!r}") from error


@click.group(
    cls=_OrderedGroup,
    commands=[
        demo,
        inspect,
        mine,
        run,
        send,
        rules,
        itemsets,
        changes,
        recommend,
        unavailable,
        explain,
        evaluate,
        status,
        segments,
        rejected,
        plugins,
        retire,
        forget,
        reset,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    epilog="To begin, try `streamfim demo`, or `streamfim inspect orders.csv`. Each command has a --help.",
)
@click.version_option(package_name="streamfim")
def streamfim() -> None:
    """Exact association rules, kept fresh over a live stream of shopping baskets.

    Every setting is also a STREAMFIM_* variable and a key of streamfim.toml.
    """
