"""The routes under /api/v1. They are plain functions, so FastAPI runs each on a thread and none holds up the loop."""

from importlib.metadata import version
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from streamfim.core.errors import StreamfimError
from streamfim.query.client import Client
from streamfim.results.explanation import contingency, in_words
from streamfim.results.listing import Listing, Record
from streamfim.web import parameters, schemas
from streamfim.web.paging import FILE_TYPES, paged, response_of, snapshot_reply
from streamfim.web.replies import explained, not_modified, problem, tagged

_ANY_ROUTE: dict[int | str, dict[str, Any]] = {
    304: {"description": "The ETag in If-None-Match is still current."},
    "4XX": {"model": schemas.Problem, "description": "Bad parameters, no access, or nothing published."},
    "5XX": {"model": schemas.Problem, "description": "The store is unavailable or damaged."},
}
_OR_A_FILE: dict[int | str, dict[str, Any]] = {
    200: {"content": {media_type: {"schema": {"type": "string"}} for media_type in FILE_TYPES.values()}}
}
router = APIRouter(prefix="/api/v1", responses=_ANY_ROUTE, generate_unique_id_function=lambda route: route.name)


@router.get("/rules", response_model=schemas.RulePage, responses=_OR_A_FILE)
def rules(request: Request, asked: Annotated[parameters.Rules, Query()]) -> Response:
    """The current rules, the best first."""
    return _unchanged(request, asked) or paged(request, asked, _client(request).rules(**_choice(asked)))


@router.get("/itemsets", response_model=schemas.ItemsetPage, responses=_OR_A_FILE)
def itemsets(request: Request, asked: Annotated[parameters.Itemsets, Query()]) -> Response:
    """The current itemsets, the most frequent first."""
    return _unchanged(request, asked) or paged(request, asked, _client(request).itemsets(**_choice(asked)))


@router.get("/changes", response_model=schemas.ChangePage, responses=_OR_A_FILE)
def changes(request: Request, asked: Annotated[parameters.Changes, Query()]) -> Response:
    """The rules that differ between the shortest window and the part of the longest before it, the surest first."""
    if unchanged := _unchanged(request, asked):
        return unchanged
    listing = _client(request).changes(**_choice(asked))
    return paged(request, asked, listing, compared=listing.meta["compared"])


@router.get("/recommend", response_model=schemas.Recommendations)
def recommend(request: Request, asked: Annotated[parameters.Cart, Query()]) -> Response:
    """What goes with a cart, the best first. Best sellers fill what is left."""
    # `Site` answers this address sooner. This plain twin describes it, and is what tests hold that one against.
    found = _client(request).recommend(asked.item, asked.limit, asked.exclude, asked.window, asked.segment)
    return _json(request, {"recommendations": found})


@router.get("/status", response_model=schemas.Status)
def status(request: Request, asked: Annotated[parameters.Parameters, Query()]) -> Response:
    """How the stream is doing: its snapshot, lag, partitions, workers and warnings."""
    return _json(request, _client(request).status())


@router.get("/rule", response_model=schemas.RuleInFull)
def rule(request: Request, asked: Annotated[parameters.OneRule, Query()]) -> Response:
    """One rule in full. Any rule whose items are frequent together can be asked for, published or not."""
    client = _client(request)
    which = asked.model_dump()
    published = client.measured_rule(**which)
    found = published or _with_basic_measures(client.rule(**which))
    body = {"rule": found, "published": bool(published), "table": contingency(found), "in_words": in_words(found)}
    return _json(request, body)


@router.get("/overview", response_model=schemas.Overview)
def overview(request: Request, asked: Annotated[parameters.Overview, Query()]) -> Response:
    """Few enough rules to plot. Where many have nearly the same support and confidence, the first stands for them."""
    if unchanged := _unchanged(request, asked):
        return unchanged
    listing = _client(request).overview(**_choice(asked))
    return snapshot_reply(listing, {"rules": list(listing.json_records())})


@router.get("/items", response_model=schemas.ItemList)
def items(request: Request, asked: Annotated[parameters.Items, Query()]) -> Response:
    """The window's items by a part of their name, with the baskets that hold each."""
    return _whole(request, "items", _client(request).items(**asked.model_dump()))


@router.get("/segments", response_model=schemas.SegmentList)
def segments(request: Request, asked: Annotated[parameters.InWindow, Query()]) -> Response:
    """The segments that have rules of their own, the largest first."""
    return _whole(request, "segments", _client(request).segments(asked.window))


@router.get("/snapshot", response_model=schemas.Meta)
def snapshot(request: Request, asked: Annotated[parameters.InView, Query()]) -> Response:
    """The id, bounds, threshold, settings and measures of the current snapshot. Cheap enough to poll."""
    return _json(request, dict(_client(request).meta(asked.window, asked.segment)))


@router.get("/rejected", response_model=schemas.RejectionList)
def rejected(request: Request, asked: Annotated[parameters.Parameters, Query()]) -> Response:
    """The last 100 rejected events of each partition, the newest first."""
    return _whole(request, "rejected", _client(request).rejected())


def create_api(client: Client) -> FastAPI:
    api = FastAPI(
        title="streamfim",
        version=version("streamfim"),
        summary="Association rules over a live stream of baskets. Read-only.",
        docs_url=None,  # both pages load their scripts from the internet
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers=dict.fromkeys([StreamfimError, RequestValidationError, HTTPException, Exception], _failed),
    )
    api.state.client = client
    api.include_router(router)
    description = api.openapi()
    description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    description["security"] = [{}, {"token": []}]  # needed only where the worker has one
    api.openapi = lambda: description  # type: ignore[method-assign]
    return api


async def _failed(request: Request, error: Exception) -> Response:
    if isinstance(error, StreamfimError):
        return response_of(explained(error))
    if isinstance(error, RequestValidationError):
        return response_of(problem(400, "; ".join(map(_fault, error.errors()))))
    if isinstance(error, HTTPException):  # only GET comes this far, so it is the path that is unknown
        return response_of(problem(404, "there is no such route; /openapi.json lists them"))
    raise error  # for `Site`, which logs it


def _fault(error: Record) -> str:
    name = error["loc"][1]
    return f"there is no parameter named {name!r}" if error["type"] == "extra_forbidden" else f"{name}: {error['msg']}"


def _client(request: Request) -> Client:
    client: Client = request.app.state.client
    return client


def _choice(asked: parameters.Choice) -> Record:
    return asked.model_dump(exclude=set(parameters.Paging.model_fields))


def _unchanged(request: Request, asked: parameters.Choice) -> Response | None:
    """304 without decoding a row, if the caller has the current snapshot's answer."""
    if "if-none-match" not in request.headers:
        return None
    meta = _client(request).meta(**asked.model_dump(include=set(parameters.InView.model_fields)))
    reply = not_modified(request.scope, meta["id"])
    return response_of(reply) if reply else None


def _json(request: Request, body: Record) -> Response:
    return response_of(tagged(request.scope, msgspec.json.encode(body)))


def _whole(request: Request, kind: str, listing: Listing) -> Response:
    return _json(request, {"total": listing.total, "notes": listing.notes, kind: list(listing.json_records())})


def _with_basic_measures(rule: Record) -> Record:
    """The others are plugins, which a reader does not have."""
    both = rule["count"]
    antecedent = rule["antecedent_count"]
    baskets = rule["baskets"]
    lift = both * baskets / (antecedent * rule["consequent_count"])
    return rule | {"support": both / baskets, "confidence": both / antecedent, "lift": lift}
