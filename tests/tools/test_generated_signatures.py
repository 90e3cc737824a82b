"""Each generated signature is accepted, passes every provider's rules, and gets equal values."""

import json
import random
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from enum import Enum
from functools import partial, wraps
from typing import Annotated, Literal, TypedDict
from uuid import UUID

import pytest
from pydantic import BaseModel, Field
from pydantic_core import to_json

from handloom import Agent, Context, tool
from handloom.testing import Call
from handloom.tools.json_schema import schema_problems


class Colour(Enum):
    RED = "red"


class Address(BaseModel):
    street: str
    next: "Address | None" = None


@dataclass
class Point:
    x: float


class Row(TypedDict):
    cells: list[int]


LEAVES = {
    "int": -3,
    "float": 0.25,
    "bool": False,
    "str": "नमस्ते\n",
    "bytes": b"raw",
    "date": date(2026, 1, 2),
    "timedelta": timedelta(hours=1),
    "Decimal": Decimal("0.10"),
    "UUID": UUID(int=7),
    "Colour": Colour.RED,
    "Literal['a', 'b']": "b",
    "set[int]": {1, 2},
    "Address": Address(street="a", next=Address(street="b")),
    "Point": Point(1.5),
    "Row": {"cells": [1]},
}
NAMES = ["json", "schema", "_id", "model_config", "copy", "数量", "function", "signature", "arg_x"]
TYPING = {"Annotated": Annotated, "Literal": Literal, "Field": Field, "Context": Context}


def typed_value(rng, depth=2):
    if not depth or rng.random() < 0.4:
        return rng.choice(list(LEAVES.items()))
    hint, value = typed_value(rng, depth - 1)
    return rng.choice(
        [
            (f"list[{hint}]", [value]),
            (f"dict[str, {hint}]", {"k": value}),
            (f"tuple[int, {hint}]", (1, value)),
            (f"tuple[{hint}, ...]", (value, value)),
            (f"{hint} | None", rng.choice([value, None])),
            (f"Annotated[{hint}, Field(description='A value.')]", value),
        ]
    )


def generated(seed):
    """A tool, the arguments for it, the values it must get, and the list of what it did get."""
    rng, got, values, sent, parts = random.Random(seed), [], {}, {}, []
    names = rng.sample(NAMES, rng.randint(0, 5))
    required = rng.randint(0, len(names))
    for index, name in enumerate(names):
        hint, values[name] = typed_value(rng)
        default = rng.choice(["values[{!r}]", "Field(values[{!r}])"]).format(name)
        hint = rng.choice([hint, repr(hint)])
        parts.append(f"{name}: {hint}" + (f" = {default}" if index >= required else ""))
        if index < required or rng.random() < 0.5:
            sent[name] = values[name]
    slash, star = sorted(rng.randint(0, len(parts)) for _ in range(2))
    context = rng.choice(["Context", "Context | None", "Annotated[Context, 1]"])
    parts[star:star] = ["*", f"ctx: {context}"]
    parts[slash:slash] = ["/"]
    source = (
        f"{rng.choice(['', 'from __future__ import annotations'])}\n"
        f"{rng.choice(['', 'async '])}def f(bound, {', '.join(parts)}) -> 'Unknown':\n"
        f"    got.append({{{', '.join(f'{name!r}: {name}' for name in names)}}})\n"
        f"    {rng.choice(['return', 'yield'])} bound\n"
    )
    scope = globals() | TYPING | {"values": values, "got": got}
    exec(source, scope)
    inner = scope["f"]
    function = rng.choice([inner, wraps(inner)(lambda *args, **kwargs: inner(*args, **kwargs))])
    function = rng.choice([partial(function, "mine"), function.__get__("mine")])
    return tool(name=f"f{seed}")(function), json.loads(to_json(sent)), values, got


async def test_a_generated_signature_is_called_with_equal_values():
    for seed in range(200):
        made, arguments, values, got = generated(seed)
        assert not schema_problems(made.schema.parameters, arguments), seed
        assert (await made.run(arguments, None)).value in ("mine", ["mine"]), seed
        assert got == [values], seed


@pytest.mark.parametrize("model", ["gpt-6-luna", "claude-sonnet-5-5", "gemini-3.5-flash"])
async def test_generated_signatures_pass_a_providers_rules(run, provider, model):
    cases = [generated(seed) for seed in range(30)]
    provider.script = {"clerk": [[Call(made.name, sent) for made, sent, *_ in cases], "Done."]}
    result = await run(Agent("clerk", model, tools=[case[0] for case in cases]))
    assert result.output == "Done.", result.detail
    assert [got for *_, got in cases] == [[values] for *_, values, _ in cases]
