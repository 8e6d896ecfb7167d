"""Heartbeats: which workers are alive, and whether they agree on the settings that decide the result.

Each worker writes its heartbeat to the store every few seconds, with those settings in it. Of two workers that
disagree, the one that started later stops. A killed worker leaves its last heartbeat behind, so a disagreeing
heartbeat stops nobody until it has been seen to change.
"""

import os
import secrets
import socket
from contextlib import suppress

from streamfim.core.errors import InputError, StreamfimError
from streamfim.formats.state import Heartbeat
from streamfim.runtime.context import Context

# The value of each flag, by scope: "mine", or "topic NAME". Two workers must agree in the scopes that both have.
SharedSettings = dict[str, dict[str, str]]

_LONGEST_PERIOD_S = 2.0
_BEATS_PER_TAKEOVER = 4


class HeartbeatSender:
    """Keeps this worker's heartbeat in the store, and compares its settings with those of the other workers."""

    component = "store connection"

    def __init__(self, shared_settings: SharedSettings, context: Context) -> None:
        self._shared_settings = shared_settings
        self._context = context
        self._name = f"{os.getpid()}-{secrets.token_hex(3)}"
        self._started_ms = context.clock.now_ms()
        self._period_s = min(_LONGEST_PERIOD_S, context.settings.takeover / 1000 / _BEATS_PER_TAKEOVER)
        self._first_seen_beats: dict[str, int] = {}  # the heartbeat's time, by worker that disagrees

    def join(self) -> None:
        """Block until the heartbeats of all earlier workers that disagree have expired, or this worker is stopped.

        Raises InputError if such a worker turns out to be alive.
        """
        while not self._beat():
            if self._context.stopping.wait(self._period_s / 2):
                return

    def run(self) -> None:
        """Send heartbeats until the worker is stopped. Raises InputError as `join` does, and for an unsafe store."""
        context = self._context
        while not context.stopping.is_set():
            context.stream.store.check()  # a fail-over can bring a server with another eviction policy
            self._beat()
            context.health.mark_healthy(self.component)
            context.stopping.wait(self._period_s)

    def leave(self) -> None:
        """Remove this worker's heartbeat. If the store is out of reach, the heartbeat is left to expire."""
        with suppress(StreamfimError):
            self._context.stream.write_heartbeats({}, [self._name])

    def _beat(self) -> bool:
        """Send one heartbeat, and tell whether all earlier workers agree with this one."""
        now_ms = self._context.clock.now_ms()
        self._send(now_ms)
        all_agree = True
        for name, heartbeat in self._unexpired_heartbeats(now_ms).items():
            is_earlier = (heartbeat.started, name) < (self._started_ms, self._name)
            differences = _differences(self._shared_settings, heartbeat.settings)
            if is_earlier and differences:
                self._stop_if_alive(name, heartbeat, differences)
                all_agree = False
        return all_agree

    def _send(self, now_ms: int) -> None:
        context = self._context
        heartbeat = Heartbeat(
            host=socket.gethostname(),
            roles=list(context.settings.role),
            started=self._started_ms,
            time=now_ms,
            lasts_ms=context.settings.takeover,
            settings=self._shared_settings,
            problems=context.health.problems(),
        )
        context.stream.write_heartbeats({self._name: heartbeat})

    def _unexpired_heartbeats(self, now_ms: int) -> dict[str, Heartbeat]:
        """Delete the expired heartbeats from the store, and return the rest by worker."""
        stream = self._context.stream
        heartbeats = stream.workers()
        expired = [name for name, heartbeat in heartbeats.items() if now_ms - heartbeat.time > heartbeat.lasts_ms]
        if expired:
            stream.write_heartbeats({}, expired)
        return {name: heartbeat for name, heartbeat in heartbeats.items() if name not in expired}

    def _stop_if_alive(self, name: str, heartbeat: Heartbeat, differences: list[str]) -> None:
        """Raise InputError if a worker that disagrees has sent another heartbeat since it was first seen."""
        first_seen = self._first_seen_beats.setdefault(name, heartbeat.time)
        if heartbeat.time != first_seen:
            raise InputError(
                f"the worker {name} on {heartbeat.host} runs this stream with {'; '.join(differences)}. "
                "Give all workers the same settings; to change them, stop the others first"
            )


def _differences(own: SharedSettings, other: SharedSettings) -> list[str]:
    """Describe each flag on which two workers disagree."""
    differences = []
    for scope in sorted(own.keys() & other.keys()):
        for flag in sorted(own[scope].keys() | other[scope].keys()):
            if own[scope].get(flag) != other[scope].get(flag):
                own_value = own[scope].get(flag, "it unset")
                other_value = other[scope].get(flag, "unset")
                differences.append(f"{flag} {other_value}, and this one with {own_value}")
    return differences
