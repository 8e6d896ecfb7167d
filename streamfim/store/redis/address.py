"""Reading a Redis address, and making a client for it: of one server, a Sentinel service, or a cluster."""

import inspect
import re
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple
from urllib.parse import unquote

import redis
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode
from redis.connection import parse_url
from redis.retry import Retry

from streamfim.core.errors import StoreSettingsError

_MALFORMED = (
    "--store: write a SQLite path, or "
    "redis://[USER:PASSWORD@]HOST:PORT[/DB], redis+sentinel://HOST:PORT[,…]/SERVICE[/DB] or "
    "redis+cluster://HOST:PORT[,…], with rediss for TLS, and with / ? # @ in a password percent-encoded"
)
_ADDRESS = re.compile(
    r"""
    (?P<scheme>rediss?)
    (?:\+(?P<topology>sentinel|cluster))?
    ://
    (?P<login>[^/?\#@]*@)?
    (?P<hosts>[\w.:,\[\]-]+)
    (?:/(?P<service>[^/?@]*[^/?@\d][^/?@]*))?  # not all digits, which would be a database
    (?P<db>/\d*)?
    (?P<query>\?.*)?
    """,
    re.VERBOSE,
)
_HOST = re.compile(
    r"""
    \[?
    (?P<host>(?<=\[)[\da-fA-F:]+(?=\]) | [\w.-]+)  # an IPv6 address in brackets, or a name
    \]?
    (?::(?P<port>\d{1,5}))?
    """,
    re.VERBOSE,
)
_REDIS_PORT = 6379
_SENTINEL_PORT = 26379
_SENTINEL_PREFIX = "sentinel_"  # of an option that is for the Sentinels, and not for the server that they name
_TIMEOUT_SECONDS = 10


class Topology(Enum):
    """How Redis is deployed. The value is what follows `redis+` in an address."""

    SINGLE = None
    SENTINEL = "sentinel"
    CLUSTER = "cluster"


class _Node(NamedTuple):
    host: str
    port: int


@dataclass(frozen=True)
class Address:
    """Where Redis is, and how to connect to it."""

    shown: str  # the address without its login and options, for messages
    topology: Topology
    nodes: list[_Node]
    service: str  # the name by which the Sentinels know the primary
    options: dict[str, Any] = field(repr=False)  # keywords for redis-py, passwords included

    @property
    def secrets(self) -> list[str]:
        """The passwords, which no message may show."""
        return [value for name, value in self.options.items() if "password" in name and value]

    def connect(self) -> Any:
        """Make a redis-py client. That of a cluster contacts the servers at once, and so may block or raise."""
        if self.topology is Topology.SENTINEL:
            return self._connect_through_sentinels()
        if self.topology is Topology.CLUSTER:
            startup_nodes = [ClusterNode(node.host, node.port) for node in self.nodes]
            return redis.RedisCluster(startup_nodes=startup_nodes, **self.options)
        [node] = self.nodes
        return redis.Redis(node.host, node.port, **self.options)

    def _connect_through_sentinels(self) -> Any:
        """Make a client of the primary. The Sentinels share its TLS and timeouts, but have a login of their own."""
        primary_options = {}
        sentinel_only = {}
        for name, value in self.options.items():
            if name.startswith(_SENTINEL_PREFIX):
                sentinel_only[name.removeprefix(_SENTINEL_PREFIX)] = value
            else:
                primary_options[name] = value
        shared = {name: value for name, value in primary_options.items() if name.startswith(("ssl", "socket", "retry"))}
        sentinels = redis.Sentinel(self.nodes, sentinel_kwargs=shared | sentinel_only)
        return sentinels.master_for(self.service, **primary_options)


def parse_address(address: str) -> Address:
    """Read a Redis address, without connecting to it.

    Raises StoreSettingsError for a bad one. The message never quotes the address, which may hold a password.
    """
    match = _ADDRESS.fullmatch(address)
    if match is None:
        raise StoreSettingsError(_MALFORMED)
    topology = Topology(match["topology"])
    parts = match.groupdict(default="")
    if bool(parts["service"]) != (topology is Topology.SENTINEL):
        raise StoreSettingsError(_MALFORMED)
    nodes = _parse_nodes(parts["hosts"], topology)
    options = _parse_options(parts, topology)

    before_login = address[: match.start("hosts") - len(parts["login"])]
    after_login = address[match.start("hosts") :].removesuffix(parts["query"])
    return Address(before_login + after_login, topology, nodes, unquote(parts["service"]), options)


def _parse_nodes(hosts: str, topology: Topology) -> list[_Node]:
    default_port = _SENTINEL_PORT if topology is Topology.SENTINEL else _REDIS_PORT
    nodes = []
    for host in hosts.split(","):
        match = _HOST.fullmatch(host)
        if match is None:
            raise StoreSettingsError(_MALFORMED)
        nodes.append(_Node(match["host"], int(match["port"] or default_port)))
    if topology is Topology.SINGLE and len(nodes) > 1:
        raise StoreSettingsError(_MALFORMED)
    return nodes


def _parse_options(parts: dict[str, str], topology: Topology) -> dict[str, Any]:
    """Turn the scheme, login, database and query of an address into keywords for redis-py."""
    # redis-py reads only addresses of one server, so it is given a stand-in for the hosts.
    single_server_url = f"{parts['scheme']}://{parts['login']}host{parts['db']}{parts['query']}"
    try:
        options: dict[str, Any] = dict(parse_url(single_server_url))
    except ValueError:
        raise StoreSettingsError("--store: an option after the ? has a bad value") from None
    del options["host"]
    options.pop("connection_class", None)

    known = inspect.signature(redis.Redis.__init__).parameters
    for name in options:
        keyword = name.removeprefix(_SENTINEL_PREFIX) if topology is Topology.SENTINEL else name
        if keyword not in known:
            raise StoreSettingsError("--store: redis-py does not take one of the options after the ?")
    if topology is Topology.CLUSTER:
        database = options.pop("db", 0)
        if database:
            raise StoreSettingsError("--store: a cluster has only database 0")

    defaults = {
        "ssl": parts["scheme"] == "rediss",
        "socket_timeout": _TIMEOUT_SECONDS,
        "retry": Retry(NoBackoff(), 0),  # the caller decides what a lost reply means, so no command is sent twice
    }
    return defaults | options
