import csv
import io
import json
import re
from pathlib import Path

import pytest

from streamfim.config.options import options_of
from streamfim.config.settings import Constraints
from streamfim.core.errors import InputError
from streamfim.web.api import router
from streamfim.web.replies import ERROR_CODES
from tests.support.processes import run
from tests.web.json_schema import violations
from tests.web.shop import FORMULA, MARKUP_NAME, http, served

NEEDED = {
    "rule": {"antecedent": "gin", "consequent": "tonic water"},
    **{name: {"item": "gin"} for name in ("recommend", "product", "names")},
}
ROUTES = [route.name for route in router.routes]


def rows(listing):
    return list(listing.json_records())


@pytest.fixture(scope="module")
def violations_of(url):
    """Checks the body of a route's reply against what /openapi.json says of it."""
    with http(url) as site:
        description = site.get("/openapi.json").json()

    def check(name, body, status="200"):
        response = description["paths"][f"/api/v1/{name}"]["get"]["responses"][status]
        schema = response["content"]["application/json"]["schema"]
        return list(violations(body, schema, description["components"]["schemas"]))

    return check


@pytest.mark.parametrize("name", ROUTES)
def test_each_reply_fits_its_published_schema(api, violations_of, name):
    reply = api.get(name, params=NEEDED.get(name))
    assert (reply.status_code, reply.headers["content-type"]) == (200, "application/json")
    assert violations_of(name, reply.json()) == []
    assert reply.json().get("total") != 0
    assert violations_of(name, api.get(name, params={"misspelt": 1}).json(), "4XX") == []


def test_the_published_schema_refuses_a_wrong_rule(api, violations_of):
    page = api.get("rules?limit=1").json()
    page["extra"] = 1
    page["rules"][0] |= {"count": "many", "conviction": "high"}
    del page["rules"][0]["lift"]
    assert len(violations_of("rules", page)) == 4


def test_openapi_describes_every_route_and_every_filter_of_the_command_line(url):
    with http(url) as site:
        description = site.get("/openapi.json").json()
        assert site.get("/docs").status_code == site.get("/redoc").status_code == 404
    assert set(description["paths"]) == {f"/api/v1/{name}" for name in ROUTES}
    for path in description["paths"].values():
        assert "$ref" in path["get"]["responses"]["200"]["content"]["application/json"]["schema"]
        assert "422" not in path["get"]["responses"]
    taken = {parameter["name"] for parameter in description["paths"]["/api/v1/rules"]["get"]["parameters"]}
    assert taken >= {option.name for option in options_of(Constraints)} | {"window", "segment", "sort", "limit"}


def test_the_manual_names_every_route_parameter_and_error(url):
    manual = (Path(__file__).parents[2] / "docs" / "http.md").read_text()
    with http(url) as site:
        paths = site.get("/openapi.json").json()["paths"].values()
    parameters = {parameter["name"] for path in paths for parameter in path["get"].get("parameters", ())}
    assert {*ROUTES, *parameters, *ERROR_CODES.values()} <= set(re.findall(r"`(\w+)[`=]", manual))


@pytest.mark.parametrize(
    "choice",
    [
        {},
        {"window": "24h", "segment": "Harbour"},
        {"sort": "imbalance_ratio", "reverse": True},
        {"antecedent": ["pasta*"], "not_consequent": ["pasta"]},
        {"consequent": ["butter", "jam"], "not_antecedent": ["jam"]},
        {"item": ["London Dry Gin"]},
        {"min_measure": ["lift=5", "confidence=0.5"]},
        {"search": "SAUCE parm"},
    ],
    ids=str,
)
def test_rules_are_those_of_the_client(api, client, choice):
    page = api.get("rules", params=choice).json()
    assert page["rules"] == rows(client.rules(**choice)) != []
    assert page["snapshot"]["id"] == client.rules(**choice).meta["id"]


@pytest.mark.parametrize("method", ["rules", "itemsets", "changes", "overview"])
def test_the_client_refuses_an_unknown_keyword(client, method):
    with pytest.raises(InputError, match="no setting named 'segmnet'; did you mean 'segment'"):
        getattr(client, method)(segmnet="Harbour")


def test_changes_name_the_periods_that_they_compare(api):
    page = api.get("changes", params={"antecedent": "ice cream"}).json()
    assert [(change["consequent"], change["change"]) for change in page["changes"]] == [(["wafer cones"], "new")]
    assert (page["compared"]["before"]["baskets"], page["compared"]["recent"]["baskets"]) == (4_540, 1_500)


def test_next_leads_through_every_row_once(api, client):
    found = []
    query = "?limit=700&item=*a*&item=milk&sort=count"
    while query:
        page = api.get(f"itemsets{query}").json()
        assert page["offset"] == len(found)
        found = found + page["itemsets"]
        query = page["next"]
    assert found == rows(client.itemsets(item=["*a*", "milk"], sort="count"))
    assert page["total"] == len(found) > 2_000
    assert len(api.get("itemsets").json()["itemsets"]) == 100
    assert api.get("rules?offset=1000000000000000000000").json()["rules"] == []


def test_closed_and_maximal_itemsets_meet_their_definitions(api):
    def counts(find):
        lines = api.get("itemsets", params={"find": find, "output": "jsonl"}).text.splitlines()
        return {frozenset(row["items"]): row["count"] for row in map(json.loads, lines)}

    frequent = counts("frequent")
    extended = {(items - {item}, count) for items, count in frequent.items() for item in items}
    assert counts("closed") == dict(frequent.items() - extended) != frequent
    assert counts("maximal").keys() == frequent.keys() - {items for items, _ in extended}


@pytest.mark.parametrize(("kind", "output"), [("itemsets", "csv"), ("rules", "jsonl")])
def test_a_file_is_what_the_command_line_writes(api, shop_store, kind, output):
    reply = api.get(kind, params={"output": output})
    assert reply.text == run(kind, "--store", shop_store, "--output", output).stdout
    assert reply.headers["content-disposition"] == f'attachment; filename="default-{kind}-4d.{output}"'


def test_csv_for_a_spreadsheet_holds_no_formula(api):
    content = api.get("rules", params={"output": "csv", "bom": True, "search": "crème"}).content
    assert content.startswith(b"\xef\xbb\xbfantecedent,")
    _, *lines = csv.reader(io.StringIO(content.decode("utf-8-sig")))
    assert len(lines) == 2
    assert not any(cell.startswith("=") for line in lines for cell in line)


@pytest.mark.parametrize("name", sorted(set(ROUTES) - {"status"}))
def test_an_etag_spares_the_body(api, name):
    tag = api.get(name, params=NEEDED.get(name)).headers["etag"]
    again = api.get(name, params=NEEDED.get(name), headers={"if-none-match": f'"other", {tag}'})
    assert (again.status_code, again.content, again.headers["etag"]) == (304, b"", tag)
    assert api.get(name, params=NEEDED.get(name), headers={"if-none-match": '"other"'}).status_code == 200
    head = api.head(name, params=NEEDED.get(name))
    assert (head.status_code, head.content, head.headers["etag"]) == (200, b"", tag)


def test_one_rule_in_full(api, client):
    full = api.get("rule", params=NEEDED["rule"]).json()
    rule = full["rule"]
    assert [rule] == rows(client.rules(antecedent="gin", consequent="tonic water"))
    assert full["published"]
    assert (full["table"][0][0], sum(full["table"][0])) == (rule["count"], rule["antecedent_count"])
    assert sum(map(sum, full["table"])) == 6_040
    assert "with London Dry Gin also hold Indian Tonic" in full["in_words"][0]


def test_a_pruned_rule_has_its_counts_and_the_basic_measures(api, client):
    full = api.get("rule", params={"antecedent": "bananas", "consequent": "eggs"}).json()
    rule = full["rule"]
    counts = client.item_counts()
    assert not full["published"]
    assert (rule["antecedent_count"], rule["consequent_count"]) == (counts["bananas"], counts["eggs"])
    assert rule["lift"] == pytest.approx(rule["count"] / counts["bananas"] / (counts["eggs"] / 6_040))


@pytest.mark.parametrize("name", ["rules", "rule", "overview"])
def test_only_the_snapshot_that_is_asked_for_answers(api, client, name):
    asked = NEEDED.get(name, {})
    assert api.get(name, params=asked | {"snapshot": client.meta()["id"]}).status_code == 200
    assert api.get(name, params=asked | {"snapshot": "0" * 16}).json()["error"] == "snapshot_replaced"


def test_a_product_and_its_name(api, client):
    product = api.get("product", params={"item": "gin"}).json()
    assert (product["name"], product["count"]) == ("London Dry Gin", client.item_counts()["gin"])
    assert product["partners"][0]["item"] == "tonic water"
    assert api.get("names", params={"item": ["gin", "milk"]}).json() == {"names": {"gin": "London Dry Gin"}}


def test_infinity_is_spelt_out(api):
    assert api.get("rules", params={"antecedent": FORMULA}).json()["rules"][0]["conviction"] == "Infinity"


@pytest.mark.parametrize("points", [1, 12, 1_000])
def test_an_overview_points_into_the_rules(api, points):
    overview = api.get("overview", params={"points": points, "sort": "lift"}).json()
    rules = api.get("rules", params={"sort": "lift"}).json()["rules"]
    assert overview["total"] == len(rules)
    assert min(points, len(rules)) / 3 <= len(overview["rules"]) <= points
    assert overview["rules"][0]["position"] == 0
    for point in overview["rules"]:
        assert rules[point.pop("position")].items() >= point.items()


def test_a_thinned_overview_still_reaches_the_far_corners(client):
    rules = client.rules(sort="confidence").columns()
    points = client.overview(12, sort="confidence").columns()
    assert min(points["confidence"]) < sorted(rules["confidence"])[len(rules["confidence"]) // 3]


@pytest.mark.parametrize(
    ("typed", "items"),
    [
        ("cream", ["cream", "ice cream"]),
        ("To", ["tomatoes", "tortilla chips", "tonic water", "potatoes", "croutons"]),
        ("dry london", ["gin"]),
        ("cre\u0300me", [FORMULA]),
        ("caviar", []),
    ],
)
def test_completion(api, typed, items):
    found = [row["item"] for row in api.get("items", params={"search": typed}).json()["items"]]
    assert found[:1] == items[:1]
    assert sorted(found) == sorted(items)


def test_items_segments_and_rejected_events(api):
    assert api.get("items?search=bold").json()["items"] == [{"item": FORMULA, "name": MARKUP_NAME, "count": 40}]
    assert [row["segment"] for row in api.get("segments").json()["segments"]] == ["High Street", "Harbour", "Station"]
    (rejected,) = api.get("rejected").json()["rejected"]
    assert "time" in rejected["reason"]
    assert api.get("status").json()["events"] == {"accepted": 6_040, "skipped": 0, "rejected": 1}


@pytest.mark.parametrize(
    ("address", "status", "code", "said"),
    [
        ("rules?sort=beauty", 400, "bad_request", "no 'beauty'"),
        ("rules?min_measure=lift", 400, "bad_request", "min_measure: write it as NAME=VALUE"),
        ("rules?min_lift=2", 400, "bad_request", "no parameter named 'min_lift'"),
        ("rules?limit=-1", 400, "bad_request", "limit"),
        ("rules?limit=10001", 400, "bad_request", "output=jsonl"),
        ("rules?window=soon", 400, "bad_request", "window: 'soon' is not a duration"),
        ("rules?window=9d", 404, "not_published", "1d, 4d"),
        ("rules?segment=Moon", 404, "not_published", "no segment 'Moon'"),
        ("rules?snapshot=0123", 409, "snapshot_replaced", "first page"),
        ("changes?segment=Harbour", 400, "bad_request", "segment"),
        ("itemsets?find=rules", 400, "bad_request", "find"),
        ("rule?antecedent=gin", 400, "bad_request", "consequent"),
        ("rule?antecedent=gin&consequent=gin", 400, "bad_request", "no item in common"),
        ("rule?antecedent=gin&consequent=caviar", 404, "not_published", "not among the itemsets"),
        ("recommend?items=gin", 400, "bad_request", "did you mean 'item'"),
        ("recommend?limit=many", 400, "bad_request", "limit"),
        ("recommend?limit=1001", 400, "bad_request", "limit"),
        ("recommend?item=%ff", 400, "bad_request", "UTF-8"),
        ("recommend?window=9d", 404, "not_published", "no window 9d"),
        ("nothing", 404, "not_found", "/openapi.json"),
    ],
)
def test_errors_are_json(api, address, status, code, said):
    reply = api.get(address)
    assert (reply.status_code, reply.json()["error"]) == (status, code)
    assert said in reply.json()["message"]


def test_nothing_can_be_written(api):
    for reply in api.post("rules"), api.delete("recommend"):
        assert (reply.status_code, reply.json()["error"], reply.headers["allow"]) == (405, "read_only", "GET, HEAD")


def test_before_anything_is_published(redis_server):
    with served(redis_server.url) as url, http(f"{url}/api/v1") as api:
        answers = {name: api.get(name, params=NEEDED.get(name)) for name in ROUTES}
    assert {(reply.status_code, reply.json()["error"]) for reply in answers.values()} == {(404, "not_published")}


def test_a_store_that_refuses_the_server_is_not_the_callers_fault(redis_server):
    redis_server.client.config_set("requirepass", "sesame")
    with served(redis_server.url) as url, http(f"{url}/api/v1") as api:
        assert [api.get(name).status_code for name in ("rules", "recommend")] == [503, 503]


def test_an_unforeseen_failure_is_json_too_and_is_logged(redis_server, caplog):
    redis_server.client.hset("streamfim:{default}:rules", "meta", '{"version": 2}')
    with served(redis_server.url) as url, http(f"{url}/api/v1") as api:
        reply = api.get("rules")
    assert (reply.status_code, reply.json()["error"]) == (500, "failure")
    assert "A request for '/api/v1/rules' failed" in caplog.text
