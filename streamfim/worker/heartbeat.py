"""Heartbeats: which workers are alive, and whether they agree on the settings that decide the result.

Each worker writes its heartbeat to the store every few seconds, with those settings in it. Of two workers that
disagree, the one that started later stops. A killed worker leaves its last heartbeat behind, so a disagreeing
heartbeat stops nobody until it has been seen to change. A worker that stops sends a last one, which says why.
"""

import os
import secrets
import socket
from contextlib import suppress

from msgspec.structs import replace

from streamfim.core.errors import InputError, StreamfimError
from streamfim.formats.state import Heartbeat, Stop
from streamfim.query.freshness.departures import alive, departed, is_finished
from streamfim.runtime.context import Context
from streamfim.worker.masking import SecretMask

# The value of each flag, by scope: "mine", or "topic NAME". Two workers must agree in the scopes that both have.
SharedSettings = dict[str, dict[str, str]]

_LONGEST_PERIOD_S = 2.0
_BEATS_PER_TAKEOVER = 4
_MOST_DEPARTED = 20  # whose last heartbeats the store keeps
_MINER = "miner"  # the component's name


class HeartbeatSender:
    """Keeps this worker's heartbeat in the store, and compares its settings with those of the other workers."""

    component = "store connection"

    def __init__(self, shared_settings: SharedSettings, mask: SecretMask, context: Context) -> None:
        self._mask = mask
        self._shared_settings = shared_settings
        self._context = context
        self._name = f"{os.getpid()}-{secrets.token_hex(3)}"
        self._started_ms = context.clock.now_ms()
        self._period_s = min(_LONGEST_PERIOD_S, context.settings.takeover / 1000 / _BEATS_PER_TAKEOVER)
        self._first_seen_beats: dict[str, int] = {}  # the heartbeat's time, by worker that disagrees
        self._has_sent = False
        self._has_joined = False

    def join(self) -> None:
        """Block until the heartbeats of all earlier workers that disagree have expired, or this worker is stopped.

        Raises InputError if such a worker turns out to be alive.
        """
        while not self._beat():
            if self._context.stopping.wait(self._period_s / 2):
                return
        self._has_joined = True

    def run(self) -> None:
        """Send heartbeats until the worker is stopped. Raises InputError as `join` does, and for an unsafe store."""
        context = self._context
        while not context.stopping.is_set():
            context.stream.store.check()  # a fail-over can bring a server with another eviction policy
            self._beat()
            context.health.mark_healthy(self.component)
            context.stopping.wait(self._period_s)

    def leave(self, stop: Stop) -> None:
        """Store why this worker stops. If the store is out of reach, its heartbeat is left to expire."""
        if not self._has_sent:
            return
        last = replace(self._heartbeat(), stop=replace(stop, message=self._mask(stop.message)), settings={})
        if not self._has_joined:
            last.reads = []  # it was refused, so nobody needs to take its sources over
        with suppress(StreamfimError):
            self._context.stream.write_heartbeats({self._name: last})
            self._tidy(self._context.stream.workers(), last.time)

    def _beat(self) -> bool:
        """Send one heartbeat, and tell whether all earlier workers agree with this one."""
        stream = self._context.stream
        own = self._heartbeat()
        stream.write_heartbeats({self._name: own})
        self._has_sent = True
        heartbeats = stream.workers()
        self._tidy(heartbeats, own.time)
        all_agree = True
        for name, heartbeat in alive(heartbeats, own.time).items():
            is_earlier = (heartbeat.started, name) < (self._started_ms, self._name)
            differences = _differences(self._shared_settings, heartbeat.settings)
            if is_earlier and differences:
                self._stop_if_alive(name, heartbeat, differences)
                all_agree = False
        return all_agree

    def _heartbeat(self) -> Heartbeat:
        context = self._context
        failures = [replace(failure, message=self._mask(failure.message)) for failure in context.health.failures()]
        return Heartbeat(
            host=socket.gethostname(),
            roles=list(context.settings.role),
            started=self._started_ms,
            time=context.clock.now_ms(),
            lasts_ms=context.settings.takeover,
            settings=self._shared_settings,
            problems=list(dict.fromkeys(failure.message for failure in failures)),
            failures=failures,
            reads=context.readings.describe(has_accepted_events=bool(context.outcomes["accepted"])),
            is_miner_ready=context.health.has_worked(_MINER),
            until_end=context.settings.until_end,
        )

    def _tidy(self, heartbeats: dict[str, Heartbeat], now_ms: int) -> None:
        """Clear the jobs that have been taken over from the heartbeats of the workers that are gone.

        If too many are left, those of finished runs go first, and then the oldest.
        """
        gone = departed(heartbeats, now_ms)
        kept_names = sorted(gone, key=lambda name: is_finished(gone[name]))[:_MOST_DEPARTED]
        changed = {name: gone[name] for name in kept_names if gone[name] != heartbeats[name]}
        cleared = heartbeats.keys() - alive(heartbeats, now_ms).keys() - set(kept_names)
        if changed or cleared:
            self._context.stream.amend_heartbeats(heartbeats, changed, cleared)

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
