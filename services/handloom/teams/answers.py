"""Finds the JSON in an answer, with tolerance for how models really write."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from handloom.errors import problems
from handloom.teams.hooks import Veto
from handloom.user_code.values import is_finite

T = TypeVar("T")

_MOST_STARTS = 64
_LONGEST_LITERAL = 20_000


def without_thinking(text: str) -> str:
    return text.rpartition("</think>")[2].strip()


def values_in(text: str) -> Iterator[Any]:
    """Each outermost object or array, among prose and code fences, or as a Python literal."""
    text, decoder, end = without_thinking(text), json.JSONDecoder(strict=False), 0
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
        try:
            answer = adapter.validate_json(json.dumps(value, default=str))
        except ValidationError as error:
            problem = problem if number else problems(error)
        else:
            if is_finite(adapter.dump_python(answer, exclude_unset=True, warnings=False)):
                return answer
            problem = "every number must be finite"
    raise Veto(f"That answer is not valid: {problem}. Answer again, with the JSON alone.")
