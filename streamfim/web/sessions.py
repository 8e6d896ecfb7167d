"""The token, and the signed cookie that a browser holds in its place."""

import hashlib
import hmac
import time

from streamfim.web.replies import Scope, header

SESSION_S = 12 * 3600


class Sessions:
    """Keeps no state, so a cookie from one replica opens any other, and a new token ends every session."""

    def __init__(self, token: str) -> None:
        self._key = hashlib.sha256(token.strip().encode(errors="surrogateescape")).digest()
        # Browsers share cookies between ports, so two services on one host need different names.
        self._name = f"streamfim_{self._signature(b'name')[:8]}"

    def is_token(self, offered: bytes) -> bool:
        """Digests are compared, so that the time taken tells not even the length."""
        return hmac.compare_digest(hashlib.sha256(offered.strip()).digest(), self._key)

    def admits(self, scope: Scope) -> bool:
        scheme, _, offered = header(scope, b"authorization").partition(b" ")
        if scheme.lower() == b"bearer":
            return self.is_token(offered)
        cookies = (cookie.strip().partition(b"=") for cookie in header(scope, b"cookie").split(b";"))
        return any(name == self._name.encode() and self._is_current(value) for name, _, value in cookies)

    def opening(self, is_https: bool, now: float | None = None) -> str:
        """The value of a Set-Cookie header."""
        ends = b"%d" % ((time.time() if now is None else now) + SESSION_S)
        return self._cookie(f"{ends.decode()}.{self._signature(ends)}", SESSION_S) + "; Secure" * is_https

    def closing(self) -> str:
        return self._cookie("", 0)

    def _cookie(self, value: str, seconds: int) -> str:
        return f"{self._name}={value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Lax"

    def _is_current(self, cookie: bytes) -> bool:
        ends, _, signature = cookie.partition(b".")
        return hmac.compare_digest(signature, self._signature(ends).encode()) and int(ends) > time.time()

    def _signature(self, text: bytes) -> str:
        return hmac.new(self._key, text, hashlib.sha256).hexdigest()
