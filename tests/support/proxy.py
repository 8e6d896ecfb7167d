"""A TCP relay on loopback that can lose a reply, refuse or swallow all traffic, or be pointed at another server."""

import socket
import threading
from contextlib import suppress

from tests.support.servers import HOST, free_port


class Proxy:
    def __init__(self, target_port):
        self.target_port = target_port
        self.port = free_port()
        self.lost_replies = 0
        self._marker = None
        self._lock = threading.Lock()
        self._listener = None
        self._acceptor = None
        self._clients = set()
        self._flowing = threading.Event()

    def __enter__(self):
        self.restore()
        return self

    def __exit__(self, *_):
        self.refuse()
        self._flowing.set()

    def lose_reply_to(self, marker):
        """The next request that holds these bytes is carried out, and its connection is cut before the reply."""
        self._marker = marker

    def refuse(self):
        """Cut every connection, and refuse new ones."""
        if self._listener:
            _hang_up(self._listener)
            self._acceptor.join()
            self._listener = None
        for client in self._clients.copy():
            _hang_up(client)

    def black_hole(self):
        """Leave the connections open, and pass nothing on. As with TCP, what was sent arrives after `restore`."""
        self._flowing.clear()

    def restore(self):
        self._flowing.set()
        if not self._listener:
            self._listener = socket.create_server((HOST, self.port))
            self._acceptor = threading.Thread(target=self._accept, args=[self._listener], daemon=True)
            self._acceptor.start()

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                client = listener.accept()[0]
                try:
                    server = socket.create_connection((HOST, self.target_port))
                except OSError:
                    client.close()
                    continue
                self._clients.add(client)
                doomed = threading.Event()
                for end in (client, server):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for relay in (self._requests, self._replies):
                    threading.Thread(target=relay, args=[client, server, doomed], daemon=True).start()

    def _receive(self, end):
        try:
            return end.recv(1 << 16)
        finally:
            self._flowing.wait()

    def _requests(self, client, server, doomed):
        with suppress(OSError):
            while data := self._receive(client):
                with self._lock:
                    if self._marker and self._marker in data:
                        self._marker = None
                        doomed.set()
                server.sendall(data)
        _hang_up(server)

    def _replies(self, client, server, doomed):
        with suppress(OSError):
            while (data := self._receive(server)) and not doomed.is_set():
                client.sendall(data)
        self.lost_replies += doomed.is_set()
        self._clients.discard(client)
        _hang_up(client)


def _hang_up(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
    end.close()
