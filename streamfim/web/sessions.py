"""Checking the token, and the signed cookie that a browser holds in its place.

The cookie's value is the time at which it expires, a dot, and a signature of that time made with the token.
"""

import hashlib
import hmac
import time

from streamfim.web.replies import Scope, header

SESSION_S = 12 * 3600


class Sessions:
    """Makes and checks the cookies of one token.

    It keeps no state, so a cookie from one worker is good at any other, and a new token ends every session.
    """

    def __init__(self, token: str) -> None:
        self._key = hashlib.sha256(token.strip().encode(errors="surrogateescape")).digest()
        # Browsers share cookies between ports, so two services on one host need different names.
        self._cookie_name = f"streamfim_{self._signature(b'name')[:8]}"

    def is_token(self, offered: bytes) -> bool:
        """Check a token. Digests are compared, so that the time taken does not tell even its length."""
        return hmac.compare_digest(hashlib.sha256(offered.strip()).digest(), self._key)

    def admits(self, scope: Scope) -> bool:
        """Check a request: by its bearer token if it has one, and otherwise by its cookies."""
        scheme, _, offered = header(scope, b"authorization").partition(b" ")
        if scheme.lower() == b"bearer":
            return self.is_token(offered)
        for cookie in header(scope, b"cookie").split(b";"):
            name, _, value = cookie.strip().partition(b"=")
            if name == self._cookie_name.encode() and self._is_valid(value):
                return True
        return False

    def sign_in_cookie(self, is_https: bool, now: float | None = None) -> str:
        """Make the value of the Set-Cookie header that starts a session."""
        start = time.time() if now is None else now
        expiry = str(int(start + SESSION_S))
        cookie = self._cookie(f"{expiry}.{self._signature(expiry.encode())}", SESSION_S)
        return f"{cookie}; Secure" if is_https else cookie

    def sign_out_cookie(self) -> str:
        """Make the value of the Set-Cookie header that deletes a browser's cookie."""
        return self._cookie("", 0)

    def _cookie(self, value: str, seconds: int) -> str:
        return f"{self._cookie_name}={value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Lax"

    def _is_valid(self, value: bytes) -> bool:
        expiry, _, signature = value.partition(b".")
        is_signed = hmac.compare_digest(signature, self._signature(expiry).encode())
        return is_signed and int(expiry) > time.time()

    def _signature(self, text: bytes) -> str:
        return hmac.new(self._key, text, hashlib.sha256).hexdigest()
