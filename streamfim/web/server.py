"""Running the HTTP server, in a worker's own process or in its HTTP process.

A request passes four ASGI applications: `Probes` answers metrics and health, `AuthMiddleware` checks access,
`TurnMiddleware` makes long replies take turns, and `Site` answers the API and the dashboard.
"""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from streamfim.query.client import Client
from streamfim.web.access import AuthMiddleware
from streamfim.web.listener import Listener
from streamfim.web.probes import AnswerProbe, Probes
from streamfim.web.replies import App
from streamfim.web.site import Site
from streamfim.web.turns import AbortableProtocol, TurnMiddleware

GRACE_S = 2  # for the requests in hand when the worker stops
_KEEP_ALIVE_S = 75  # longer than a load balancer's usual 60, so that it never sends on a closing connection


@contextmanager
def serving(listener: Listener, answer: AnswerProbe, client: Client | None, token: str | None) -> Iterator[None]:
    """Serve on a thread for the length of the block. Without a client there are only metrics and health.

    Leaving the block closes the listener, and waits for the server to stop.
    """
    site = None
    if client:
        in_turns = TurnMiddleware(Site(client, has_token=bool(token)))
        site = AuthMiddleware(in_turns, listener.socket.getsockname()[0], listener.host, token)
    server = _uvicorn_server(Probes(answer, site))
    thread = threading.Thread(target=server.run, args=[[listener.socket]], name="http", daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()


def _uvicorn_server(app: App) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        loop="asyncio",
        http=AbortableProtocol,
        ws="none",
        lifespan="off",
        interface="asgi3",
        log_config=None,
        access_log=False,  # addresses hold carts
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_S,
        timeout_graceful_shutdown=GRACE_S,
    )
    logging.getLogger("uvicorn.error").setLevel(logging.ERROR)
    return uvicorn.Server(config)
