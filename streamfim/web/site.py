"""Routing a request to the recommender, the dashboard's files or the API, and turning any failure into JSON."""

import asyncio
import gc
import logging

from streamfim.core.errors import StreamfimError
from streamfim.query.client import Client
from streamfim.web.pages import dashboard_page, static_file
from streamfim.web.recommending import Recommender
from streamfim.web.replies import (
    READ_METHODS,
    App,
    Message,
    Receive,
    Reply,
    Scope,
    Send,
    error_reply,
    method_not_allowed,
    problem,
)

log = logging.getLogger(__name__)


class Site:
    """The ASGI application of the API and the dashboard.

    It answers `recommend` and the dashboard's files itself. The other routes are FastAPI's, which is loaded when the
    first of them is asked for.
    """

    def __init__(self, client: Client, has_token: bool) -> None:
        self._client = client
        self._has_token = has_token
        self._recommender = Recommender(client)
        self._api: App | None = None
        self._api_lock = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer one request. A failure becomes an error reply, unless a reply has been begun already."""
        has_begun = False

        async def send_and_remember(message: Message) -> None:
            nonlocal has_begun
            has_begun = True
            await send(message)

        try:
            await self._route(scope, receive, send_and_remember)
            return
        except StreamfimError as error:
            reply = error_reply(error)
        except Exception:
            log.exception("A request for %r failed.", scope["path"])
            reply = problem(500, "the server failed; its log says why")
        if not has_begun:
            await reply.send(send)

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        reply = await self._own_reply(scope)
        if reply:
            await reply.send(send)
        else:
            api = await self._loaded_api()
            await api({**scope, "method": "GET"}, receive, send)  # the server drops the body of a reply to HEAD

    async def _own_reply(self, scope: Scope) -> Reply | None:
        """None leaves the request to FastAPI."""
        path = scope["path"]
        if scope["method"] not in READ_METHODS:
            return method_not_allowed()
        if path == "/api/v1/recommend":
            return await self._recommender.reply(scope)
        if path == "/":
            return await asyncio.to_thread(dashboard_page, self._has_token)
        if path.startswith("/static/"):
            return await asyncio.to_thread(static_file, scope)
        return None

    async def _loaded_api(self) -> App:
        async with self._api_lock:
            if self._api is None:
                self._api = await asyncio.to_thread(self._load_api)
        return self._api

    def _load_api(self) -> App:
        from streamfim.web.api import create_api  # takes half a second, which a worker's start should not cost

        api = create_api(self._client)
        gc.freeze()  # or a full collection would go through FastAPI's objects, and stop every request for 30 ms
        return api
