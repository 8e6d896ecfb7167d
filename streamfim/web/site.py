"""Which part answers which address, and how any failure becomes JSON."""

import asyncio
import logging

from streamfim.core.errors import StreamfimError
from streamfim.query.client import Client
from streamfim.web.pages import dashboard_page, static_file
from streamfim.web.recommending import Recommender
from streamfim.web.replies import READING, App, Message, Receive, Reply, Scope, Send, explained, problem, read_only

log = logging.getLogger(__name__)


class Site:
    """An ASGI application. `recommend` and the dashboard's files go past FastAPI, which is loaded on first use."""

    def __init__(self, client: Client, has_token: bool) -> None:
        self._client = client
        self._has_token = has_token
        self._recommender = Recommender(client)
        self._api: App | None = None
        self._loading = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_begun = False

        async def send_noted(message: Message) -> None:
            nonlocal has_begun
            has_begun = True
            await send(message)

        try:
            if reply := await self._own_reply(scope):
                return await reply.send(send_noted)
            # The server drops the body of a reply to HEAD.
            return await (await self._loaded_api())({**scope, "method": "GET"}, receive, send_noted)
        except StreamfimError as error:
            reply = explained(error)
        except Exception:
            log.exception("A request for %r failed.", scope["path"])
            reply = problem(500, "the server failed; its log says why")
        return None if has_begun else await reply.send(send)

    async def _own_reply(self, scope: Scope) -> Reply | None:
        path = scope["path"]
        if scope["method"] not in READING:
            return read_only()
        if path == "/api/v1/recommend":
            return await self._recommender.reply(scope)
        if path == "/":
            return await asyncio.to_thread(dashboard_page, self._has_token)
        return await asyncio.to_thread(static_file, scope) if path.startswith("/static/") else None

    async def _loaded_api(self) -> App:
        def load() -> App:
            from streamfim.web.api import create_api  # half a second, which a worker's start should not cost

            return create_api(self._client)

        async with self._loading:
            self._api = self._api or await asyncio.to_thread(load)
        return self._api
