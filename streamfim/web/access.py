"""Who may see the API and the dashboard: on loopback whoever names it as the host, and elsewhere the token's holder."""

import asyncio
import ipaddress
import re
from contextlib import suppress
from functools import lru_cache
from urllib.parse import parse_qs

from streamfim.core.errors import InputError
from streamfim.web.pages import SIGN_IN_FILES, sign_in_page
from streamfim.web.replies import READING, App, Message, Receive, Reply, Scope, Send, header, problem
from streamfim.web.sessions import Sessions

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::\d{1,5})?")
_MAX_FORM_BYTES = 8_192
_CHALLENGE = {"www-authenticate": 'Bearer realm="streamfim"'}
_ON_EVERY_REPLY = [(b"x-content-type-options", b"nosniff"), (b"cross-origin-resource-policy", b"same-origin")]


class AuthMiddleware:
    """An ASGI application in front of `site`. `address` is the IP address listened on, and `host` its name."""

    def __init__(self, site: App, address: str, host: str, token: str | None) -> None:
        self._site = site
        self._host = host.lower()
        self._checks_host = ipaddress.ip_address(address).is_loopback
        if token is not None and not token.strip():
            raise InputError("--token is blank; give a long random text")
        if token is None and not self._checks_host:
            raise InputError(
                f"--listen {host} can be reached from other machines, so the API and the dashboard need --token "
                "(or STREAMFIM_TOKEN). Metrics and health alone need none: leave serve out of --role"
            )
        self._sessions = None if token is None else Sessions(token)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_marked(message: Message) -> None:
            if "headers" in message:
                message["headers"] = [*message["headers"], *_ON_EVERY_REPLY]
            await send(message)

        reply = await self._own_reply(scope, receive)
        await (reply.send(send_marked) if reply else self._site(scope, receive, send_marked))

    async def _own_reply(self, scope: Scope, receive: Receive) -> Reply | None:
        """None lets the request through."""
        # A page elsewhere can point its own name at 127.0.0.1, but its requests still carry that name.
        if self._checks_host and not _names_loopback(header(scope, b"host"), self._host):
            return problem(403, "this server answers only to localhost, 127.0.0.1 or [::1] in the Host header")
        if (sessions := self._sessions) is None:
            return None
        method = scope["method"]
        path = scope["path"]
        if (method, path) == ("POST", "/"):
            return await _signed_in(sessions, scope, receive)
        if (method, path) == ("POST", "/sign-out"):
            return _to_dashboard(sessions.closing())
        if sessions.admits(scope) or path in SIGN_IN_FILES:
            return None
        if path == "/" and method in READING:
            return await _asking(refused=False)
        return problem(401, "send the worker's token as `Authorization: Bearer TOKEN`", headers=_CHALLENGE)


@lru_cache(64)
def _names_loopback(host_header: bytes, own_name: str) -> bool:
    if not (match := _HOST.fullmatch(host_header.decode("latin-1").lower())):
        return False
    name = match[1] or match[2]
    with suppress(ValueError):
        return ipaddress.ip_address(name).is_loopback
    return name in ("localhost", own_name)


async def _signed_in(sessions: Sessions, scope: Scope, receive: Receive) -> Reply:
    form = b""
    has_more = True
    while has_more:
        message = await receive()
        form = form + message.get("body", b"")
        has_more = message.get("more_body", False)
        if len(form) > _MAX_FORM_BYTES:
            return problem(413, "the form is too large to hold a token")
    offered = parse_qs(form.decode("latin-1"), encoding="latin-1").get("token", [""])[0]
    if not sessions.is_token(offered.encode("latin-1")):
        return await _asking(refused=True)
    return _to_dashboard(sessions.opening(is_https=header(scope, b"x-forwarded-proto") == b"https"))


async def _asking(refused: bool) -> Reply:
    page = await asyncio.to_thread(sign_in_page, refused)
    return page._replace(status=401, headers={**page.headers, **_CHALLENGE})


def _to_dashboard(cookie: str) -> Reply:
    """The address is relative, so that a proxy may serve the dashboard under a prefix."""
    return Reply(b"", 303, "text/plain", {"location": "./", "set-cookie": cookie, "cache-control": "no-store"})
