"""What each API refuses in a JSON Schema. Each function lists a schema's faults."""

import re
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from handloom.testing.provider.request import Json

_LOOKAROUND = re.compile(r"\(\?<?[=!]")
_NOT_IN_OPENAI = ("oneOf", "allOf", "default", "uniqueItems")
_NOT_IN_ANTHROPIC = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength"),
)
_NOT_IN_GEMINI_OUTPUT = ("const", "pattern", "allOf")
_NOT_IN_OPENAPI = ("$ref", "$defs", "$schema", "const", "oneOf", "allOf", "additionalProperties")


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
    for node, _ in _walk(schema):
        yield from _forbidden(node, _NOT_IN_ANTHROPIC)
        yield from _open_object(node)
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
