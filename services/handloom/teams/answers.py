"""Finds the JSON in an answer, with tolerance for how models really write."""

import ast
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass
from itertools import islice
from typing import Any, TypeVar

from pydantic import BaseModel, RootModel, TypeAdapter, ValidationError

from handloom.errors import problems
from handloom.teams.hooks import Veto
from handloom.user_code.values import is_finite

T = TypeVar("T")

_MOST_STARTS = 64
_LONGEST_LITERAL = 20_000


def values_in(text: str) -> Iterator[Any]:
    """Each outermost object or array, among prose and code fences, or as a Python literal."""
    decoder, end = json.JSONDecoder(strict=False), 0
    for start in islice(re.finditer(r"[{\[]", text), _MOST_STARTS):
        if start.start() < end:
            continue
        try:
            value, end = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            # Single quotes and trailing commas.
            literal = text[start.start() : text.rfind("}") + 1]
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                if len(literal) < _LONGEST_LITERAL:
                    value, end = ast.literal_eval(literal), start.start() + len(literal)
                    yield value
        else:
            yield value


def parse(text: str, adapter: TypeAdapter[T]) -> T:
    """Raises `Veto` with the feedback for the model."""
    problem = "it holds no JSON object"
    for number, value in enumerate(values_in(text)):
        # Where every field has a default, any `{}` in prose or in broken JSON would pass.
        if value == {} and text.count("{") > 1:
            continue
        try:
            return _valid(value, adapter)
        except (ValueError, TypeError) as error:
            if not number:
                problem = problems(error) if isinstance(error, ValidationError) else str(error)
    raise Veto(f"That answer is not valid: {problem}. Answer again, with the JSON alone.")


def _valid(value: Any, adapter: TypeAdapter[T]) -> T:
    text = json.dumps(value, default=str)
    answer = adapter.validate_json(text)
    if not is_finite(adapter.dump_python(answer, exclude_unset=True, warnings=False)):
        raise ValueError("every number must be finite")
    if misplaced := _misplaced_keys(json.loads(text), answer):
        raise ValueError(f"the schema has no key {misplaced[0]!r:.80} there. Use its keys only")
    return answer


def _misplaced_keys(given: Any, answer: Any) -> list[str]:
    """Keys that validation dropped from an object in which a field then took its default.

    Such a key is a wrapper or a wrong name, and holds what was meant for the field. An extra key
    beside a whole answer loses nothing.
    """
    if isinstance(answer, RootModel):
        return _misplaced_keys(given, answer.root)
    found: list[str] = []
    pairs: Iterable[tuple[Any, Any]] = ()
    if isinstance(given, list) and isinstance(answer, list | tuple):
        pairs = zip(given, answer, strict=False)
    elif isinstance(given, dict) and isinstance(answer, dict):
        # A TypedDict keeps only the keys that it declares, and a dict may convert its keys.
        found = [] if answer else list(given)
        pairs = [(given[key], answer[key]) for key in given if key in answer]
        pairs = pairs or zip(given.values(), answer.values(), strict=False)
    elif isinstance(given, dict) and (isinstance(answer, BaseModel) or is_dataclass(answer)):
        keys = _field_keys(answer)
        found = _unused_keys(given, answer, keys)
        pairs = [(given[key], getattr(answer, name)) for key, name in keys.items() if key in given]
    return found + [key for pair in pairs for key in _misplaced_keys(*pair)]


def _unused_keys(given: dict[str, Any], answer: Any, keys: dict[str, str]) -> list[str]:
    if isinstance(answer, BaseModel):
        filled, extra = answer.model_fields_set & set(keys.values()), answer.model_extra or {}
    else:
        filled, extra = {keys[key] for key in given if key in keys}, {}
    unused = [key for key in given if keys.get(key) not in filled]
    # A validator or an alias path may have moved each of them to a field.
    if len(unused) <= len(filled.difference(map(keys.get, given))):
        return []
    wrappers = [key for key in unused if isinstance(given[key], dict) and given[key].keys() & keys]
    is_whole = filled.issuperset(keys.values())
    return wrappers or [key for key in unused if not is_whole and key not in extra]


def _field_keys(answer: Any) -> dict[str, str]:
    """The field that each key may fill: its name, or its alias."""
    if not isinstance(answer, BaseModel):
        declared = getattr(answer, "__pydantic_fields__", {})
        aliases = {field.alias: name for name, field in declared.items() if field.alias}
        return {field.name: field.name for field in fields(answer)} | aliases
    models = type(answer).model_fields
    aliases = {f.validation_alias: n for n, f in models.items() if type(f.validation_alias) is str}
    return {name: name for name in models} | aliases
