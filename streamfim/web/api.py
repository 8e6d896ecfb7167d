"""The routes under /api/v1.

They are plain functions, so FastAPI runs each on a thread and none holds up the event loop. A route's docstring is
its description in /openapi.json.
"""

from collections.abc import Mapping
from functools import partial
from importlib.metadata import version
from typing import Annotated, Any, cast

import msgspec
from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from streamfim.core.errors import StreamfimError
from streamfim.formats.meta import summary_of
from streamfim.query.client import Client
from streamfim.results.explanation import contingency, in_words
from streamfim.results.listing import Record
from streamfim.results.row_types import Rule
from streamfim.web import parameters, schemas
from streamfim.web.openapi import describe
from streamfim.web.paging import FILE_TYPES, page_or_file, replaced_response, response_of, snapshot_response
from streamfim.web.replies import error_reply, not_modified, problem, tagged_by_content

_ANY_ROUTE: dict[int | str, dict[str, Any]] = {
    304: {"description": "The ETag in If-None-Match is still current."},
    "4XX": {"description": "Bad parameters, no access, or nothing published."},
    "5XX": {"description": "The store is unavailable or damaged."},
}
_OR_A_FILE: dict[int | str, dict[str, Any]] = {
    200: {"content": {media_type: {"schema": {"type": "string"}} for media_type in FILE_TYPES.values()}}
}
router = APIRouter(prefix="/api/v1", responses=_ANY_ROUTE, generate_unique_id_function=lambda route: route.name)


@router.get("/rules", responses=_OR_A_FILE)
def rules(request: Request, query: Annotated[parameters.RulesQuery, Query()]) -> Response:
    """The current rules, the best first."""
    if unchanged := _unchanged(request, query.window, query.segment):
        return unchanged
    listing = _client(request).rules(**query.client_keywords())
    return page_or_file(request, query, listing, schemas.RulePage)


@router.get("/itemsets", responses=_OR_A_FILE)
def itemsets(request: Request, query: Annotated[parameters.ItemsetsQuery, Query()]) -> Response:
    """The current itemsets, the most frequent first."""
    if unchanged := _unchanged(request, query.window, query.segment):
        return unchanged
    listing = _client(request).itemsets(**query.client_keywords())
    return page_or_file(request, query, listing, schemas.ItemsetPage)


@router.get("/changes", responses=_OR_A_FILE)
def changes(request: Request, query: Annotated[parameters.ChangesQuery, Query()]) -> Response:
    """The rules that differ between the shortest window and the period before it, or between two segments."""
    if not query.against and (unchanged := _unchanged(request)):
        return unchanged
    listing = _client(request).changes(**query.client_keywords())
    return page_or_file(request, query, listing, partial(schemas.ChangePage, compared=listing.meta["compared"]))


@router.get("/recommend")
def recommend(request: Request, query: Annotated[parameters.CartQuery, Query()]) -> Response:
    """What goes with a cart, the best first. Best sellers fill what is left."""
    # `Site` gives this address to the quicker `Recommender`. This route describes it, and tests compare the two.
    recommendations = _client(request).recommend(query.item, **query.model_dump(exclude={"item"}))
    return _json(request, schemas.Recommendations(recommendations))


@router.get("/status")
def status(request: Request, query: Annotated[parameters.StrictQuery, Query()]) -> Response:
    """Whether the rules are fresh, stale or stopped, and why, with the snapshot, lag, partitions and workers."""
    return _json(request, _client(request).status())


@router.get("/rule")
def rule(request: Request, query: Annotated[parameters.OneRuleQuery, Query()]) -> Response:
    """One rule in full. Any rule whose items are frequent together can be asked for, published or not."""
    client = _client(request)
    sides_and_view = (query.antecedent, query.consequent, query.window, query.segment)

    def is_replaced() -> bool:
        return bool(query.snapshot) and client.meta(query.window, query.segment)["id"] != query.snapshot

    if is_replaced():
        return replaced_response()
    published = client.measured_rule(*sides_and_view)
    record = published or _with_basic_measures(client.rule(*sides_and_view))
    if is_replaced():
        return replaced_response()
    body = schemas.RuleInFull(
        rule=cast(Rule, record),  # already as JSON holds a rule
        published=published is not None,
        table=contingency(record),
        in_words=in_words(record),
    )
    return _json(request, body)


@router.get("/overview")
def overview(request: Request, query: Annotated[parameters.OverviewQuery, Query()]) -> Response:
    """Few enough rules to plot. Where many have nearly the same support and confidence, the first stands for them."""
    if unchanged := _unchanged(request, query.window, query.segment):
        return unchanged
    listing = _client(request).overview(**query.client_keywords())
    if query.snapshot not in (None, listing.meta["id"]):
        return replaced_response()
    return snapshot_response(schemas.Overview(summary_of(listing.meta), listing.total, list(listing.json_rows())))


@router.get("/items")
def items(request: Request, query: Annotated[parameters.ItemsQuery, Query()]) -> Response:
    """The window's items by a part of their name, with the baskets that hold each."""
    listing = _client(request).items(query.search, query.limit, query.window, query.segment)
    return _json(request, schemas.ItemList(listing.total, listing.notes, list(listing.json_rows())))


@router.get("/product")
def product(request: Request, query: Annotated[parameters.ProductQuery, Query()]) -> Response:
    """One item: its baskets, its partners, and whether it is banned or unavailable."""
    return _json(request, _client(request).product(query.item, query.window, query.segment))


@router.get("/names")
def names(request: Request, query: Annotated[parameters.NamesQuery, Query()]) -> Response:
    """The catalogue's names of some items."""
    client = _client(request)
    known = client.catalogue().labels or client.names()
    return _json(request, schemas.Names({item: known[item] for item in query.item if item in known}))


@router.get("/segments")
def segments(request: Request, query: Annotated[parameters.WindowQuery, Query()]) -> Response:
    """The segments that have rules of their own, the largest first."""
    listing = _client(request).segments(query.window)
    return _json(request, schemas.SegmentList(listing.total, listing.notes, list(listing.json_rows())))


@router.get("/snapshot")
def snapshot(request: Request, query: Annotated[parameters.ViewQuery, Query()]) -> Response:
    """The id, bounds, threshold, settings and measures of the current snapshot. Cheap enough to poll."""
    return _json(request, _client(request).meta(query.window, query.segment))


@router.get("/rejected")
def rejected(request: Request, query: Annotated[parameters.StrictQuery, Query()]) -> Response:
    """The last 100 rejected events of each partition, the newest first."""
    listing = _client(request).rejected()
    return _json(request, schemas.RejectionList(listing.total, listing.notes, list(listing.json_rows())))


def create_api(client: Client) -> FastAPI:
    """Make the application that answers /api/v1 and /openapi.json from a client."""
    handled_errors = [StreamfimError, RequestValidationError, HTTPException, Exception]
    api = FastAPI(
        title="streamfim",
        version=version("streamfim"),
        summary="Association rules over a live stream of baskets. Read-only.",
        docs_url=None,  # both pages load their scripts from the internet
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers=dict.fromkeys(handled_errors, _error_response),
    )
    api.state.client = client
    api.include_router(router)
    description = describe(api)
    api.openapi = lambda: description  # type: ignore[method-assign]
    return api


async def _error_response(request: Request, error: Exception) -> Response:
    if isinstance(error, StreamfimError):
        return response_of(error_reply(error))
    if isinstance(error, RequestValidationError):
        return response_of(problem(400, "; ".join(map(_parameter_message, error.errors()))))
    if isinstance(error, HTTPException):  # only GET comes this far, so it is the path that is unknown
        return response_of(problem(404, "there is no such route; /openapi.json lists them"))
    raise error  # for `Site`, which logs it


def _parameter_message(error: Mapping[str, Any]) -> str:
    """Say what is wrong with a parameter, from one of pydantic's validation errors."""
    name = error["loc"][1]
    if error["type"] == "extra_forbidden":
        return f"there is no parameter named {name!r}"
    return f"{name}: {error['msg']}"


def _client(request: Request) -> Client:
    client: Client = request.app.state.client
    return client


def _unchanged(request: Request, window: str | None = None, segment: str | None = None) -> Response | None:
    """Answer 304 without decoding a row, if the caller has the answer from the view's current snapshot."""
    if "if-none-match" not in request.headers:
        return None
    meta = _client(request).meta(window, segment)
    reply = not_modified(request.scope, meta["id"])
    return response_of(reply) if reply else None


def _json(request: Request, body: object) -> Response:
    return response_of(tagged_by_content(request.scope, msgspec.json.encode(body)))


def _with_basic_measures(rule: Record) -> Record:
    """Add support, confidence and lift. The other measures are plugins, which a reader does not have."""
    both = rule["count"]
    antecedent = rule["antecedent_count"]
    baskets = rule["baskets"]
    lift = both * baskets / (antecedent * rule["consequent_count"])
    return rule | {"support": both / baskets, "confidence": both / antecedent, "lift": lift}
