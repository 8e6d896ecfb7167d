"""Limiting how many wrong tokens one client address may try."""

import hashlib
import ipaddress
import math
import time
from typing import NamedTuple

from streamfim.web.replies import Scope

_MAX_GUESSES = 10  # in one period
_PERIOD_S = 60
_MAX_ADDRESSES = 10_000  # beyond this, the earliest is forgotten
_IPV6_PREFIX_BITS = 64  # one subscriber has a whole network of this size


class _Period(NamedTuple):
    """The time from an address's first wrong guess until its guesses are forgotten."""

    end: float
    digests: set[bytes]  # of the guesses


class GuessLimit:
    """Counts the different wrong guesses of each address. A client that repeats an outdated token makes only one."""

    def __init__(self) -> None:
        self._periods: dict[str, _Period] = {}  # by address, the earliest first

    def wait_s(self, scope: Scope) -> int:
        """Return the seconds until a request's address may guess again, or 0 if it may now."""
        period = self._periods.get(_address_of(scope)) if self._periods else None
        if period is None or len(period.digests) < _MAX_GUESSES:
            return 0
        return max(0, math.ceil(period.end - time.monotonic()))

    def record(self, scope: Scope, guess: bytes) -> None:
        """Count a wrong guess against a request's address, which must not be waiting."""
        now = time.monotonic()
        while self._periods and next(iter(self._periods.values())).end <= now:
            self._forget_earliest()
        period = self._periods.setdefault(_address_of(scope), _Period(now + _PERIOD_S, set()))
        period.digests.add(hashlib.sha256(guess).digest())
        if len(self._periods) > _MAX_ADDRESSES:
            self._forget_earliest()

    def _forget_earliest(self) -> None:
        del self._periods[next(iter(self._periods))]


def _address_of(scope: Scope) -> str:
    """The address of the connection. X-Forwarded-For is of no use, since a guesser can write it."""
    host: str = (scope.get("client") or [""])[0]
    if ":" not in host or "." in host:  # IPv4, which may be written as IPv6
        return host
    return str(ipaddress.ip_network((host.partition("%")[0], _IPV6_PREFIX_BITS), strict=False))
