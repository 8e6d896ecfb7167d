"""The OpenAPI description. FastAPI describes the routes and their parameters, and msgspec the bodies of replies."""

from typing import Any

import msgspec
from fastapi import FastAPI

from streamfim.formats.meta import Meta
from streamfim.query.product import Product
from streamfim.query.status import StreamStatus
from streamfim.results.row_types import Change, Rule
from streamfim.web import schemas
from streamfim.web.replies import JSON

Schema = dict[str, Any]

# By the name of the route.
_BODIES: dict[str, type] = {
    "rules": schemas.RulePage,
    "itemsets": schemas.ItemsetPage,
    "changes": schemas.ChangePage,
    "recommend": schemas.Recommendations,
    "status": StreamStatus,
    "rule": schemas.RuleInFull,
    "overview": schemas.Overview,
    "items": schemas.ItemList,
    "product": Product,
    "names": schemas.Names,
    "segments": schemas.SegmentList,
    "snapshot": Meta,
    "rejected": schemas.RejectionList,
}
_MEASURE_VALUE: Schema = {
    "description": "Another of the worker's measures. It is null where it is undefined.",
    "anyOf": [{"type": "number"}, {"type": "string", "enum": ["Infinity", "-Infinity"]}, {"type": "null"}],
}


def describe(api: FastAPI) -> Schema:
    """Make the whole description of the API, as /openapi.json sends it."""
    (problem, *references), components = msgspec.json.schema_components(
        [schemas.Problem, *_BODIES.values()], ref_template="#/components/schemas/{name}"
    )
    bodies = dict(zip(_BODIES, references, strict=True))
    _describe_other_properties(components)

    description = api.openapi()
    for path in description["paths"].values():
        operation = path["get"]
        responses = operation["responses"]
        responses["200"]["content"][JSON] = {"schema": bodies[operation["operationId"]]}
        for status in ("4XX", "5XX"):
            responses[status]["content"] = {JSON: {"schema": problem}}
    description["components"] = {
        "schemas": components,
        "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    }
    description["security"] = [{}, {"token": []}]  # the token is needed only where the worker has one
    return description


def _describe_other_properties(components: dict[str, Schema]) -> None:
    """Few objects have more than their declared properties: rules and changes their measures, `meta` anything."""
    for schema in components.values():
        schema["additionalProperties"] = False
    for row_type in (Rule, Change):
        components[row_type.__name__]["additionalProperties"] = _MEASURE_VALUE
    components[Meta.__name__]["additionalProperties"] = True
