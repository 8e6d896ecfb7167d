"""The entry point: the log, Ctrl-C and the exit status. No failure shows a traceback."""

import atexit
import gc
import io
import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from streamfim.core.errors import StreamfimError
from streamfim.core.text import printable

_SHOW_CURSOR = b"\x1b[?25h"  # a progress bar hides it


class _Log(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        record.exc_info = None
        with suppress(OSError):  # a lost log must not stop a worker
            # Looked up each time: a progress bar replaces it while it is drawn.
            print(printable(self.format(record)), file=sys.stderr, flush=True)


def execute(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit status."""
    from streamfim.cli.group import streamfim

    log = _Log()
    is_debugging = bool(os.environ.get("STREAMFIM_DEBUG"))
    logging.getLogger().addHandler(log)
    logging.getLogger("streamfim").setLevel(logging.INFO)
    # kafka-python logs every retry; what matters comes back as an exception, and is said once.
    logging.getLogger("kafka").setLevel(logging.INFO if is_debugging else logging.CRITICAL + 1)
    try:
        streamfim.main(arguments, prog_name="streamfim")
    except SystemExit as ending:
        return ending.code if isinstance(ending.code, int) else 1
    except Exception as error:
        if is_debugging:
            raise
        print(printable(f"Error: {_sentence(error)}"), file=sys.stderr)
        return error.exit_status if isinstance(error, StreamfimError) else 1
    finally:
        logging.getLogger().removeHandler(log)


def _sentence(error: Exception) -> str:
    if isinstance(error, StreamfimError):
        return str(error).rstrip(".") + ("" if str(error).endswith("?") else ".")
    if isinstance(error, OSError) and error.strerror:
        return ": ".join(str(part) for part in (error.filename, error.strerror) if part) + "."
    return f"{type(error).__name__}: {error}. With STREAMFIM_DEBUG=1 this shows where it happened."


def _exit_on_interrupt() -> None:
    """Ctrl-C ends the process at once, unless a command has set a handler of its own.

    A KeyboardInterrupt would wait for a running kernel, and is lost when it falls inside the compiler.
    """
    bell, ringer = socket.socketpair()
    ringer.setblocking(False)
    leaving = threading.Lock()

    def leave(*_: object) -> None:
        with leaving:
            with suppress(OSError):
                os.write(2, (_SHOW_CURSOR + b"\n" if os.isatty(2) else b"") + b"Interrupted.\n")
            os._exit(1)

    def watch() -> None:
        with bell, ringer:
            while True:
                if (bell.recv(1)[0], signal.getsignal(signal.SIGINT)) == (signal.SIGINT, leave):
                    leave()

    signal.signal(signal.SIGINT, leave)
    signal.set_wakeup_fd(ringer.fileno(), warn_on_full_buffer=False)
    threading.Thread(target=watch, name="interrupts", daemon=True).start()


def main() -> NoReturn:
    _exit_on_interrupt()
    atexit.register(gc.freeze)  # collecting Numba's objects on the way out takes longer than a small file does
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    status = execute(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # or else Python tries again on its way out, and complains
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(status)
