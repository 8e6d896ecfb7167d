"""Keeping secrets out of the messages that a worker stores. A plugin's error may quote whatever it was given."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

_MAX_MESSAGE_LENGTH = 2_000
_SHORTEST_SECRET = 4  # masking a shorter one everywhere would garble the message
_PASSWORD_IN_ADDRESS = re.compile(r"(?<=://)([^/\s:@]*:)([^/\s]+)(?=@)")
_SECRET_OPTION = re.compile(
    r"[^=]*(?:password|secret|token|jaas|api.?key|key.pem)[\w.]*=(.+)", re.IGNORECASE | re.DOTALL
)


class SecretMask:
    """Masks the secrets that it finds in `settings`: addresses, and options of the form NAME=VALUE."""

    def __init__(self, settings: Iterable[str]) -> None:
        secrets: set[str] = set()
        for text in settings:
            secrets.update(password for _, password in _PASSWORD_IN_ADDRESS.findall(text))
            query = text.partition("?")[2] if "://" in text else ""
            options = map(_SECRET_OPTION.fullmatch, query.split("&") if query else [text])
            secrets.update(option[1] for option in options if option)
        secrets |= set(map(unquote, secrets))
        self._secrets = sorted((one for one in secrets if len(one) >= _SHORTEST_SECRET), key=len, reverse=True)

    def __call__(self, message: str) -> str:
        """Return a message that is fit to be stored: without secrets, valid as UTF-8, and not too long."""
        for secret in self._secrets:
            message = message.replace(secret, "***")
        message = _PASSWORD_IN_ADDRESS.sub(r"\1***", message)
        return message[:_MAX_MESSAGE_LENGTH].encode(errors="backslashreplace").decode()
