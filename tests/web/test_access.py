"""The policy beyond loopback is tested on the application itself, so that no test listens on a public address."""

import asyncio
import time
from types import SimpleNamespace

import httpx
import pytest
from prometheus_client import CollectorRegistry

from streamfim.core.errors import InputError
from streamfim.web.access import AuthMiddleware
from streamfim.web.probes import Probes, Vitals
from streamfim.web.sessions import SESSION_S, Sessions
from streamfim.web.site import Site
from tests.web.shop import TOKEN, http

PRIVATE = ["/", "/api/v1/rules", "/api/v1/recommend", "/api/v1/status", "/openapi.json", "/static/main.js"]


@pytest.fixture
def ask(client):
    """A request to a new server that takes itself to be listening on every interface."""

    async def request(path, method="GET", **options):
        app = Probes(
            Vitals(CollectorRegistry(), list, list).answer,
            AuthMiddleware(Site(client, True), "0.0.0.0", "0.0.0.0", TOKEN),
        )
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://rules.example") as caller:
            return await caller.request(method, path, **options)

    return lambda *arguments, **options: asyncio.run(request(*arguments, **options))


class Visitors:
    """One server on loopback, and requests to it from any address."""

    def __init__(self, client, token):
        self._app = AuthMiddleware(Site(client, bool(token)), "127.0.0.1", "127.0.0.1", token)

    def ask(self, path="/", method="GET", address="192.0.2.1", **options):
        async def request():
            transport = httpx.ASGITransport(self._app, client=(address, 1))
            async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as caller:
                return await caller.request(method, path, **options)

        return asyncio.run(request())

    def sign_in(self, token, **options):
        return self.ask("/", "POST", data={"token": token}, **options)

    def bear(self, token, **options):
        return self.ask(headers={"authorization": f"Bearer {token}".encode()}, **options)

    def forge_cookie(self, token, **options):
        return self.ask(headers=cookie_of(Sessions(token).sign_in_cookie(False)), **options)


@pytest.fixture
def clock(monkeypatch):
    """The clock of the limit on guesses, which stands still until a test moves it."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr("streamfim.web.guesses.time", clock)
    return clock


def cookie_of(set_cookie):
    return {"cookie": "other=1; " + set_cookie.partition(";")[0]}


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:9", "127.0.0.1:8377", "[::1]:8377"])
def test_loopback_answers_to_its_own_names(api, host):
    assert api.get("status", headers={"host": host}).status_code == 200


@pytest.mark.parametrize("host", ["shop.example", "localhost.shop.example", "127.0.0.1.example", "a@localhost", ""])
def test_loopback_refuses_other_names(url, host):
    with http(url, headers={"host": host}) as site:
        assert {site.get(path).json()["error"] for path in PRIVATE} == {"wrong_host"}
        assert site.get("/healthz").status_code == 200


@pytest.mark.parametrize(("address", "token"), [("0.0.0.0", None), ("::", None), ("192.0.2.1", None), ("::1", " ")])
def test_no_start_without_a_token_where_one_is_needed(client, address, token):
    with pytest.raises(InputError, match="--token"):
        AuthMiddleware(Site(client, False), address, address, token)


@pytest.mark.parametrize("path", PRIVATE)
def test_beyond_loopback_the_token_is_needed(ask, path):
    for offered in (b"", b"Bearer", b"Bearer " + TOKEN[:-1].encode(), b"Basic " + TOKEN.encode()):
        reply = ask(path, headers={"authorization": offered, "host": "localhost"})
        assert (reply.status_code, reply.headers["www-authenticate"]) == (401, 'Bearer realm="streamfim"')
    assert ask(path, params={"token": TOKEN}).status_code == 401
    assert ask(path, headers={"authorization": f"Bearer {TOKEN}".encode()}).status_code == 200


@pytest.mark.parametrize("path", ["/metrics", "/healthz", "/readyz"])
def test_metrics_and_health_stay_open(ask, path):
    assert ask(path).status_code == 200


def test_signing_in_opens_every_worker_with_the_token(ask):
    reply = ask("/", "POST", data={"token": TOKEN})
    cookie = reply.headers["set-cookie"]
    assert (reply.status_code, reply.headers["location"]) == (303, "./")
    assert "HttpOnly" in cookie and "horse" not in cookie and "Secure" not in cookie
    assert ask("/api/v1/rules", headers=cookie_of(cookie)).status_code == 200
    behind_tls = ask("/", "POST", data={"token": TOKEN}, headers={"x-forwarded-proto": "https"})
    assert "Secure" in behind_tls.headers["set-cookie"]


@pytest.mark.parametrize(("form", "status"), [(b"token=wrong", 401), (b"", 401), (b"\xff", 401), (b"a" * 9_000, 413)])
def test_a_wrong_form_gives_no_session(ask, form, status):
    reply = ask("/", "POST", content=form)
    assert (reply.status_code, reply.headers.get("set-cookie")) == (status, None)


def test_a_session_cannot_outlive_its_time_or_its_token(ask):
    expired = Sessions(TOKEN).sign_in_cookie(False, now=time.time() - SESSION_S - 60)
    name = expired.partition("=")[0]
    prolonged = expired.replace("=", "=9", 1)
    of_old_token = name + "=" + Sessions("old").sign_in_cookie(False).partition("=")[2]
    for cookie in (expired, prolonged, of_old_token, f"{name}=soon."):
        assert ask("/api/v1/rules", headers=cookie_of(cookie)).status_code == 401


@pytest.mark.parametrize("name", ["forwarded", "x-forwarded-for", "x-forwarded-proto", "x-real-ip", "via"])
def test_a_proxy_does_not_open_a_worker_without_a_token(client, name):
    reply = Visitors(client, None).ask(headers={name: "anything"})
    assert reply.status_code == 403 and "--token" in reply.json()["message"]


def test_with_a_token_a_proxy_need_not_change_the_host(client):
    visitors = Visitors(client, TOKEN)
    proxied = {"host": "rules.example", "x-forwarded-proto": "https"}
    assert visitors.ask(headers=proxied).status_code == 401
    assert visitors.ask(headers={**proxied, "authorization": f"Bearer {TOKEN}".encode()}).status_code == 200


@pytest.mark.parametrize("way", [Visitors.sign_in, Visitors.bear, Visitors.forge_cookie])
def test_a_guesser_learns_nothing_more_for_a_minute(client, clock, way):
    visitors = Visitors(client, TOKEN)
    session = cookie_of(visitors.sign_in(TOKEN).headers["set-cookie"])
    assert [way(visitors, f"guess {number}").status_code for number in range(12)] == [401] * 10 + [429] * 2
    clock.now = 20
    refusal = way(visitors, TOKEN)
    assert (refusal.status_code, refusal.headers["retry-after"]) == (429, "40")
    assert visitors.ask(headers=session).status_code == 200
    assert way(visitors, TOKEN, address="192.0.2.2").status_code < 400
    clock.now = 60
    assert way(visitors, TOKEN).status_code < 400


@pytest.mark.parametrize("way", [Visitors.sign_in, Visitors.bear, Visitors.forge_cookie])
def test_a_guesser_cannot_lock_out_a_token_that_is_too_long_to_guess(client, clock, way):
    token = "0123456789abcdef" * 2
    visitors = Visitors(client, token)
    assert [way(visitors, f"guess {number}").status_code for number in range(11)] == [401] * 10 + [429]
    assert way(visitors, token).status_code < 400


def test_a_client_that_repeats_an_old_token_is_no_guesser(client, clock):
    visitors = Visitors(client, TOKEN)
    assert {visitors.bear("old").status_code for _ in range(20)} == {401}
    assert visitors.bear(TOKEN).status_code == 200


def test_an_ipv6_network_is_one_guesser(client, clock):
    visitors = Visitors(client, TOKEN)
    statuses = [visitors.bear(f"guess {number}", address=f"2001:db8::{number}").status_code for number in range(11)]
    assert statuses == [401] * 10 + [429]


def test_signing_out_tells_a_stranger_nothing_about_the_token(ask):
    assert "set-cookie" not in ask("/sign-out", "POST").headers
    session = cookie_of(Sessions(TOKEN).sign_in_cookie(False))
    assert "Max-Age=0" in ask("/sign-out", "POST", headers=session).headers["set-cookie"]


def test_the_page_may_load_nothing_from_elsewhere(url):
    with http(url) as site:
        page = site.get("/")
    policy = page.headers["content-security-policy"]
    assert "default-src 'none'" in policy and "script-src 'self';" in policy and "unsafe" not in policy
    assert page.headers["x-content-type-options"] == "nosniff"


@pytest.mark.parametrize("path", ["/static/%2e%2e/access.py", "/static/", "/static/%2e%2e/templates/dashboard.html"])
def test_only_the_dashboards_own_files_are_served(url, path):
    with http(url) as site:
        assert site.get(path).json()["error"] == "not_found"
