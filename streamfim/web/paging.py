"""A listing as one page of JSON, or as a whole file."""

from collections.abc import Iterator
from itertools import chain, islice

import msgspec
from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from streamfim.core.errors import InputError
from streamfim.results.exports import csv_parts, jsonl_parts
from streamfim.results.listing import Listing, Record
from streamfim.web.parameters import MAX_PAGE_SIZE, PAGE_SIZE, Paging
from streamfim.web.replies import Reply, problem, tag_headers
from streamfim.web.schemas import Snapshot

FILE_TYPES = {"csv": "text/csv", "jsonl": "application/jsonl"}
_ROWS_AT_ONCE = 500  # encoding holds the GIL, and other requests wait meanwhile


def response_of(reply: Reply) -> Response:
    return Response(reply.body, reply.status, reply.headers, None if reply.status == 304 else reply.media_type)


def snapshot_reply(listing: Listing, body: Record) -> Response:
    """`body` with the facts and the ETag of the listing's snapshot."""
    facts = {name: listing.meta[name] for name in Snapshot.model_fields}
    encoded = msgspec.json.encode({"snapshot": facts, "total": listing.total, **body})
    return response_of(Reply(encoded, headers=tag_headers(facts["id"])))


def paged(request: Request, paging: Paging, listing: Listing, **more: Record) -> Response:
    meta = listing.meta
    kind = f"{listing.noun}s"
    if paging.snapshot not in (None, meta["id"]):
        return response_of(problem(409, "a newer snapshot has been published; start again from the first page"))
    rest = listing[paging.offset :]
    if paging.output != "json":
        name = f"{meta['stream']}-{kind}-{meta['window']}.{paging.output}"
        headers = tag_headers(meta["id"]) | {"content-disposition": f'attachment; filename="{name}"'}
        return StreamingResponse(_file_parts(rest[: paging.limit], paging), 200, headers, FILE_TYPES[paging.output])
    limit = PAGE_SIZE if paging.limit is None else paging.limit
    if limit > MAX_PAGE_SIZE:
        raise InputError(f"limit: a page holds at most {MAX_PAGE_SIZE:,} rows; output=jsonl or csv gives them all")
    following = None
    if 0 < limit < len(rest):
        following = "?" + request.url.include_query_params(offset=paging.offset + limit, snapshot=meta["id"]).query
    page = {"offset": paging.offset, "next": following, "notes": listing.notes}
    return snapshot_reply(listing, {**page, **more, kind: list(rest[:limit].json_records())})


def _file_parts(listing: Listing, paging: Paging) -> Iterator[str]:
    parts = (listing[start : start + _ROWS_AT_ONCE] for start in range(0, len(listing), _ROWS_AT_ONCE))
    if paging.output == "jsonl":
        yield from chain.from_iterable(map(jsonl_parts, parts))
        return
    yield "\ufeff" * paging.bom + next(csv_parts(listing))
    for part in parts:
        yield from islice(csv_parts(part), 1, None)  # past the header
