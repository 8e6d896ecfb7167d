"""A check of JSON against the part of JSON Schema that /openapi.json uses."""

_TYPES = {
    "object": {dict},
    "array": {list},
    "string": {str},
    "integer": {int},
    "number": {int, float},
    "boolean": {bool},
    "null": {type(None)},
}
_CHECKED = {"$ref", "anyOf", "type", "enum", "items", "properties", "required", "additionalProperties", "propertyNames"}
_FOR_PEOPLE = {"title", "description", "default"}


def violations(value, schema, components, path="$"):
    """Yield a message for each way in which the value does not fit the schema."""
    if isinstance(schema, bool):
        if not schema:
            yield f"{path} is not described"
        return
    assert schema.keys() <= _CHECKED | _FOR_PEOPLE
    if "$ref" in schema:
        yield from violations(value, components[schema["$ref"].removeprefix("#/components/schemas/")], components, path)
    if "anyOf" in schema:
        by_option = [list(violations(value, option, components, path)) for option in schema["anyOf"]]
        if all(by_option):
            yield f"{path} fits no option: {by_option}"
    if "enum" in schema and value not in schema["enum"]:
        yield f"{path} is none of {schema['enum']}"
    if "type" in schema and type(value) not in _TYPES[schema["type"]]:
        yield f"{path} is no {schema['type']}"
    elif isinstance(value, list):
        for place, element in enumerate(value):
            yield from violations(element, schema.get("items", True), components, f"{path}[{place}]")
    elif isinstance(value, dict):
        yield from (f"{path} lacks {name}" for name in schema.get("required", ()) if name not in value)
        for name, member in value.items():
            member_schema = schema.get("properties", {}).get(name, schema.get("additionalProperties", True))
            yield from violations(name, schema.get("propertyNames", True), components, f"{path}.{name}")
            yield from violations(member, member_schema, components, f"{path}.{name}")
