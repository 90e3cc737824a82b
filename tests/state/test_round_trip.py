"""Generated types and values read back as they were written, or are refused."""

import json
import math
import operator
import random
from collections import deque
from dataclasses import field, make_dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple
from uuid import UUID

import pytest
from pydantic import ConfigDict, Field, PlainSerializer, create_model
from typing_extensions import TypedDict

from handloom.errors import StepError
from handloom.teams.state import StateType
from tests.state.common import Stored


class Colour(Enum):
    RED = "red"
    TWO = 2


class Point(NamedTuple):
    x: int
    y: float


KEYS = [
    (int, [0, -1, 10**30]),
    (str, ["", "é 字", "NaN", "1"]),
    (date, [date(2024, 2, 29)]),
    (UUID, [UUID(int=7)]),
]
LEAVES = [
    *KEYS,
    (bool, [True, False]),
    (float, [1.0, -0.0, 1e300, math.inf, math.nan]),
    (bytes, [b"", b"text", b"\xff\x00"]),
    (datetime, [datetime(2024, 1, 2, 3, 4, 5, 6), datetime(2024, 1, 2, tzinfo=UTC)]),
    (timedelta, [timedelta(days=-1, microseconds=3)]),
    (Decimal, [Decimal("1.10"), Decimal("1E+30")]),
    (Colour, list(Colour)),
    (Path, [Path("a/b")]),
    (Point, [Point(1, 2.0)]),
    (Literal["a", 1], ["a", 1]),
    (int | bool | float | str, [1, True, 1.0, "1"]),
    (Annotated[int, PlainSerializer(lambda n: "hidden")], [3]),
]


def generate(rng, depth, loose):
    """A type and a value of it. With `loose`, the type may say less than the value needs."""
    if not depth:
        hint, values = rng.choice(LEAVES)
        return hint, rng.choice(values)
    hint, value = generate(rng, depth - 1, loose)
    key, keys = rng.choice(KEYS)
    options = rng.choice([{}, {"alias": "V"}, {"serialization_alias": "s"}, {"exclude": True}])
    config = ConfigDict(strict=rng.random() < 0.3, validate_by_name=True)
    model = create_model("Inner", __config__=config, v=(hint, Field(**options)))
    record = make_dataclass("Record", [("v", hint)], frozen=True, slots=rng.random() < 0.5)
    choices = [
        (list[hint], [value, value]),
        (tuple[hint, ...], (value,)),
        (tuple[int, hint], (1, value)),
        (deque[hint], deque([value])),
        (dict[key, hint], dict.fromkeys(keys, value)),
        (set[key], {keys[0]}),
        (hint | None, rng.choice([value, None])),
        (model, model(v=value)),
        (record, record(value)),
        (TypedDict("Entry", {"v": hint}), {"v": value}),
    ]
    vague = [(Any, value), (dict, {keys[0]: value}), (list, [value])]
    return rng.choice(vague if loose and rng.random() < 0.5 else choices)


def declare(rng, hint):
    return rng.choice(
        [
            lambda: create_model("State", f=(hint, None)),
            lambda: make_dataclass("State", [("f", hint, field(default=None))]),
            lambda: TypedDict("State", {"f": hint}),
        ]
    )()


def written_and_read(seed, loose):
    rng = random.Random(seed)
    hint, value = generate(rng, rng.randrange(4), loose)
    if rng.random() < 0.3:
        hint, value = Annotated[list[hint], operator.add] | None, [value]
    stored = Stored(StateType("t", declare(rng, hint)))
    state = stored.write({"f": value})
    json.dumps(stored.values, allow_nan=False)
    return value, state["f"] if isinstance(state, dict) else state.f


def test_a_value_of_its_exact_type_reads_back():
    for seed in range(300):
        written, read = written_and_read(seed, loose=False)
        assert repr(read).replace("TzInfo(0)", "datetime.timezone.utc") == repr(written), seed


def test_a_value_of_a_vague_type_reads_back_or_is_refused():
    refused = 0
    for seed in range(200):
        try:
            written, read = written_and_read(seed, loose=True)
        except StepError:
            refused += 1
        else:
            assert repr(read).replace("TzInfo(0)", "datetime.timezone.utc") == repr(written), seed
    assert 20 < refused < 150


@pytest.mark.parametrize(
    "value", [(1,), {1}, {1: 2}, b"x", math.nan, Colour.RED, object(), 10**5000], ids=type
)
def test_an_untyped_field_takes_only_json(value):
    with pytest.raises(StepError, match="Field 'f'"):
        StateType("t", TypedDict("State", {"f": Any})).update({"f": [value]})
