"""The `run` command, which runs a worker until it is stopped."""

import os
import sys
import threading
from typing import TYPE_CHECKING

from streamfim.cli.logs import add_times_to_log
from streamfim.cli.options import command
from streamfim.cli.output import progress_bar
from streamfim.cli.signals import on_stop_signal
from streamfim.config.fields import Fields
from streamfim.config.options import RawSettings
from streamfim.config.settings import (
    SERVICE_DEFAULTS,
    BasketSettings,
    ClusterSettings,
    Constraints,
    HttpSettings,
    KafkaSettings,
    ListSettings,
    MiningSettings,
    PluginSettings,
    SchemaSettings,
    ServiceSettings,
    StoreSettings,
    WindowSettings,
)

if TYPE_CHECKING:
    from streamfim.runtime.context import Context


@command(
    ServiceSettings,
    StoreSettings,
    WindowSettings,
    MiningSettings,
    Constraints,
    ListSettings,
    BasketSettings,
    Fields,
    HttpSettings,
    KafkaSettings,
    SchemaSettings,
    ClusterSettings,
    PluginSettings,
    defaults=SERVICE_DEFAULTS,
)
def run(raw: RawSettings) -> None:
    """Run the service: read a source, and publish its rules."""
    on_stop_signal(lambda: os._exit(0))  # until the worker exists, there is nothing to finish
    from streamfim.worker.lifecycle import Worker

    add_times_to_log()
    worker = Worker(raw)
    on_stop_signal(worker.stop)
    progress_thread = threading.Thread(target=_show_file_progress, args=[worker.context])
    progress_thread.start()
    try:
        worker.run()
    finally:
        worker.stop()
        progress_thread.join()


def _show_file_progress(context: "Context") -> None:
    """On a terminal, draw a bar for each file that is being loaded, one at a time. Blocks until the worker stops."""
    while sys.stderr.isatty() and not context.stopping.wait(0.2):
        for name in context.progress.copy():
            with progress_bar(name) as show_progress:
                while name in context.progress and not context.stopping.wait(0.1):
                    show_progress(context.progress.get(name, 1))
