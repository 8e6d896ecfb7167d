"""The health of a worker's components, as /healthz and /readyz report it."""

import logging

from streamfim.formats.state import Failure, FailureKind
from streamfim.runtime.clock import Clock

log = logging.getLogger(__name__)

_STALLED_S = 900  # far longer than restoring and mining the largest window takes


class Health:
    """Knows of each component whether it is starting, healthy or failing, and when it last gave a sign of life.

    Components are known by name, and each reports from its own thread. No method blocks: those that read
    work on copies.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._starting: set[str] = set()
        self._has_worked: set[str] = set()
        self._failures: dict[str, Failure] = {}  # by component
        self._last_pulses: dict[str, float] = {}

    def pulse(self, component: str) -> None:
        """Note that the component is not stalled. Each report of its state counts as a pulse too."""
        self._last_pulses[component] = self._clock.monotonic()

    def mark_starting(self, component: str) -> None:
        """Hold back readiness until the component first reports itself healthy."""
        self._starting.add(component)
        self.pulse(component)

    def mark_healthy(self, component: str) -> None:
        """Note that the component works, and log it if that ends a problem."""
        self.pulse(component)
        self._starting.discard(component)
        self._has_worked.add(component)
        ended_failure = self._failures.pop(component, None)
        if ended_failure:
            log.info("The %s works again.", component)

    def mark_failing(self, component: str, problem: str, kind: FailureKind = "source") -> None:
        """Note that the component has failed and will try again. A problem that lasts is logged only once."""
        self.pulse(component)
        self._starting.discard(component)
        earlier = self._failures.get(component)
        if earlier is None or earlier.message != problem:
            log.warning("%s. Trying again.", problem.rstrip("."))
        since = earlier.since if earlier else self._clock.now_ms()
        self._failures[component] = Failure(component, kind, since, problem)

    def mark_finished(self, component: str) -> None:
        """Forget a component that has done its work, so that its silence is not taken for a stall."""
        self._starting.discard(component)
        self._failures.pop(component, None)
        self._last_pulses.pop(component, None)

    def is_healthy(self, component: str) -> bool:
        """Tell whether the component is neither starting nor failing."""
        return component not in self._failures and component not in self._starting

    def has_worked(self, component: str) -> bool:
        """Tell whether the component has been healthy at some time."""
        return component in self._has_worked

    def silence_s(self, component: str) -> float | None:
        """Return the time since the component's last pulse, or None before it starts and after it has finished."""
        last_pulse = self._last_pulses.get(component)
        return None if last_pulse is None else self._clock.monotonic() - last_pulse

    def failures(self) -> list[Failure]:
        """Return what each failing component is waiting out."""
        return list(self._failures.copy().values())

    def reasons_not_alive(self) -> list[str]:
        """Return the reasons to restart the process, for /healthz. An outage is none: a restart would not end it."""
        now = self._clock.monotonic()
        return [
            f"the {component} has stalled"
            for component, last_pulse in self._last_pulses.copy().items()
            if now - last_pulse > _STALLED_S
        ]

    def reasons_not_ready(self) -> list[str]:
        """Return the reasons to hold back traffic, for /readyz.

        They are served without a token, so they name the component and leave the cause to the log.
        """
        starting = [f"the {component} is starting" for component in sorted(self._starting.copy())]
        failing = [f"the {component} is failing" for component in self._failures.copy()]
        return [*self.reasons_not_alive(), *starting, *failing]
