"""Deciding which --kafka-option values go to which address, so that a login reaches only its own cluster.

An option names its cluster by one of its brokers, as in `HOST:PORT/NAME=VALUE`. Addresses that share a broker are one
cluster. This module does not load the Kafka client.
"""

import re
from collections.abc import Iterable, Mapping

from streamfim.core.errors import InputError

_SCHEME = "kafka://"
_DEFAULT_PORT = 9092
# Wider than the clients' own names, since a publisher plugin may use yet another.
_LOGIN_NAME = re.compile(
    "password|username|secret|token|oauth|jaas|kerberos.(name|principal|keytab)|certfile|ssl.(key|certificate)",
    re.IGNORECASE,
)


def options_for(address: str, given: Mapping[str, str], addresses: Iterable[str] = ()) -> dict[str, str]:
    """Return the options for one address, under their plain names. `addresses` are all that the process was given.

    An option that names the address's cluster comes after the plain ones, and wins. A plain login goes to the only
    Kafka cluster, and to no other address. Raises InputError for a plain login if there are several clusters.
    """
    clusters = _clusters([address, *addresses])
    brokers = _brokers(address)
    own_cluster = next((cluster for cluster in clusters if cluster & brokers), None)
    plain = {}
    named = {}
    for full_name, value in given.items():
        broker, _, name = full_name.rpartition("/")
        if broker:
            if _with_port(broker.lower()) in (own_cluster or brokers):
                named[name] = value
        elif not _is_login(name, value):
            plain[name] = value
        elif len(clusters) > 1:
            raise InputError(
                f"--kafka-option {name} is part of a login, and --source and --publish name several Kafka clusters. "
                f"Say which one it is for with one of its brokers, as in HOST:PORT/{name}=VALUE"
            )
        elif own_cluster:
            plain[name] = value
    return plain | named


def _is_login(name: str, value: str) -> bool:
    is_proxy_with_login = "proxy" in name and "@" in value
    return is_proxy_with_login or bool(_LOGIN_NAME.search(name))


def _clusters(addresses: Iterable[str]) -> list[set[str]]:
    """Return the brokers of each cluster that the `kafka://` addresses name."""
    clusters: list[set[str]] = []
    for address in addresses:
        if address.startswith(_SCHEME):
            brokers = _brokers(address)
            merged = brokers.union(*(cluster for cluster in clusters if cluster & brokers))
            clusters = [cluster for cluster in clusters if not cluster & brokers]
            clusters.append(merged)
    return clusters


def _brokers(address: str) -> set[str]:
    """Return the servers in an address. Only in a `kafka://` address does a missing port mean Kafka's."""
    authority = address.partition("://")[2].partition("/")[0]
    servers = authority.rpartition("@")[2].lower().split(",")
    return set(map(_with_port, servers) if address.startswith(_SCHEME) else servers)


def _with_port(server: str) -> str:
    return server if re.search(r":\d+$", server) else f"{server}:{_DEFAULT_PORT}"
