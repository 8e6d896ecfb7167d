"""The entry point: it runs one command, and turns any failure into one sentence and an exit status."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from streamfim.cli.logs import logging_to_stderr
from streamfim.cli.signals import exit_on_interrupt
from streamfim.core.errors import StreamfimError
from streamfim.core.text import printable


def main() -> NoReturn:
    """Set up the process, run the command in `sys.argv`, and exit with its status."""
    exit_on_interrupt()
    atexit.register(gc.freeze)  # collecting Numba's objects on the way out takes longer than a small file does
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    status = execute(sys.argv[1:])
    _flush_or_discard_output()
    sys.exit(status)


def execute(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit status. A failure is raised only if STREAMFIM_DEBUG is set."""
    from streamfim.cli.group import streamfim  # late, so that Ctrl-C is already handled while this loads

    is_debugging = bool(os.environ.get("STREAMFIM_DEBUG"))
    with logging_to_stderr(show_kafka_log=is_debugging):
        try:
            streamfim.main(arguments, prog_name="streamfim")
        except SystemExit as exit_request:  # click always ends with this, even on success
            return exit_request.code if isinstance(exit_request.code, int) else 1
        except Exception as error:
            if is_debugging:
                raise
            print(printable(f"Error: {_as_sentence(error)}"), file=sys.stderr)
            return error.exit_status if isinstance(error, StreamfimError) else 1


def _as_sentence(error: Exception) -> str:
    if isinstance(error, StreamfimError):
        message = str(error)
        return message if message.endswith("?") else message.rstrip(".") + "."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return f"{type(error).__name__}: {error}. With STREAMFIM_DEBUG=1 this shows where it happened."


def _flush_or_discard_output() -> None:
    """Flush both streams. One that fails is sent to the null device, or Python would try again at exit and complain."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
