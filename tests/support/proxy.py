"""A TCP relay on loopback that can lose a reply, or be pointed at another server."""

import socket
import threading
from contextlib import suppress

from tests.support.servers import HOST


class Proxy:
    def __init__(self, target_port):
        self.target_port = target_port
        self.lost_replies = 0
        self._marker = None
        self._lock = threading.Lock()
        self._listener = socket.create_server((HOST, 0))
        self.port = self._listener.getsockname()[1]

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        _hang_up(self._listener)

    def lose_reply_to(self, marker):
        """The next request that holds these bytes is carried out, and its connection is cut before the reply."""
        self._marker = marker

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                try:
                    server = socket.create_connection((HOST, self.target_port))
                except OSError:
                    client.close()
                    continue
                doomed = threading.Event()
                for end in (client, server):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for relay in (self._requests, self._replies):
                    threading.Thread(target=relay, args=[client, server, doomed], daemon=True).start()

    def _requests(self, client, server, doomed):
        with suppress(OSError):
            while data := client.recv(1 << 20):
                with self._lock:
                    if self._marker and self._marker in data:
                        self._marker = None
                        doomed.set()
                server.sendall(data)
        _hang_up(server)

    def _replies(self, client, server, doomed):
        with suppress(OSError):
            while (data := server.recv(1 << 20)) and not doomed.is_set():
                client.sendall(data)
        self.lost_replies += doomed.is_set()
        _hang_up(client)


def _hang_up(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
    end.close()
