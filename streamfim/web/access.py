"""Deciding who may see the API and the dashboard.

On a loopback address, a request must name that address as its host. On any other it must carry the token, or the
cookie that signing in with the token gives. A worker on loopback that has a token asks for both.
"""

import asyncio
import ipaddress
import re
from functools import lru_cache
from urllib.parse import parse_qs

from streamfim.core.errors import InputError
from streamfim.web.pages import SIGN_IN_FILES, sign_in_page
from streamfim.web.replies import READ_METHODS, App, Message, Receive, Reply, Scope, Send, header, problem
from streamfim.web.sessions import Sessions

_HOST = re.compile(r"(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9._-]+))(?::\d{1,5})?")
_MAX_FORM_BYTES = 8_192
_CHALLENGE = {"www-authenticate": 'Bearer realm="streamfim"'}
_SECURITY_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"cross-origin-resource-policy", b"same-origin")]


class AuthMiddleware:
    """The ASGI application that lets only permitted requests through to `site`, and signs browsers in and out."""

    def __init__(self, site: App, address: str, host: str, token: str | None) -> None:
        """`address` is the IP address listened on, and `host` the name that the user gave for it.

        Raises InputError if the token is blank, or if there is none and the address needs one.
        """
        self._site = site
        self._host = host.lower()
        self._is_loopback = ipaddress.ip_address(address).is_loopback
        if token is not None and not token.strip():
            raise InputError("--token is blank; give a long random text")
        if token is None and not self._is_loopback:
            raise InputError(
                f"--listen {host} can be reached from other machines, so the API and the dashboard need --token "
                "(or STREAMFIM_TOKEN). Metrics and health alone need none: leave serve out of --role"
            )
        self._sessions = None if token is None else Sessions(token)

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
        # A page elsewhere can point its own name at 127.0.0.1, but its requests still carry that name.
        if self._is_loopback and not _names_loopback(header(scope, b"host"), self._host):
            return problem(403, "this server answers only to localhost, 127.0.0.1 or [::1] in the Host header")
        if self._sessions is None:
            return None
        method = scope["method"]
        path = scope["path"]
        if method == "POST" and path == "/":
            return await _sign_in(self._sessions, scope, receive)
        if method == "POST" and path == "/sign-out":
            return _redirect_to_dashboard(self._sessions.sign_out_cookie())
        if self._sessions.admits(scope) or path in SIGN_IN_FILES:
            return None
        if path == "/" and method in READ_METHODS:
            return await _ask_for_token(was_refused=False)
        return problem(401, "send the worker's token as `Authorization: Bearer TOKEN`", headers=_CHALLENGE)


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


async def _sign_in(sessions: Sessions, scope: Scope, receive: Receive) -> Reply:
    form = await _read_form(receive)
    if form is None:
        return problem(413, "the form is too large to hold a token")
    # Latin-1 maps each byte to one character and back, so the token's bytes arrive as they were sent.
    fields = parse_qs(form.decode("latin-1"), encoding="latin-1")
    offered = fields.get("token", [""])[0].encode("latin-1")
    if not sessions.is_token(offered):
        return await _ask_for_token(was_refused=True)
    is_https = header(scope, b"x-forwarded-proto") == b"https"
    return _redirect_to_dashboard(sessions.sign_in_cookie(is_https))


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


def _redirect_to_dashboard(cookie: str) -> Reply:
    # The address is relative, so that a proxy may serve the dashboard under a prefix.
    return Reply(b"", 303, "text/plain", {"location": "./", "set-cookie": cookie, "cache-control": "no-store"})
