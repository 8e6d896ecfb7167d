"""Checking the token, and the signed cookie that a browser holds in its place.

The cookie's value is the time at which it expires, a dash, a random id, a dot, and a signature of the time and the id
made with the token.
"""

import hashlib
import hmac
import secrets
import time

from streamfim.web.replies import Scope, header

SESSION_S = 12 * 3600
_COOKIE_PREFIX = "streamfim_"
_MAX_COOKIES = 8  # of a request, since each could be made from another guess at the token
_MAX_KNOWN_SESSIONS = 10_000
_UNGUESSABLE_LENGTH = 32


def bearer_token(scope: Scope) -> bytes | None:
    """Return the token in a request's Authorization header, or None if it has none."""
    scheme, _, offered = header(scope, b"authorization").partition(b" ")
    return offered if scheme.lower() == b"bearer" else None


def session_cookies(scope: Scope) -> list[bytes]:
    """Return as NAME=VALUE the cookies of a request that claim to be a session, under any token."""
    cookies = (cookie.strip() for cookie in header(scope, b"cookie").split(b";"))
    return [cookie for cookie in cookies if cookie.startswith(_COOKIE_PREFIX.encode())][:_MAX_COOKIES]


class Sessions:
    """Makes and checks the cookies of one token.

    Only its signature makes a cookie good, so one from any worker is good at any other, and a new token ends every
    session.
    """

    def __init__(self, token: str) -> None:
        self._key = hashlib.sha256(token.strip().encode(errors="surrogateescape")).digest()
        # Browsers share cookies between ports, so two services on one host need different names.
        self._cookie_name = _COOKIE_PREFIX + self._signature(b"name")[:8]
        self._known: dict[bytes, None] = {}  # the cookies that were made or accepted here, the earliest first
        self.is_guessable = len(token.strip()) < _UNGUESSABLE_LENGTH

    def is_token(self, offered: bytes) -> bool:
        """Check a token. Digests are compared, so that the time taken does not tell even its length."""
        return hmac.compare_digest(hashlib.sha256(offered.strip()).digest(), self._key)

    def is_session(self, cookie: bytes) -> bool:
        """Check a cookie, given as NAME=VALUE."""
        name, _, value = cookie.partition(b"=")
        signed, _, signature = value.partition(b".")
        is_signed = hmac.compare_digest(signature, self._signature(signed).encode())
        if name != self._cookie_name.encode() or not is_signed or int(signed.partition(b"-")[0]) <= time.time():
            return False
        self._remember(cookie)
        return True

    def is_known_session(self, cookie: bytes) -> bool:
        """Check that a cookie is good and was made or accepted here before, which no guess at the token can match."""
        return cookie in self._known and self.is_session(cookie)

    def sign_in_cookie(self, is_https: bool, now: float | None = None) -> str:
        """Make the value of the Set-Cookie header that starts a session."""
        start = time.time() if now is None else now
        signed = f"{int(start + SESSION_S)}-{secrets.token_hex(16)}"
        value = f"{signed}.{self._signature(signed.encode())}"
        self._remember(f"{self._cookie_name}={value}".encode())
        cookie = self._cookie(value, SESSION_S)
        return f"{cookie}; Secure" if is_https else cookie

    def sign_out_cookie(self) -> str:
        """Make the value of the Set-Cookie header that deletes a browser's cookie."""
        return self._cookie("", 0)

    def _cookie(self, value: str, seconds: int) -> str:
        return f"{self._cookie_name}={value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Lax"

    def _remember(self, cookie: bytes) -> None:
        self._known[cookie] = None
        if len(self._known) > _MAX_KNOWN_SESSIONS:
            del self._known[next(iter(self._known))]

    def _signature(self, text: bytes) -> str:
        return hmac.new(self._key, text, hashlib.sha256).hexdigest()
