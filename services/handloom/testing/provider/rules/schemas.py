"""What each API refuses in a JSON Schema. Each function lists a schema's faults."""

import re
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from handloom.testing.provider.request import Json

_LOOKAROUND = re.compile(r"\(\?<?[=!]")
_PROPERTY_KEY = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
_COMBINERS = ("anyOf", "oneOf", "allOf")
_NOT_IN_OPENAI = ("oneOf", "allOf", "default", "uniqueItems")
_NOT_IN_ANTHROPIC = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength"),
)
_NOT_IN_GEMINI_OUTPUT = ("const", "pattern", "allOf")
_NOT_IN_OPENAPI = ("$ref", "$defs", "$schema", "const", "oneOf", "allOf", "additionalProperties")


def openai_tool(schema: Json) -> Iterator[str]:
    yield from _forbidden(schema, (*_COMBINERS, "enum", "not"))
    for node, _ in _walk(schema):
        if _is(node, "array") and not isinstance(node.get("items"), dict):
            yield "array schema missing items"


def anthropic_tool(schema: Json) -> Iterator[str]:
    yield from _forbidden(schema, _COMBINERS)
    if not all(map(_PROPERTY_KEY.fullmatch, schema.get("properties", ()))):
        yield f"property keys should match pattern '^{_PROPERTY_KEY.pattern}$'"
    for node, _ in _walk(schema):
        older = (
            isinstance(node.get("items"), list)
            or not isinstance(node.get("required", []), list)
            or any(isinstance(node.get(f"exclusive{end}imum"), bool) for end in ("Min", "Max"))
        )
        if older:
            yield "it must match JSON Schema draft 2020-12"


def openai_strict(schema: Json) -> Iterator[str]:
    if schema.get("type") != "object":
        yield "the root must be of type 'object'"
    properties = values = 0
    for node, depth in _walk(schema):
        yield from _forbidden(node, _NOT_IN_OPENAI)
        yield from _open_object(node)
        if optional := node.get("properties", {}).keys() - set(node.get("required", ())):
            yield f"'required' must include every key in properties. Missing {min(optional)!r}"
        if "$ref" in node and len(node) > 1:
            yield "$ref cannot have other keywords"
        if _is(node, "array") and not node.get("items", {}).keys() & {"type", "$ref", "anyOf"}:
            yield "array items must have a 'type' key"
        if _LOOKAROUND.search(node.get("pattern", "")):
            yield "regex lookaround is not supported"
        properties += len(node.get("properties", ()))
        values += len(node.get("enum", ()))
        if depth > 10 or properties > 5000 or values > 1000:
            yield "it exceeds 10 levels, 5000 properties or 1000 enum values"


def anthropic_strict(schema: Json) -> Iterator[str]:
    optional = unions = 0
    for node, _ in _walk(schema):
        yield from _forbidden(node, _NOT_IN_ANTHROPIC)
        yield from _open_object(node)
        optional += len(node.get("properties", {}).keys() - set(node.get("required", ())))
        unions += "anyOf" in node or isinstance(node.get("type"), list)
    if optional > 24 or unions > 16:
        yield "it has more than 24 optional parameters, or more than 16 with union types"
    if _is_recursive(schema, required_only=False):
        yield "recursive schemas are not supported"


def gemini_output(schema: Json) -> Iterator[str]:
    for node, _ in _walk(schema):
        yield from _forbidden(node, _NOT_IN_GEMINI_OUTPUT)
        if "$ref" in node and any(not key.startswith("$") for key in node):
            yield "$ref cannot have other keywords"
    if _is_recursive(schema, required_only=True):
        yield "a cycle of references must pass through an optional property"


def gemini_openapi(schema: Json) -> Iterator[str]:
    for node, _ in _walk(schema):
        yield from _forbidden(node, _NOT_IN_OPENAPI)


def _walk(node: object, depth: int = 0, required_only: bool = False) -> Iterator[tuple[Json, int]]:
    """Every subschema, with the number of objects around it."""
    if not isinstance(node, dict):
        return
    yield node, depth
    for name, child in node.get("properties", {}).items():
        if not required_only or name in node.get("required", ()):
            yield from _walk(child, depth + 1, required_only)
    children = [node.get("items"), node.get("additionalProperties"), *_definitions(node).values()]
    for keyword in ("anyOf", "oneOf", "allOf", "prefixItems"):
        children += node.get(keyword, ())
    for child in children:
        yield from _walk(child, depth, required_only)


def _definitions(schema: Json) -> Json:
    return {f"#/$defs/{name}": node for name, node in schema.get("$defs", {}).items()}


def _is_recursive(schema: Json, *, required_only: bool) -> bool:
    targets = {"#": schema | {"$defs": {}}, **_definitions(schema)}
    references = {
        name: [node["$ref"] for node, _ in _walk(target, 0, required_only) if "$ref" in node]
        for name, target in targets.items()
    }
    try:
        TopologicalSorter(references).prepare()
    except CycleError:
        return True
    return False


def _is(node: Json, kind: str) -> bool:
    return kind in node.get("type", ())


def _forbidden(node: Json, keywords: tuple[str, ...]) -> Iterator[str]:
    return (f"{keyword!r} is not permitted" for keyword in keywords if keyword in node)


def _open_object(node: Json) -> Iterator[str]:
    if _is(node, "object") and node.get("additionalProperties") is not False:
        yield "'additionalProperties' is required to be supplied and to be false"
