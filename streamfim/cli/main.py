"""The entry point: the commands, the log, and the exit status. No failure shows a traceback."""

import io
import logging
import os
import sys
from typing import NoReturn

import click

from streamfim.cli import admin, demo, explaining, mining, reading, running
from streamfim.cli.output import say
from streamfim.model.errors import StreamfimError
from streamfim.model.text import printable


class _InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_InOrder,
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
)
@click.version_option(package_name="streamfim")
def streamfim() -> None:
    """Exact association rules, kept fresh over a live stream of shopping baskets.

    Every setting is also a STREAMFIM_* variable and a key of streamfim.toml.
    """


class _Log(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        record.exc_info = None
        # Looked up each time: a progress bar replaces it while it is drawn.
        print(printable(self.format(record)), file=sys.stderr, flush=True)


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    logging.basicConfig(handlers=[_Log()], format="%(message)s")
    logging.getLogger("streamfim").setLevel(logging.INFO)
    # kafka-python logs every retry; what matters comes back as an exception, and is said once.
    logging.getLogger("kafka").setLevel(logging.INFO if "STREAMFIM_DEBUG" in os.environ else logging.CRITICAL + 1)
    try:
        streamfim.main(prog_name="streamfim")
    except Exception as error:
        if "STREAMFIM_DEBUG" in os.environ:
            raise
        if isinstance(error, StreamfimError):
            say(f"Error: {str(error).rstrip('.')}{'' if str(error).endswith('?') else '.'}")
            sys.exit(error.exit_status)
        say(f"Error: {type(error).__name__}: {error}. With STREAMFIM_DEBUG=1 this shows where it happened.")
        sys.exit(1)
