"""What Ctrl-C and SIGTERM do. Most commands exit at once; those that run until stopped finish their work first."""

import os
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_STDERR = 2
_SHOW_CURSOR = b"\x1b[?25h"  # a progress bar hides it


def exit_on_interrupt() -> None:
    """Make Ctrl-C end the process at once with status 1, until a command sets a handler of its own.

    Python runs a signal handler only between two steps of the main thread. A KeyboardInterrupt would therefore wait
    for a running kernel, and it is lost when it falls inside the compiler. But Python also writes each signal's number
    to a socket straight away, so a thread watches that socket.
    """
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    exiting = threading.Lock()  # both the handler and the thread may get here, and the message should show once

    def exit_now(*_: object) -> None:
        with exiting:
            message = b"Interrupted.\n"
            if os.isatty(_STDERR):
                message = _SHOW_CURSOR + b"\n" + message
            with suppress(OSError):
                os.write(_STDERR, message)
            os._exit(1)

    def watch_socket() -> None:
        with receiver, sender:
            while True:
                signal_number = receiver.recv(1)[0]
                is_still_the_handler = signal.getsignal(signal.SIGINT) is exit_now
                if signal_number == signal.SIGINT and is_still_the_handler:
                    exit_now()

    signal.signal(signal.SIGINT, exit_now)
    signal.set_wakeup_fd(sender.fileno(), warn_on_full_buffer=False)
    threading.Thread(target=watch_socket, name="interrupts", daemon=True).start()


def on_stop_signal(stop: Callable[[], None]) -> None:
    """Call `stop`, on a new thread, at the first SIGTERM or Ctrl-C. The second exits at once with status 1.

    Exiting at once loses nothing either, since a worker goes on from its last commit.
    """

    def handle_first_signal(*_: object) -> None:
        for signal_number in _STOP_SIGNALS:
            signal.signal(signal_number, lambda *_: os._exit(1))
        threading.Thread(target=stop).start()  # the interrupted code may hold the lock that `stop` takes

    for signal_number in _STOP_SIGNALS:
        signal.signal(signal_number, handle_first_signal)
