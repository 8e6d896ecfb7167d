"""From an address to a client: one server, a Sentinel service, or a cluster."""

import inspect
import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import unquote

import redis
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode
from redis.connection import parse_url
from redis.retry import Retry

from streamfim.core.errors import StoreSettingsError

_FORMS = (
    "redis://[USER:PASSWORD@]HOST:PORT[/DB], redis+sentinel://HOST:PORT[,…]/SERVICE[/DB] or "
    "redis+cluster://HOST:PORT[,…], with rediss for TLS, and with / ? # @ in a password percent-encoded"
)
_ADDRESS = re.compile(
    r"(?P<scheme>rediss?)(?:\+(?P<kind>sentinel|cluster))?://(?P<user>[^/?#@]*@)?"
    r"(?P<hosts>[\w.:,\[\]-]+)(?:/(?P<service>[^/?@]*[^/?@\d][^/?@]*))?(?P<db>/\d*)?(?P<query>\?.*)?"
)
_HOST = re.compile(r"\[?(?P<host>(?<=\[)[\da-fA-F:]+(?=\])|[\w.-]+)\]?(?::(?P<port>\d{1,5}))?")


class Address(NamedTuple):
    shown: str  # without secrets
    kind: str  # "sentinel", "cluster" or ""
    secrets: list[str]
    connect: Callable[[], Any]


def parse_address(address: str) -> Address:
    """No message quotes the address."""
    parts = _ADDRESS.fullmatch(address)
    hosts = [_HOST.fullmatch(host) for host in parts["hosts"].split(",")] if parts else []
    if (
        parts is None
        or not all(hosts)
        or bool(parts["service"]) != (parts["kind"] == "sentinel")
        or (len(hosts) > 1 and not parts["kind"])
    ):
        raise StoreSettingsError(f"--store: write a SQLite path, or {_FORMS}")
    scheme, kind, user, _, service, db, query = parts.groups("")
    nodes = [(host["host"], int(host["port"] or (26379 if service else 6379))) for host in hosts if host]
    try:
        options: dict[str, Any] = dict(parse_url(f"{scheme}://{user}host{db}{query}"))
    except ValueError:
        raise StoreSettingsError("--store: an option after the ? has a bad value") from None
    del options["host"]
    options.pop("connection_class", None)
    known = inspect.signature(redis.Redis.__init__).parameters
    if any((name.removeprefix("sentinel_") if kind == "sentinel" else name) not in known for name in options):
        raise StoreSettingsError("--store: redis-py does not take one of the options after the ?")
    if kind == "cluster" and options.pop("db", 0):
        raise StoreSettingsError("--store: a cluster has only database 0")
    # Whoever calls decides what a lost reply means, so the client must not send a command twice.
    options = {"ssl": scheme == "rediss", "socket_timeout": 10, "retry": Retry(NoBackoff(), 0), **options}
    shown = address[: parts.start("hosts") - len(user)] + address[parts.start("hosts") :].removesuffix(query)
    connect = {
        "sentinel": partial(_through_sentinel, nodes, unquote(service), options),
        "cluster": lambda: redis.RedisCluster(startup_nodes=[ClusterNode(*at) for at in nodes], **options),
        "": partial(redis.Redis, *nodes[0], **options),
    }
    secrets = [value for name, value in options.items() if "password" in name and value]
    return Address(shown, kind, secrets, connect[kind])  # type: ignore[arg-type]


def _through_sentinel(nodes: list[tuple[str, int]], service: str, options: dict[str, Any]) -> Any:
    own = {name: value for name, value in options.items() if name.startswith(("ssl", "socket", "retry"))}
    own |= {name[9:]: value for name, value in options.items() if name.startswith("sentinel_")}
    rest = {name: value for name, value in options.items() if not name.startswith("sentinel_")}
    return redis.Sentinel(nodes, sentinel_kwargs=own).master_for(service, **rest)
