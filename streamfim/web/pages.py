"""The dashboard's files, and plotly.js from the installed package. Each function blocks on its first call."""

import base64
import gzip
import hashlib
import importlib.util
import re
from functools import cache
from pathlib import Path

import xxhash

from streamfim.web.replies import Reply, Scope, header, not_modified, problem, tag_headers

SIGN_IN_FILES = frozenset({"/static/theme.css", "/static/sign-in.css", "/static/icon.svg"})
_FOLDER = Path(__file__).parent
_PLOTLY = "/static/plotly.min.js"
_MEDIA_TYPES = {".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'; style-src 'self'"
)


def dashboard_page(can_sign_out: bool) -> Reply:
    return _page("dashboard.html", can_sign_out, f"{_POLICY} {_plotly_style_hashes()}")


def sign_in_page(refused: bool) -> Reply:
    return _page("sign-in.html", refused, _POLICY)


def static_file(scope: Scope) -> Reply:
    if scope["path"] not in _files():
        return problem(404, "there is no such file")
    compressed = b"gzip" in header(scope, b"accept-encoding")
    body, version = _content(scope["path"], compressed)
    headers = tag_headers(version) | {"vary": "accept-encoding"} | ({"content-encoding": "gzip"} if compressed else {})
    return not_modified(scope, version) or Reply(body, 200, _MEDIA_TYPES[Path(scope["path"]).suffix], headers)


@cache
def _page(name: str, with_optional: bool, policy: str) -> Reply:
    """A page has one element, marked `data-optional hidden`, that only some visitors see."""
    text = (_FOLDER / "templates" / name).read_bytes()
    headers = {"content-security-policy": policy, "referrer-policy": "no-referrer", "cache-control": "no-store"}
    shown = text.replace(b" data-optional hidden", b"") if with_optional else text
    return Reply(shown, 200, "text/html; charset=utf-8", headers)


@cache
def _files() -> dict[str, Path]:
    """By address. An address is only ever looked up here, never joined to a folder."""
    files = {f"/static/{file.name}": file for file in (_FOLDER / "static").iterdir() if file.suffix in _MEDIA_TYPES}
    plotly = importlib.util.find_spec("plotly")  # found, not imported: that would take a second
    bundle = Path(plotly.origin).parent / "package_data" / "plotly.min.js" if plotly and plotly.origin else None
    return files | ({_PLOTLY: bundle} if bundle and bundle.is_file() else {})


@cache
def _content(address: str, compressed: bool) -> tuple[bytes, str]:
    body = _files()[address].read_bytes()
    return gzip.compress(body, 3) if compressed else body, xxhash.xxh3_64_hexdigest(body)


@cache
def _plotly_style_hashes() -> str:
    """plotly.js adds two style elements: an empty one that it fills by script, and its map library's."""
    bundle = _files()[_PLOTLY].read_bytes() if _PLOTLY in _files() else b""
    sheets = [b"", *re.findall(rb"\.textContent=`(\.maplibregl-map[^`]*)`", bundle)]
    return " ".join(f"'sha256-{base64.b64encode(hashlib.sha256(sheet).digest()).decode()}'" for sheet in sheets)
