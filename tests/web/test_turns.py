"""Clients that stop reading hold a bounded number of replies, and give way to those that read."""

import asyncio
import http.client
import socket
from contextlib import ExitStack, closing, contextmanager
from urllib.parse import urlsplit

import pytest

from streamfim.web import server, turns
from streamfim.web.replies import Reply
from tests.web.shop import serving_here

BODY = bytes(range(256)) * 32_768  # far more than the sockets' buffers hold
FILE = "/api/v1/rules?output=csv"
PAGE = "/api/v1/rules?limit=10000"


class LongReplies:
    """Stands in for the site, and counts the replies that it has in hand."""

    def __init__(self):
        self.in_hand = 0
        self.most_in_hand = 0

    async def __call__(self, scope, receive, send):
        self.in_hand += 1
        self.most_in_hand = max(self.most_in_hand, self.in_hand)
        await Reply(BODY).send(send)
        self.in_hand -= 1


@pytest.fixture
def site(monkeypatch):
    site = LongReplies()
    monkeypatch.setattr(server, "Site", lambda *_, **__: site)
    monkeypatch.setattr(turns, "TURNS", 2)
    return site


@contextmanager
def asking():
    """Serves, and yields a function that sends a request and reads nothing."""
    with serving_here(object()) as url, ExitStack() as connections:

        def ask(path):
            connection = connections.enter_context(
                closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=60))
            )
            connection.request("GET", path)
            connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 128 * 1024)
            return connection

        yield ask


@pytest.mark.parametrize("path", [FILE, PAGE])
def test_stalled_clients_lose_their_turns_to_those_that_wait(site, path, monkeypatch):
    monkeypatch.setattr(turns, "STALL_S", 0.05)
    with asking() as ask:
        stalled = [ask(path).getresponse() for _ in range(6)]  # a head comes only with a turn
        with pytest.raises((http.client.IncompleteRead, ConnectionResetError)):
            stalled[0].read()
        assert stalled[-1].read() == BODY  # nobody waited for its turn
    assert site.most_in_hand == 2


def test_stalled_files_hold_up_neither_pages_nor_recommendations(site, monkeypatch):
    monkeypatch.setattr(turns, "STALL_S", 3_600)
    with asking() as ask:
        slow = [ask(FILE).getresponse() for _ in range(2)]
        waiting = ask(FILE)
        assert ask(PAGE).getresponse().read() == BODY
        assert ask("/api/v1/recommend?item=tea").getresponse().read() == BODY
        assert [response.read() == BODY for response in slow] == [True, True]
        assert waiting.getresponse().read() == BODY


class SkippingLoop(asyncio.SelectorEventLoop):
    """An event loop whose time passes only when a client reads."""

    now = 0.0

    def time(self):
        return self.now


@pytest.mark.parametrize(("seconds_a_piece", "dropped"), [(0.01, 0), (1, 1)])
def test_clients_that_read_steadily_but_slowly_give_way_one_for_each_request(site, seconds_a_piece, dropped):
    middleware = turns.TurnMiddleware(site)
    aborted = set()

    async def download(client):
        async def send(_):
            if client not in aborted:
                asyncio.get_running_loop().now += seconds_a_piece
                for _ in range(3):
                    await asyncio.sleep(0)

        scope = {"path": "/api/v1/rules", "query_string": b"output=csv", turns._ABORT: lambda: aborted.add(client)}
        await middleware(scope, None, send)

    async def three_for_two_turns():
        await asyncio.gather(*map(download, range(3)))

    with asyncio.Runner(loop_factory=SkippingLoop) as runner:
        runner.run(three_for_two_turns())
    assert len(aborted) == dropped
