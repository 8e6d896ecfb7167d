"""Heartbeats: which workers are alive, and whether they agree on the settings that decide the result."""

import os
import secrets
import socket
from collections.abc import Mapping
from contextlib import suppress

from streamfim.core.errors import InputError, StreamfimError
from streamfim.core.times import now_ms
from streamfim.formats.state import Heartbeat
from streamfim.runtime.context import Context


class HeartbeatSender:
    component = "store connection"

    def __init__(self, agreed: dict[str, dict[str, str]], context: Context) -> None:
        self._agreed = agreed
        self._context = context
        self._name = f"{os.getpid()}-{secrets.token_hex(3)}"
        self._started = now_ms()
        self._period = min(2.0, context.settings.takeover / 4000)
        self._last_seen: dict[str, int] = {}

    def join(self) -> None:
        """Wait until no live worker disagrees. One that was killed is told from one that runs by its silence."""
        while not self._beat() and not self._context.stopping.wait(self._period / 2):
            pass

    def run(self) -> None:
        while not self._context.stopping.is_set():
            self._context.stream.store.check()  # a fail-over can bring a server with another eviction policy
            self._beat()
            self._context.health.mark_healthy(self.component)
            self._context.stopping.wait(self._period)

    def leave(self) -> None:
        with suppress(StreamfimError):
            self._context.stream.file_heartbeats({}, [self._name])

    def _beat(self) -> bool:
        """Whether all earlier workers agree. Raises InputError once one that does not is seen to be alive."""
        context = self._context
        now = now_ms()
        facts = (socket.gethostname(), list(context.settings.role), self._started, now, context.settings.takeover)
        context.stream.file_heartbeats({self._name: Heartbeat(*facts, self._agreed, context.health.problems())})
        others = context.stream.workers()
        all_agree = True
        gone = [name for name, beat in others.items() if now - beat.time > beat.lasts_ms]
        if gone:
            context.stream.file_heartbeats({}, gone)
        for name, beat in others.items():
            is_earlier = name not in gone and (beat.started, name) < (self._started, self._name)
            if is_earlier and (difference := _difference(self._agreed, beat.settings)):
                if self._last_seen.setdefault(name, beat.time) != beat.time:
                    raise InputError(
                        f"the worker {name} on {beat.host} runs this stream with {difference}. Give all workers "
                        "the same settings; to change them, stop the others first"
                    )
                all_agree = False
        return all_agree


def _difference(own: Mapping[str, dict[str, str]], other: Mapping[str, dict[str, str]]) -> str:
    return "; ".join(
        f"{flag} {other[scope].get(flag, 'unset')}, and this one with {own[scope].get(flag, 'it unset')}"
        for scope in sorted(own.keys() & other.keys())
        for flag in sorted(own[scope].keys() | other[scope].keys())
        if own[scope].get(flag) != other[scope].get(flag)
    )
