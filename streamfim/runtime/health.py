"""What /healthz and /readyz say: each part of a worker reports here."""

import logging
import time

log = logging.getLogger(__name__)
_STALLED_S = 900  # far longer than restoring and mining the largest window takes


class Health:
    def __init__(self) -> None:
        self._problems: dict[str, str] = {}
        self._starting: set[str] = set()
        self._pulses: dict[str, float] = {}

    def starting(self, part: str) -> None:
        self._starting.add(part)
        self.pulse(part)

    def pulse(self, part: str) -> None:
        self._pulses[part] = time.monotonic()

    def well(self, part: str) -> None:
        self.pulse(part)
        self._starting.discard(part)
        if self._problems.pop(part, None):
            log.info("The %s works again.", part)

    def ill(self, part: str, problem: str) -> None:
        self.pulse(part)
        self._starting.discard(part)
        if self._problems.get(part) != problem:
            log.warning("%s. Trying again.", problem.rstrip("."))
        self._problems[part] = problem

    def is_well(self, part: str) -> bool:
        return part not in self._problems and part not in self._starting

    def finished(self, part: str) -> None:
        self._starting.discard(part)
        self._problems.pop(part, None)
        self._pulses.pop(part, None)

    def problems(self) -> list[str]:
        return list(dict.fromkeys(self._problems.copy().values()))

    def not_alive(self) -> list[str]:
        """Reasons to restart the process. An outage is none: a restart would not end it."""
        now = time.monotonic()
        return [f"the {part} has stalled" for part, at in self._pulses.copy().items() if now - at > _STALLED_S]

    def not_ready(self) -> list[str]:
        """These are served without a token, so they name the part and leave the cause to the log."""
        starting = [f"the {part} is starting" for part in sorted(self._starting.copy())]
        return [*self.not_alive(), *starting, *(f"the {part} is failing" for part in self._problems.copy())]
