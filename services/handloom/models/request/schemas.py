"""Fits an output schema to the subset of JSON Schema that an API enforces, where it can."""

import math
from dataclasses import dataclass
from typing import Any

from handloom.models.text import to_text

Schema = dict[str, Any]

_CORE = frozenset(
    {"type", "title", "description", "enum", "anyOf", "items", "$ref", "$defs"}
    | {"properties", "required", "additionalProperties"}
)
_BOUNDS = frozenset({"minimum", "maximum", "minItems", "maxItems"})
_FORMATS = ("date-time", "date", "time", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_DEEPEST = 10
_MOST_NODES = 1000


@dataclass(frozen=True)
class Subset:
    keywords: frozenset[str]
    all_required: bool = False
    most_optional: float = math.inf
    most_unions: float = math.inf


OPENAI = Subset(_CORE | _BOUNDS | {"exclusiveMinimum", "exclusiveMaximum", "multipleOf"}, True)
ANTHROPIC = Subset(_CORE, most_optional=24, most_unions=16)
GEMINI = Subset(_CORE | _BOUNDS)


class _MisfitError(Exception):
    pass


def fit(schema: Schema, subset: Subset) -> Schema | None:
    """A schema within `subset` whose every instance satisfies `schema`, or None."""
    if schema.get("type") != "object":
        return None
    fitter = _Fitter(schema.get("$defs", {}), subset)
    try:
        fitted = fitter.visit({k: v for k, v in schema.items() if k != "$defs"}, 0)
    except _MisfitError:
        return None
    if fitter.optional > subset.most_optional or fitter.unions > subset.most_unions:
        return None
    return {**fitted, "$defs": fitter.used} if fitter.used else fitted


def instructions(schema: Schema) -> str:
    return (
        "Give your final answer as JSON alone, with no other text and no code fence. "
        f"It must satisfy this JSON Schema:\n{to_text(schema)}"
    )


class _Fitter:
    """Follows references, so that a recursive schema shows as one that is too deep."""

    def __init__(self, definitions: Schema, subset: Subset) -> None:
        self.definitions = definitions
        self.subset = subset
        self.used: Schema = {}
        self.size = self.optional = self.unions = 0

    def visit(self, schema: object, depth: int) -> Schema:
        if not isinstance(schema, dict) or depth > _DEEPEST:
            raise _MisfitError
        node = {k: v for k, v in schema.items() if k not in ("default", "$schema")}
        if "const" in node:
            node["enum"] = [node.pop("const")]
        self.size += 1 + len(node.get("enum", ()))
        allowed = self.subset.keywords | ({"format"} if node.get("format") in _FORMATS else set())
        if self.size > _MOST_NODES or "$defs" in node or not node.keys() <= allowed:
            raise _MisfitError
        if "$ref" in node:
            name = node["$ref"].removeprefix("#/$defs/")
            if len(node) > 1:
                raise _MisfitError
            self.used[name] = self.visit(self.definitions.get(name), depth + 1)
        elif "anyOf" in node:
            if "type" in node:
                raise _MisfitError
            self.unions += 1
            node["anyOf"] = [self.visit(option, depth + 1) for option in node["anyOf"]]
        elif node.get("type") == "object":
            self._close(node, depth)
        elif node.get("type") == "array":
            node["items"] = self.visit(node.get("items"), depth + 1)
        elif not isinstance(node.get("type"), str):
            raise _MisfitError
        return node

    def _close(self, node: Schema, depth: int) -> None:
        properties = node.get("properties")
        if not properties or node.get("additionalProperties", False) is not False:
            raise _MisfitError
        if self.subset.all_required:
            # Only a field that defaults to null means the same once the model must write it.
            for name in properties.keys() - set(node.get("required", ())):
                field = properties[name]
                if not isinstance(field, dict) or field.get("default", ...) is not None:
                    raise _MisfitError
            node["required"] = list(properties)
        self.optional += len(properties.keys() - set(node.get("required", ())))
        node["properties"] = {k: self.visit(v, depth + 1) for k, v in properties.items()}
        node["additionalProperties"] = False
