"""Metrics and health. They name no item and never touch the store, so they are open to all and always answer."""

import asyncio
from collections.abc import Callable

import msgspec
from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder

from streamfim.web.replies import READING, App, Receive, Reply, Scope, Send, header, problem, read_only

_UNCACHED = {"cache-control": "no-store"}


class Probes:
    """An ASGI application that leaves every other path to `rest`."""

    def __init__(
        self,
        registry: CollectorRegistry,
        not_alive: Callable[[], list[str]],
        not_ready: Callable[[], list[str]],
        rest: App | None = None,
    ) -> None:
        self._registry = registry
        self._rest = rest
        self._checks = {"/healthz": not_alive, "/readyz": not_ready}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        if path != "/metrics" and path not in self._checks:
            if self._rest:
                return await self._rest(scope, receive, send)
            reply = problem(404, "without the serve role, a worker has only /metrics, /healthz and /readyz")
        elif scope["method"] not in READING:
            reply = read_only()
        elif path == "/metrics":
            encode, media_type = choose_encoder(header(scope, b"accept").decode("latin-1"))
            reply = Reply(await asyncio.to_thread(encode, self._registry), 200, media_type, _UNCACHED)
        else:
            reasons = self._checks[path]()
            body = msgspec.json.encode({"ok": not reasons, "reasons": reasons})
            reply = Reply(body, 503 if reasons else 200, headers=_UNCACHED)
        return await reply.send(send)
