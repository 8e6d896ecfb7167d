"""Sending a listing as one page of JSON, or as a whole file."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from urllib.parse import quote

import msgspec
from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from streamfim.core.errors import InputError
from streamfim.formats.meta import summary_of
from streamfim.results.exports import csv_parts, jsonl_parts
from streamfim.results.listing import Listing
from streamfim.web.parameters import DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE, PagingQuery
from streamfim.web.replies import Reply, etag_headers, problem
from streamfim.web.schemas import Overview, Page

FILE_TYPES = {"csv": "text/csv", "jsonl": "application/jsonl"}
_ROWS_AT_ONCE = 500  # encoding holds the GIL, and other requests wait meanwhile
_LONGEST_FILE_NAME = 150
_BYTE_ORDER_MARK = "\ufeff"


def response_of(reply: Reply) -> Response:
    """Turn a reply into FastAPI's kind of response."""
    media_type = None if reply.status == 304 else reply.media_type
    return Response(reply.body, reply.status, reply.headers, media_type)


def snapshot_response(body: Page | Overview) -> Response:
    """Encode a body of a snapshot's rows, with the snapshot's id as its ETag."""
    return response_of(Reply(msgspec.json.encode(body), headers=etag_headers(body.snapshot["id"])))


def replaced_response() -> Response:
    """Say that the snapshot which a request names is no longer the current one."""
    return response_of(problem(409, "a newer snapshot has been published; start again from the first page"))


def page_or_file(request: Request, paging: PagingQuery, listing: Listing, page_type: Callable[..., Page]) -> Response:
    """Send the rows that the paging parameters ask for, or 409 if they name a snapshot that has been replaced.

    Raises InputError if a page of JSON would be too large.
    """
    if paging.snapshot not in (None, listing.meta["id"]):
        return replaced_response()
    remaining = listing[paging.offset :]
    if paging.output == "json":
        return _page(request, paging, remaining, page_type)
    return _file(paging, remaining[: paging.limit])


def _page(request: Request, paging: PagingQuery, remaining: Listing, page_type: Callable[..., Page]) -> Response:
    limit = DEFAULT_PAGE_SIZE if paging.limit is None else paging.limit
    if limit > MAX_PAGE_SIZE:
        raise InputError(f"limit: a page holds at most {MAX_PAGE_SIZE:,} rows; output=jsonl or csv gives them all")
    next_query = None
    if 0 < limit < len(remaining):
        next_url = request.url.include_query_params(offset=paging.offset + limit, snapshot=remaining.meta["id"])
        next_query = f"?{next_url.query}"
    page = page_type(
        snapshot=summary_of(remaining.meta),
        total=remaining.total,
        offset=paging.offset,
        next=next_query,
        notes=remaining.notes,
        rows=list(remaining[:limit].json_rows()),
    )
    return snapshot_response(page)


def _file(paging: PagingQuery, listing: Listing) -> Response:
    meta = listing.meta
    name = "-".join(filter(None, [meta["stream"], f"{listing.noun}s", meta["window"], meta["segment"]]))
    name = re.sub(r"[^\w.-]+", "_", name)[:_LONGEST_FILE_NAME] + f".{paging.output}"
    disposition = f'attachment; filename="{name}"' if name.isascii() else f"attachment; filename*=UTF-8''{quote(name)}"
    headers = etag_headers(meta["id"]) | {"content-disposition": disposition}
    parts = _jsonl_file(listing) if paging.output == "jsonl" else _csv_file(listing, paging.bom)
    return StreamingResponse(parts, 200, headers, FILE_TYPES[paging.output])


def _jsonl_file(listing: Listing) -> Iterator[str]:
    for rows in _small_slices(listing):
        yield from jsonl_parts(rows)


def _csv_file(listing: Listing, with_byte_order_mark: bool) -> Iterator[str]:
    header = next(csv_parts(listing))
    yield _BYTE_ORDER_MARK + header if with_byte_order_mark else header
    for rows in _small_slices(listing):
        yield from islice(csv_parts(rows), 1, None)  # past the header


def _small_slices(listing: Listing) -> Iterator[Listing]:
    for start in range(0, len(listing), _ROWS_AT_ONCE):
        yield listing[start : start + _ROWS_AT_ONCE]
