"""A client's connections, with the repairs that let a refused login be told from an outage.

A broker hangs up as soon as it has refused a login. kafka-python 3.0 drops whatever it reads together with the end of
a connection, and so mostly misses the refusal. When it does see one, it only logs it, and tries again.
"""

from collections import deque
from typing import Any

from kafka import errors
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector

LOGIN_REFUSALS = (errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError)

Failures = deque[Exception]


def open_network(failures: Failures, /, **config: Any) -> KafkaNetClient:
    """Build the network layer of one client, from its configuration. It adds to `failures` why connections end."""
    selector = NetworkSelector(**config)
    network = KafkaNetClient(selector, _Manager(selector, failures, **config))
    # kafka-python takes this option and then ignores it.
    network.cluster.config["allow_auto_create_topics"] = config.get("allow_auto_create_topics", False)
    return network


def await_first_broker(network: KafkaNetClient, timeout_ms: int) -> None:
    """Block until a broker has answered. Call it before a client uses the network."""
    network._manager.bootstrap(timeout_ms)


class _Manager(KafkaConnectionManager):  # type: ignore[misc]
    def __init__(self, selector: NetworkSelector, failures: Failures, /, **config: Any) -> None:
        super().__init__(selector, **config)
        self._failures = failures

    async def _build_transport(self, *arguments: Any, **options: Any) -> Any:
        transport = await super()._build_transport(*arguments, **options)
        receive = transport._sock_recv

        def receive_before_failing() -> tuple[bytes, Exception | None]:
            data, error = receive()
            return data, None if data else error  # the next read finds the connection's end again

        transport._sock_recv = receive_before_failing
        return transport

    async def _connect(self, node: Any, connection: Any, *arguments: Any, **options: Any) -> None:
        connection.close_future.add_errback(self._failures.append)
        await super()._connect(node, connection, *arguments, **options)
        error = connection.init_future.exception
        # Only the first connection's errors reach the caller. After a later refusal, the client fails and is replaced.
        if isinstance(error, LOGIN_REFUSALS) and not self.bootstrapped:
            self._auth_failures[node.node_id] = error
