"""Fetching schemas, with all that they refer to, from a registry that has Confluent's API."""

import ssl
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import quote

import httpx
import msgspec

from streamfim.config.options import refuse_unknown
from streamfim.core.errors import InputError
from streamfim.core.outages import DecoderUnavailableError
from streamfim.plugins import Schema

_OPTIONS = ("username", "password", "ssl_cafile", "ssl_certfile", "ssl_keyfile", "ssl_password")
_TIMEOUT_S = 10.0
_NOT_FOUND_CODES = (40401, 40402, 40403)  # a subject, a version, a schema
_MOST_REFERENCES = 1_000


class RegisteredSchema(NamedTuple):
    """A schema, and the name of the decoder for it."""

    decoder: str
    schema: Schema


class _Reference(msgspec.Struct):
    name: str
    subject: str
    version: int


class _Reply(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str | None = None
    references: list[_Reference] | None = None


class _ErrorReply(msgspec.Struct):
    error_code: int


class SchemaRegistry:
    """A registry's address and login. Building it raises InputError for a wrong option, and connects to nothing."""

    def __init__(self, address: str, options: Mapping[str, str]) -> None:
        refuse_unknown(options, _OPTIONS, "--schema-registry-option")
        try:
            url = httpx.URL(address)
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise InputError("--schema-registry: write an address such as https://HOST:8081")
        username = options.get("username", url.username)
        self._login = (username, options.get("password", url.password)) if username else None
        self._base = str(url.copy_with(userinfo=b"", query=None, fragment=None)).rstrip("/")
        self._uses_proxies = url.scheme == "https"  # a proxy could read the login in plain HTTP
        self._trust = _tls_context(options)
        self._name = f"the schema registry at {url.netloc.decode()}"

    def fetch(self, path: str) -> RegisteredSchema | None:
        """Return the schema at a path, or None if the registry knows no such schema. It blocks.

        Raises InputError if the registry refuses the login or is none, and DecoderUnavailableError for an outage.
        """
        with httpx.Client(
            auth=self._login, verify=self._trust, timeout=_TIMEOUT_S, trust_env=self._uses_proxies
        ) as http:
            reply = self._get(http, path)
            if reply is None:
                return None
            references: dict[str, Schema | None] = {}
            self._add_references(http, reply, references)
        name = path.rpartition("/")[2]
        schema = Schema(name, reply.schema.encode(), tuple(filter(None, references.values())))
        return RegisteredSchema((reply.schema_type or "avro").lower(), schema)

    def _add_references(self, http: httpx.Client, reply: _Reply, found: dict[str, Schema | None]) -> None:
        """Add what a schema refers to, each after what it needs itself. The decoder reports one that is missing."""
        for reference in reply.references or ():
            if reference.name in found or len(found) >= _MOST_REFERENCES:
                continue
            found[reference.name] = None  # so that a circle ends
            version = "latest" if reference.version < 0 else reference.version
            referred = self._get(http, f"subjects/{quote(reference.subject, safe='')}/versions/{version}?deleted=true")
            if referred:
                self._add_references(http, referred, found)
                del found[reference.name]
                found[reference.name] = Schema(reference.name, referred.schema.encode())

    def _get(self, http: httpx.Client, path: str) -> _Reply | None:
        try:
            response = http.get(f"{self._base}/{path}")
        except httpx.HTTPError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                advice = "name its authority with --schema-registry-option ssl_cafile=FILE"
                raise InputError(f"the certificate of {self._name} is not trusted; {advice}") from None
            raise DecoderUnavailableError(f"{self._name} is unavailable: {type(error).__name__}") from None

        status = f"HTTP status {response.status_code}"
        if response.status_code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            advice = "Check the --schema-registry-option values username and password"
            raise InputError(f"{self._name} denies access: {status}. {advice}")
        with suppress(msgspec.MsgspecError, UnicodeError):
            if response.is_success:
                return msgspec.json.decode(response.content, type=_Reply)
            if msgspec.json.decode(response.content, type=_ErrorReply).error_code in _NOT_FOUND_CODES:
                return None
        # A proxy in front of a registry that restarts answers with all kinds of pages, and so does a wrong address.
        advice = (
            "" if response.is_server_error else ", and no schema. If that lasts, check the path in --schema-registry"
        )
        raise DecoderUnavailableError(f"{self._name} is unavailable: {status}{advice}")


def _tls_context(options: Mapping[str, str]) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=options.get("ssl_cafile"))
    except OSError:
        raise InputError(f"--schema-registry-option ssl_cafile: {options['ssl_cafile']} holds no certificate") from None
    if "ssl_certfile" in options:
        try:
            context.load_cert_chain(
                options["ssl_certfile"], options.get("ssl_keyfile"), options.get("ssl_password", "")
            )
        except OSError:
            problem = "ssl_certfile, ssl_keyfile and ssl_password do not give a certificate with its key"
            raise InputError(f"--schema-registry-option: {problem}") from None
    return context
