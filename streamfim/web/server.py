"""Running the HTTP server on a thread beside the worker.

A request passes four ASGI applications: `Probes` answers metrics and health, `AuthMiddleware` checks access,
`TurnMiddleware` makes long replies take turns, and `Site` answers the API and the dashboard.
"""

import errno
import logging
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import uvicorn
from prometheus_client import CollectorRegistry

from streamfim.config.settings import DEFAULT_ADDRESS, HttpSettings
from streamfim.core.errors import SettingError
from streamfim.query.client import Client
from streamfim.web.access import AuthMiddleware
from streamfim.web.probes import Probes
from streamfim.web.replies import App
from streamfim.web.site import Site
from streamfim.web.turns import AbortableProtocol, TurnMiddleware

_GRACE_S = 2  # for the requests in hand when the worker stops
_KEEP_ALIVE_S = 75  # longer than a load balancer's usual 60, so that it never sends on a closing connection
_SEND_BUFFER_BYTES = 128 * 1024  # left alone, the kernel takes megabytes for each client that does not read


class _Interface(NamedTuple):
    """The IP address that a host name stands for."""

    family: socket.AddressFamily
    address: str


@contextmanager
def serving(
    settings: HttpSettings,
    client: Client | None,
    registry: CollectorRegistry,
    not_alive: Callable[[], list[str]],
    not_ready: Callable[[], list[str]],
) -> Iterator[str]:
    """Serve on a thread, and yield the server's URL. Without a client there are only metrics and health.

    Leaving the block waits for the server to stop. Raises InputError if the address cannot be had, or if it needs a
    token and there is none.
    """
    host, port = settings.listen or DEFAULT_ADDRESS
    interface = _resolve(host, port)
    site = None
    if client:
        in_turns = TurnMiddleware(Site(client, has_token=bool(settings.token)))
        site = AuthMiddleware(in_turns, interface.address, host, settings.token)
    server = _uvicorn_server(Probes(registry, not_alive, not_ready, site))
    with _listen(interface, port, or_any_port=settings.listen is None) as listener:
        url = f"http://{_host_and_port(host, listener.getsockname()[1])}"
        # The socket listens already, so a request that comes before the thread is ready only waits.
        thread = threading.Thread(target=server.run, args=[[listener]], name="http", daemon=True)
        thread.start()
        try:
            yield url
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
        timeout_graceful_shutdown=_GRACE_S,
    )
    logging.getLogger("uvicorn.error").setLevel(logging.ERROR)
    return uvicorn.Server(config)


def _resolve(host: str, port: int) -> _Interface:
    """Look up a host name, and prefer IPv4 where it has both kinds of address."""
    try:
        answers = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise SettingError("--listen", f"{host!r} is not an address of this machine") from None
    interfaces = [_Interface(family, str(address[0])) for family, *_, address in answers]
    return min(interfaces, key=lambda interface: interface.family != socket.AF_INET)


def _listen(interface: _Interface, port: int, or_any_port: bool) -> socket.socket:
    try:
        listener = socket.create_server((interface.address, port), family=interface.family, backlog=2048)
    except OSError as error:
        if or_any_port:
            return _listen(interface, 0, or_any_port=False)
        raise SettingError("--listen", f"{_host_and_port(interface.address, port)} {_why_unusable(error)}") from None
    # Connections inherit these. Without the first, a reply's body waits 40 ms for its head to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
    return listener


def _why_unusable(error: OSError) -> str:
    if error.errno == errno.EADDRINUSE:
        return "is taken; choose another port, or 0 for any free one"
    if error.errno == errno.EADDRNOTAVAIL:
        return "is not an address of this machine"
    return f"cannot be used: {error.strerror}"


def _host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
