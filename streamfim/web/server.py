"""Serving HTTP beside the worker."""

import errno
import logging
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import uvicorn
from prometheus_client import CollectorRegistry

from streamfim.config.settings import DEFAULT_ADDRESS, HttpSettings
from streamfim.core.errors import InputError
from streamfim.query.client import Client
from streamfim.web.access import AuthMiddleware
from streamfim.web.probes import Probes
from streamfim.web.site import Site

_GRACE_S = 2  # for the requests in hand when the worker stops
_KEEP_ALIVE_S = 75  # longer than a load balancer's usual 60, so that it never sends on a closing connection


@contextmanager
def serving(
    settings: HttpSettings,
    client: Client | None,
    registry: CollectorRegistry,
    not_alive: Callable[[], list[str]],
    not_ready: Callable[[], list[str]],
) -> Iterator[str]:
    """Serve on a thread, and yield the address. Without a client there are only metrics and health.

    Raises InputError if the address cannot be had, or if it needs a token and there is none.
    """
    host, port = settings.listen or DEFAULT_ADDRESS
    family, address = _resolved(host, port)
    site = (
        AuthMiddleware(Site(client, has_token=bool(settings.token)), address, host, settings.token) if client else None
    )
    app = Probes(registry, not_alive, not_ready, site)
    config = uvicorn.Config(
        app,
        loop="asyncio",
        http="httptools",
        ws="none",
        lifespan="off",
        interface="asgi3",
        log_config=None,
        access_log=False,  # addresses hold carts
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_S,
        timeout_graceful_shutdown=_GRACE_S,
    )
    logging.getLogger("uvicorn.error").setLevel(logging.ERROR)
    with _listening(family, address, port, or_any_port=settings.listen is None) as listener:
        url = f"http://{_spelt(host, listener.getsockname()[1])}"
        server = uvicorn.Server(config)
        # The socket listens already, so a request that comes before the thread is ready only waits.
        thread = threading.Thread(target=server.run, args=[[listener]], name="http", daemon=True)
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


def _resolved(host: str, port: int) -> tuple[socket.AddressFamily, str]:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise InputError(f"--listen: {host!r} is not an address of this machine") from None
    family, *_, address = min(found, key=lambda one: one[0] != socket.AF_INET)
    return family, str(address[0])


def _listening(family: socket.AddressFamily, address: str, port: int, or_any_port: bool) -> socket.socket:
    try:
        listener = socket.create_server((address, port), family=family, backlog=2048)
    except OSError as error:
        if or_any_port:
            return _listening(family, address, 0, False)
        reason = {
            errno.EADDRINUSE: "is taken; choose another port, or 0 for any free one",
            errno.EADDRNOTAVAIL: "is not an address of this machine",
        }.get(error.errno or 0, f"cannot be used: {error.strerror}")
        raise InputError(f"--listen: {_spelt(address, port)} {reason}") from None
    # Connections inherit this. Without it a reply's body waits 40 ms for its head to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _spelt(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
