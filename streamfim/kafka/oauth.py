"""Logging in with OAUTHBEARER: getting tokens from an identity provider, with a client's id and secret (RFC 6749).

The options have librdkafka's names.
"""

import ssl
import threading
import time
from collections.abc import Mapping
from http import HTTPStatus
from ipaddress import ip_address
from math import inf
from typing import NamedTuple
from urllib.parse import quote_plus

import httpx
import msgspec

from streamfim.core.errors import InputError, KafkaUnavailableError

ENDPOINT = "sasl_oauthbearer_token_endpoint_url"
CLIENT_ID = "sasl_oauthbearer_client_id"
CLIENT_SECRET = "sasl_oauthbearer_client_secret"
SCOPE = "sasl_oauthbearer_scope"
EXTENSIONS = "sasl_oauthbearer_extensions"
AUTHORITY = "https_ca_location"

_TIMEOUT_S = 5.0  # a client's one network thread waits for a renewal
_RENEWAL_SHARE = 0.75  # of a token's life; a connection logs in again from 85% of it on
_PASSING_STATUSES = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
# The errors of section 5.2. Nothing else of a reply is quoted, since it may repeat the request.
_REFUSALS = ("invalid_request", "invalid_client", "invalid_grant", "unauthorized_client", "invalid_scope")


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 0  # seconds; a token that does not say is used once


class _Token(NamedTuple):
    text: str
    renew_at: float  # on the monotonic clock
    expires_at: float


class ClientCredentials:
    """Gives a topic's clients their tokens, on any thread. The constructor raises InputError for a wrong option."""

    def __init__(self, options: Mapping[str, str]) -> None:
        if missing := [name for name in (ENDPOINT, CLIENT_ID, CLIENT_SECRET) if not options.get(name)]:
            raise InputError(f"--kafka-option: OAUTHBEARER needs {' and '.join(missing)}")
        self._endpoint = _checked_endpoint(options[ENDPOINT])
        self._login = (quote_plus(options[CLIENT_ID]), quote_plus(options[CLIENT_SECRET]))
        self._form = {"grant_type": "client_credentials"}
        if options.get(SCOPE):
            self._form["scope"] = options[SCOPE]
        self.extensions = _parse_extensions(options.get(EXTENSIONS, ""))  # what the broker is told beside the token
        try:
            self._trust = ssl.create_default_context(cafile=options.get(AUTHORITY))
        except OSError:
            raise InputError(f"--kafka-option {AUTHORITY}: {options[AUTHORITY]} is no file of certificates") from None
        self._token = _Token("", -inf, -inf)
        self._lock = threading.Lock()

    def token(self) -> str:
        """Return a token that has not expired. It blocks while it gets a new one, and until then the old one serves.

        Raises InputError if the provider refuses the client, and KafkaUnavailableError if it is out of reach.
        """
        with self._lock:
            if time.monotonic() >= self._token.renew_at:
                try:
                    self._token = self._new_token()
                except KafkaUnavailableError:
                    if time.monotonic() >= self._token.expires_at:
                        raise
            return self._token.text

    def seconds_left(self) -> float:
        """Return how long the last token stays valid. It is 0 or less if its provider did not say."""
        return self._token.expires_at - time.monotonic()

    def _new_token(self) -> _Token:
        provider = f"the identity provider at {self._endpoint.netloc.decode()}"
        asked_at = time.monotonic()
        try:
            response = httpx.post(
                self._endpoint,
                data=self._form,
                auth=self._login,
                verify=self._trust,
                timeout=_TIMEOUT_S,
                trust_env=self._endpoint.scheme == "https",  # a proxy could read the secret in plain HTTP
            )
        except httpx.HTTPError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                problem = f"the certificate of {provider} is not trusted; name its authority with {AUTHORITY}"
                raise InputError(problem) from None
            raise KafkaUnavailableError(f"{provider} is unavailable: {type(error).__name__}") from None

        status = f"HTTP status {response.status_code}"
        if response.is_server_error or response.status_code in _PASSING_STATUSES:
            raise KafkaUnavailableError(f"{provider} is unavailable: {status}")
        if not response.is_success:
            cause = next((refusal for refusal in _REFUSALS if refusal in response.text), status)
            advice = f"Check the --kafka-option values {ENDPOINT}, {CLIENT_ID}, {CLIENT_SECRET} and {SCOPE}"
            raise InputError(f"{provider} denies access: {cause}. {advice}")
        try:
            grant = msgspec.json.decode(response.content, type=_Grant, strict=False)  # some send the seconds as text
        except msgspec.MsgspecError:
            raise InputError(f"{provider} has sent no token. Check --kafka-option {ENDPOINT}") from None
        return _Token(grant.access_token, asked_at + _RENEWAL_SHARE * grant.expires_in, asked_at + grant.expires_in)


def _checked_endpoint(text: str) -> httpx.URL:
    """The client's secret goes there, so it must be reached over TLS, or be on this machine."""
    try:
        url = httpx.URL(text)
        if url.host and (url.scheme == "https" or (url.scheme == "http" and _is_loopback(url.host))):
            return url
    except (httpx.InvalidURL, ValueError):
        pass
    raise InputError(f"--kafka-option {ENDPOINT} must be an https:// address, or an http:// one on loopback")


def _is_loopback(host: str) -> bool:
    return host == "localhost" or ip_address(host).is_loopback


def _parse_extensions(text: str) -> dict[str, str]:
    pairs = [part.strip().partition("=") for part in text.split(",") if part.strip()]
    if not all(name.isascii() and name.isalpha() and value and value.isprintable() for name, _, value in pairs):
        raise InputError(f"--kafka-option {EXTENSIONS}: write NAME=VALUE,NAME=VALUE, with only letters in a name")
    return {name: value for name, _, value in pairs}
