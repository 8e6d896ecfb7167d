"""Taking the address on which a worker serves HTTP."""

import errno
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from streamfim.config.settings import DEFAULT_ADDRESS, HttpSettings
from streamfim.core.errors import SettingError
from streamfim.web.access import check_token

_SEND_BUFFER_BYTES = 128 * 1024  # left alone, the kernel takes megabytes for each client that does not read


class Listener(NamedTuple):
    """A socket that listens already, so that a request which comes before the server is ready only waits."""

    socket: socket.socket
    host: str  # as the user wrote it

    @property
    def url(self) -> str:
        """Where it is reached."""
        return f"http://{_host_and_port(self.host, self.socket.getsockname()[1])}"


class _Interface(NamedTuple):
    """The IP address that a host name stands for."""

    family: socket.AddressFamily
    address: str


@contextmanager
def listening(settings: HttpSettings, has_api: bool) -> Iterator[Listener]:
    """Listen for the length of the block.

    Raises InputError if the address cannot be had, or if the API needs a token there and has none.
    """
    host, port = settings.listen or DEFAULT_ADDRESS
    interface = _resolve(host, port)
    if has_api:
        check_token(settings.token, interface.address, host)
    with _listen(interface, port, or_any_port=settings.listen is None) as listening_socket:
        yield Listener(listening_socket, host)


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
