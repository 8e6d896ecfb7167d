"""Serving the dashboard's files, and plotly.js from its installed package.

Files are read once and then cached, so each function here blocks on its first call.
"""

import base64
import gzip
import hashlib
import importlib.util
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

import xxhash

from streamfim.web.replies import Reply, Scope, etag_headers, header, not_modified, problem

SIGN_IN_FILES = frozenset({"/static/theme.css", "/static/sign-in.css", "/static/icon.svg"})  # open without a token
_FOLDER = Path(__file__).parent
_PLOTLY_ADDRESS = "/static/plotly.min.js"
_MEDIA_TYPES = {".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml"}
# `style-src` is last, so that the dashboard can add to it.
_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'; style-src 'self'"
)


class _Content(NamedTuple):
    body: bytes
    version: str  # the same whether the body is compressed or not


def dashboard_page(can_sign_out: bool) -> Reply:
    """Reply with the dashboard's HTML, with or without its button to sign out."""
    return _page("dashboard.html", can_sign_out, f"{_SECURITY_POLICY} {_plotly_style_hashes()}")


def sign_in_page(was_refused: bool) -> Reply:
    """Reply with the form that asks for the token, with or without the message that the last one was wrong."""
    return _page("sign-in.html", was_refused, _SECURITY_POLICY)


def static_file(scope: Scope) -> Reply:
    """Reply with a file under /static, compressed if the browser accepts that, or with 304 or 404."""
    address = scope["path"]
    if address not in _static_files():
        return problem(404, "there is no such file")
    is_compressed = b"gzip" in header(scope, b"accept-encoding")
    body, version = _content(address, is_compressed)
    headers = etag_headers(version) | {"vary": "accept-encoding"}
    if is_compressed:
        headers["content-encoding"] = "gzip"
    return not_modified(scope, version) or Reply(body, 200, _MEDIA_TYPES[Path(address).suffix], headers)


@cache
def _page(name: str, shows_optional_element: bool, security_policy: str) -> Reply:
    """Each page has one element, marked `data-optional hidden`, that only some visitors see."""
    body = (_FOLDER / "templates" / name).read_bytes()
    if shows_optional_element:
        body = body.replace(b" data-optional hidden", b"")
    headers = {
        "content-security-policy": security_policy,
        "referrer-policy": "no-referrer",
        "cache-control": "no-store",
    }
    return Reply(body, 200, "text/html; charset=utf-8", headers)


@cache
def _static_files() -> dict[str, Path]:
    """By address. An address is only ever looked up here, and never joined to a folder."""
    files = {f"/static/{file.name}": file for file in (_FOLDER / "static").iterdir() if file.suffix in _MEDIA_TYPES}
    if bundle := _plotly_bundle():
        files[_PLOTLY_ADDRESS] = bundle
    return files


def _plotly_bundle() -> Path | None:
    package = importlib.util.find_spec("plotly")  # importing it would take a second
    if package is None or not package.origin:
        return None
    bundle = Path(package.origin).parent / "package_data" / "plotly.min.js"
    return bundle if bundle.is_file() else None


@cache
def _content(address: str, is_compressed: bool) -> _Content:
    body = _static_files()[address].read_bytes()
    version = xxhash.xxh3_64_hexdigest(body)
    return _Content(gzip.compress(body, 3) if is_compressed else body, version)


@cache
def _plotly_style_hashes() -> str:
    """Allow the two style elements that plotly.js adds: an empty one that it fills by script, and its map library's."""
    style_sheets = [b""]
    if bundle := _static_files().get(_PLOTLY_ADDRESS):
        style_sheets += re.findall(rb"\.textContent=`(\.maplibregl-map[^`]*)`", bundle.read_bytes())
    digests = [base64.b64encode(hashlib.sha256(sheet).digest()).decode() for sheet in style_sheets]
    return " ".join(f"'sha256-{digest}'" for digest in digests)
