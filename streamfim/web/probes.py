"""/metrics, /healthz and /readyz. They name no item and never touch the store, so anyone may ask, and they answer."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import msgspec
from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder

from streamfim.web.replies import READ_METHODS, App, Receive, Reply, Scope, Send, header, method_not_allowed, problem

PATIENCE_S = 8.0  # for a worker that does not answer; the shipped health checks wait for 10
_PATHS = ("/metrics", "/healthz", "/readyz")
_UNCACHED = {"cache-control": "no-store"}


class Probe(NamedTuple):
    """A request for a worker's metrics or health."""

    path: str
    accept: str  # the header, which chooses the format of the metrics


# May block. Raises EOFError or OSError if the worker is another process, and that has gone.
AnswerProbe = Callable[[Probe], Reply]


class Vitals(NamedTuple):
    """A worker's metrics and health.

    `not_alive` and `not_ready` return the reasons why their check fails, which are none when all is well.
    """

    registry: CollectorRegistry
    not_alive: Callable[[], list[str]]
    not_ready: Callable[[], list[str]]

    def answer(self, probe: Probe) -> Reply:
        """Report the present state."""
        if probe.path == "/metrics":
            encode, media_type = choose_encoder(probe.accept)
            return Reply(encode(self.registry), 200, media_type, _UNCACHED)
        return _health_reply(self.not_alive() if probe.path == "/healthz" else self.not_ready())


class Probes:
    """The ASGI application that has `answer` report metrics and health, and leaves every other path to `rest`.

    `answer` is called for one probe at a time. A probe that has waited PATIENCE_S for it fails with 503.
    """

    def __init__(self, answer: AnswerProbe, rest: App | None = None) -> None:
        self._answer = answer
        self._rest = rest
        self._pool = ThreadPoolExecutor(1, "probes")  # its own, so that no download keeps a probe waiting

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer one request."""
        if scope["path"] in _PATHS:
            reply = await self._probe_reply(scope)
            await reply.send(send)
        elif self._rest:
            await self._rest(scope, receive, send)
        else:
            reply = problem(404, "without the serve role, a worker has only /metrics, /healthz and /readyz")
            await reply.send(send)

    async def _probe_reply(self, scope: Scope) -> Reply:
        if scope["method"] not in READ_METHODS:
            return method_not_allowed()
        probe = Probe(scope["path"], header(scope, b"accept").decode("latin-1"))
        try:
            async with asyncio.timeout(PATIENCE_S):
                return await asyncio.get_running_loop().run_in_executor(self._pool, self._answer, probe)
        except (TimeoutError, EOFError, OSError):
            return _health_reply(["the worker does not answer"])


def _health_reply(reasons: list[str]) -> Reply:
    body = msgspec.json.encode({"ok": not reasons, "reasons": reasons})
    return Reply(body, 503 if reasons else 200, headers=_UNCACHED)
