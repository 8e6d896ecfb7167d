"""Serving HTTP beside the worker."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, start_http_server

from streamfim.model.settings import Serving
from streamfim.query.client import Client


@contextmanager
def serving(
    settings: Serving,
    client: Client | None,
    registry: CollectorRegistry,
    not_alive: Callable[[], list[str]],
    not_ready: Callable[[], list[str]],
) -> Iterator[str]:
    """Serve on a thread, and yield the address. Without a client there are only metrics and health."""
    host, port = settings.listen or ("127.0.0.1", 0)
    server, _ = start_http_server(port, host, registry)
    try:
        yield f"http://{host}:{server.server_port}"
    finally:
        server.shutdown()
