"""Deciding who may see the API and the dashboard.

A request must carry the token, or the cookie that signing in with the token gives. Only a worker on loopback may go
without a token, and it then answers only requests that name it as their host and have not come through a proxy.
"""

import asyncio
import ipaddress
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from urllib.parse import parse_qs

from streamfim.core.errors import InputError
from streamfim.web.guesses import GuessLimit
from streamfim.web.pages import SIGN_IN_FILES, sign_in_page
from streamfim.web.replies import READ_METHODS, App, Message, Receive, Reply, Scope, Send, header, problem
from streamfim.web.sessions import Sessions, bearer_token, session_cookies

_HOST = re.compile(r"(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9._-]+))(?::\d{1,5})?")
_MAX_FORM_BYTES = 8_192
_PROXY_HEADERS = (b"forwarded", b"x-forwarded-", b"x-real-ip", b"via")  # how their names begin
_CHALLENGE = {"www-authenticate": 'Bearer realm="streamfim"'}
_SECURITY_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"cross-origin-resource-policy", b"same-origin")]


class _TooManyGuessesError(Exception):
    """The client's address must wait before it offers another token."""

    def __init__(self, wait_s: int) -> None:
        super().__init__(wait_s)
        self.wait_s = wait_s


def check_token(token: str | None, address: str, host: str) -> None:
    """Raise InputError if the token is blank, or if there is none and the IP address, given as `host`, needs one."""
    if token is not None and not token.strip():
        raise InputError("--token is blank; give a long random text")
    if token is None and not ipaddress.ip_address(address).is_loopback:
        raise InputError(
            f"--listen {host} can be reached from other machines, so the API and the dashboard need --token "
            "(or STREAMFIM_TOKEN). Metrics and health alone need none: leave serve out of --role"
        )


class AuthMiddleware:
    """The ASGI application that lets only permitted requests through to `site`, and signs browsers in and out."""

    def __init__(self, site: App, address: str, host: str, token: str | None) -> None:
        """`address` is the IP address listened on, and `host` the name that the user gave for it.

        Raises InputError as `check_token` does.
        """
        self._site = site
        self._host = host.lower()
        check_token(token, address, host)
        self._sessions = None if token is None else Sessions(token)
        self._guesses = GuessLimit()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer one request, or pass it on. Either way the reply gets the security headers."""

        async def send_with_security_headers(message: Message) -> None:
            if "headers" in message:
                message["headers"] = [*message["headers"], *_SECURITY_HEADERS]
            await send(message)

        reply = await self._own_reply(scope, receive)
        if reply:
            await reply.send(send_with_security_headers)
        else:
            await self._site(scope, receive, send_with_security_headers)

    async def _own_reply(self, scope: Scope, receive: Receive) -> Reply | None:
        """Refuse a request, or sign its browser in or out. None lets the request through."""
        if self._sessions is None:
            return self._refuse_if_from_elsewhere(scope)
        try:
            return await self._reply_by_token(self._sessions, scope, receive)
        except _TooManyGuessesError as error:
            message = f"this address has sent too many wrong tokens; try again in {error.wait_s} s"
            return problem(429, message, headers={"retry-after": str(error.wait_s)})

    def _refuse_if_from_elsewhere(self, scope: Scope) -> Reply | None:
        # A page elsewhere can point its own name at 127.0.0.1, but its requests still carry that name.
        if not _names_loopback(header(scope, b"host"), self._host):
            return problem(403, "this server answers only to localhost, 127.0.0.1 or [::1] in the Host header")
        if any(name.startswith(_PROXY_HEADERS) for name, _ in scope["headers"]):
            return problem(403, "this request came through a proxy, so the worker needs --token")
        return None

    async def _reply_by_token(self, sessions: Sessions, scope: Scope, receive: Receive) -> Reply | None:
        method = scope["method"]
        path = scope["path"]
        if method == "POST" and path == "/":
            return await self._sign_in(sessions, scope, receive)
        if method == "POST" and path == "/sign-out":
            # The cookie's name is made from the token, so a stranger could test guesses against it at leisure.
            return _redirect_to_dashboard(sessions.sign_out_cookie() if self._admits(sessions, scope) else None)
        if path in SIGN_IN_FILES or self._admits(sessions, scope):
            return None
        if path == "/" and method in READ_METHODS:
            return await _ask_for_token(was_refused=False)
        return problem(401, "send the worker's token as `Authorization: Bearer TOKEN`", headers=_CHALLENGE)

    async def _sign_in(self, sessions: Sessions, scope: Scope, receive: Receive) -> Reply:
        form = await _read_form(receive)
        if form is None:
            return problem(413, "the form is too large to hold a token")
        # Latin-1 maps each byte to one character and back, so the token's bytes arrive as they were sent.
        fields = parse_qs(form.decode("latin-1"), encoding="latin-1")
        offered = fields.get("token", [""])[0].encode("latin-1")
        if not self._is_any_right(sessions, scope, [offered], sessions.is_token):
            return await _ask_for_token(was_refused=True)
        is_https = header(scope, b"x-forwarded-proto") == b"https"
        return _redirect_to_dashboard(sessions.sign_in_cookie(is_https))

    def _admits(self, sessions: Sessions, scope: Scope) -> bool:
        """Check a request: by its bearer token if it has one, and otherwise by its cookies."""
        token = bearer_token(scope)
        if token is not None:
            return self._is_any_right(sessions, scope, [token], sessions.is_token)
        cookies = session_cookies(scope)
        if any(map(sessions.is_known_session, cookies)):
            return True
        return bool(cookies) and self._is_any_right(sessions, scope, cookies, sessions.is_session)

    def _is_any_right(
        self, sessions: Sessions, scope: Scope, offers: Sequence[bytes], is_right: Callable[[bytes], bool]
    ) -> bool:
        """Check tokens or cookies, and count them as guesses if none is right. Raises _TooManyGuessesError.

        To let a right one in from an address that must wait would tell a guesser that the others were wrong. So that
        is done only for a token that is too long to be guessed at any rate.
        """
        wait_s = self._guesses.wait_s(scope)
        may_try = not wait_s or not sessions.is_guessable
        if may_try and any(map(is_right, offers)):
            return True
        if wait_s:
            raise _TooManyGuessesError(wait_s)
        for offer in offers:
            self._guesses.record(scope, offer)
        return False


@lru_cache(64)
def _names_loopback(host_header: bytes, own_name: str) -> bool:
    """Whether a Host header holds a loopback address, `localhost`, or the name that was given to --listen."""
    match = _HOST.fullmatch(host_header.decode("latin-1").lower())
    if not match:
        return False
    name = match["ipv6"] or match["name"]
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name in ("localhost", own_name)


async def _read_form(receive: Receive) -> bytes | None:
    """Read a request's body. Returns None as soon as it is too large."""
    form = b""
    while True:
        message = await receive()
        form += bytes(message.get("body", b""))
        if len(form) > _MAX_FORM_BYTES:
            return None
        if not message.get("more_body", False):
            return form


async def _ask_for_token(was_refused: bool) -> Reply:
    page = await asyncio.to_thread(sign_in_page, was_refused)
    return page._replace(status=401, headers={**page.headers, **_CHALLENGE})


def _redirect_to_dashboard(cookie: str | None) -> Reply:
    # The address is relative, so that a proxy may serve the dashboard under a prefix.
    headers = {"location": "./", "cache-control": "no-store"}
    if cookie:
        headers["set-cookie"] = cookie
    return Reply(b"", 303, "text/plain", headers)
