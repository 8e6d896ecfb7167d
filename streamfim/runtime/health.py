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

    def starting(self, component: str) -> None:
        self._starting.add(component)
        self.pulse(component)

    def pulse(self, component: str) -> None:
        self._pulses[component] = time.monotonic()

    def mark_healthy(self, component: str) -> None:
        self.pulse(component)
        self._starting.discard(component)
        if self._problems.pop(component, None):
            log.info("The %s works again.", component)

    def mark_failing(self, component: str, problem: str) -> None:
        self.pulse(component)
        self._starting.discard(component)
        if self._problems.get(component) != problem:
            log.warning("%s. Trying again.", problem.rstrip("."))
        self._problems[component] = problem

    def is_healthy(self, component: str) -> bool:
        return component not in self._problems and component not in self._starting

    def finished(self, component: str) -> None:
        self._starting.discard(component)
        self._problems.pop(component, None)
        self._pulses.pop(component, None)

    def problems(self) -> list[str]:
        return list(dict.fromkeys(self._problems.copy().values()))

    def not_alive(self) -> list[str]:
        """Reasons to restart the process. An outage is none: a restart would not end it."""
        now = time.monotonic()
        return [
            f"the {component} has stalled" for component, at in self._pulses.copy().items() if now - at > _STALLED_S
        ]

    def not_ready(self) -> list[str]:
        """These are served without a token, so they name the part and leave the cause to the log."""
        starting = [f"the {component} is starting" for component in sorted(self._starting.copy())]
        return [*self.not_alive(), *starting, *(f"the {component} is failing" for component in self._problems.copy())]
