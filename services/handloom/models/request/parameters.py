"""Rewrites a tool's parameters in the JSON Schema that every API accepts.

The result accepts whatever the original does. A call is still checked against the original.
"""

import json
from functools import lru_cache
from typing import Any

from pydantic_core import to_json

from handloom.models.request.schemas import Schema
from handloom.models.text import clean, to_text

_COMBINERS = ("anyOf", "oneOf", "allOf")
_NOT_AT_ROOT = (*_COMBINERS, "not", "enum", "const")
_MAPS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_LISTS = (*_COMBINERS, "prefixItems")
_SINGLES = (
    "items",
    "additionalProperties",
    "contains",
    "propertyNames",
    "not",
    "if",
    "then",
    "else",
)


def portable_parameters(schema: Schema) -> Schema:
    """The result is shared, and must not be changed."""
    try:
        return _portable(to_json(schema))
    except ValueError:
        return _portable(clean(to_text(schema)))


@lru_cache(maxsize=1024)
def _portable(text: str | bytes) -> Schema:
    root: Schema = _modern(json.loads(text))
    root.pop("$schema", None)
    properties, required = _fields(root, root, frozenset())
    removed = {key: root.pop(key) for key in (*_NOT_AT_ROOT, "$ref") if key in root}
    flat = {**root, "type": "object", "properties": properties}
    if required:
        flat["required"] = required
    if rules := {key: removed[key] for key in ("anyOf", "oneOf", "not") if key in removed}:
        rule = f"The arguments must also satisfy this JSON Schema: {to_text(rules)}"
        flat["description"] = f"{flat.get('description', '')} {rule}".strip()
    for key in removed.keys() & _COMBINERS:
        # A reference into a branch must still lead somewhere.
        if (pointer := f'"#/{key}/') in to_text(flat):
            flat["$defs"] = {**flat.get("$defs", {}), key: {key: removed[key]}}
            flat = json.loads(to_text(flat).replace(pointer, f'"#/$defs/{key}/{key}/'))
    return flat


def _modern(schema: Any) -> Any:
    """In the words of draft 2020-12, and with `items` for every array."""
    if not isinstance(schema, dict):
        return schema
    node = {k: v for k, v in schema.items() if v is not None or k in ("default", "const")}
    if isinstance(node.get("items"), list):
        node["prefixItems"] = node.pop("items")
        node["items"] = node.pop("additionalItems", True)
    if not isinstance(node.get("required", []), list):
        del node["required"]
    for bound, exclusive in ("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum"):
        if isinstance(node.get(exclusive), bool) and node.pop(exclusive) and bound in node:
            node[exclusive] = node.pop(bound)
    for key, value in node.items():
        if key in _MAPS and isinstance(value, dict):
            node[key] = {name: _modern(child) for name, child in value.items()}
        elif key in _LISTS and isinstance(value, list):
            node[key] = [_modern(child) for child in value]
        elif key in _SINGLES:
            node[key] = _modern(value)
    if "array" in node.get("type", ()) and not isinstance(node.get("items"), dict):
        prefix = node.get("prefixItems", [])
        if node.get("items") is False:
            node["maxItems"] = min(len(prefix), node.get("maxItems", len(prefix)))
        is_tuple = prefix and node.get("maxItems") == len(prefix)
        node["items"] = _combined("anyOf", prefix) if is_tuple else {}
    return node


def _fields(node: Any, root: Schema, followed: frozenset[str]) -> tuple[Schema, list[str]]:
    """The properties that `node` has in any branch, and those that all branches require."""
    if not isinstance(node, dict):
        return {}, []
    parts = [(node.get("properties", {}), node.get("required", []))]
    if (reference := node.get("$ref")) and reference not in followed:
        parts.append(_fields(_target(reference, root), root, followed | {reference}))
    parts += [_fields(branch, root, followed) for branch in node.get("allOf", ())]
    for key in "anyOf", "oneOf":
        if branches := [_fields(branch, root, followed) for branch in node.get(key, ())]:
            always = [name for name in branches[0][1] if all(name in r for _, r in branches)]
            parts.append((_by_name("anyOf", [fields for fields, _ in branches]), always))
    required = dict.fromkeys(name for _, names in parts for name in names)
    return _by_name("allOf", [fields for fields, _ in parts]), list(required)


def _by_name(combiner: str, groups: list[Schema]) -> Schema:
    names = dict.fromkeys(name for group in groups for name in group)
    return {name: _combined(combiner, [g[name] for g in groups if name in g]) for name in names}


def _combined(combiner: str, schemas: list[Any]) -> Any:
    distinct = list({to_text(schema): schema for schema in schemas}.values())
    return distinct[0] if len(distinct) == 1 else {combiner: distinct}


def _target(reference: str, root: Schema) -> Any:
    node: Any = root
    try:
        for step in reference.removeprefix("#/").split("/"):
            node = node[int(step) if isinstance(node, list) else step.replace("~1", "/")]
    except (LookupError, TypeError, ValueError):
        return None
    return node
