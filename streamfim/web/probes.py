"""/metrics, /healthz and /readyz. They name no item and never touch the store, so anyone may ask, and they answer."""

import asyncio
from collections.abc import Callable

import msgspec
from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder

from streamfim.web.replies import READ_METHODS, App, Receive, Reply, Scope, Send, header, method_not_allowed, problem

_UNCACHED = {"cache-control": "no-store"}


class Probes:
    """The ASGI application that answers metrics and health, and leaves every other path to `rest`.

    `not_alive` and `not_ready` return the reasons why their check fails, which are none when all is well.
    """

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
        """Answer one request."""
        if scope["path"] == "/metrics" or scope["path"] in self._checks:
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
        if scope["path"] == "/metrics":
            encode, media_type = choose_encoder(header(scope, b"accept").decode("latin-1"))
            metrics = await asyncio.to_thread(encode, self._registry)
            return Reply(metrics, 200, media_type, _UNCACHED)
        reasons = self._checks[scope["path"]]()
        body = msgspec.json.encode({"ok": not reasons, "reasons": reasons})
        return Reply(body, 503 if reasons else 200, headers=_UNCACHED)
