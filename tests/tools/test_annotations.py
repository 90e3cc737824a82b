"""Annotations here are text, and some of their names exist only for type checkers."""

from __future__ import annotations

import math
import sys
import threading
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Annotated, NotRequired, Optional, TypedDict, Unpack

import pytest
from pydantic import BaseModel, Field

from handloom import UsageError, tool

if TYPE_CHECKING:
    import fractions as exact
    from decimal import Decimal

    from not_installed import Frame

    from handloom import Context

    Prices = list[Decimal]


@tool
def early(order: Later) -> str: ...


class Later(BaseModel, strict=True):
    due: date
    size: tuple[int, int]


class Tree(TypedDict):
    name: str
    children: NotRequired[list[Tree]]


def test_names_for_type_checkers_are_imported_only_if_a_parameter_needs_them():
    @tool
    def total(ctx: Context, prices: Prices, share: exact.Fraction) -> Frame: ...

    values = total.bind({"prices": ["0.10"], "share": "1/3"}, "the context")
    assert repr(values) == repr(
        {
            "prices": [sys.modules["decimal"].Decimal("0.10")],
            "share": sys.modules["fractions"].Fraction(1, 3),
            "ctx": "the context",
        }
    )
    assert "Decimal" not in globals()


def test_a_type_that_cannot_be_found_is_named():
    def missing(frame: Frame): ...

    def misspelt(day: daet): ...  # noqa: F821

    for function, name in (missing, "not_installed"), (misspelt, "daet"):
        with pytest.raises(UsageError, match=name):
            tool(function)


def test_local_types_and_those_inside_them():
    @dataclass
    class Line:
        item: str

    @dataclass
    class Order:
        lines: list[Line]

    def place(order: Order): ...

    assert tool(place).values({"order": {"lines": [{"item": "tea"}]}}) == {
        "order": Order([Line("tea")])
    }


def test_a_type_in_the_class_and_a_method_named_like_a_type():
    class Store:
        class Item(BaseModel):
            name: str

        def list(self, items: list[Item]): ...

    values = tool(Store().list).values({"items": [{"name": "tea"}]})
    assert values == {"items": [Store.Item(name="tea")]}


def test_a_strict_type_that_is_defined_further_down():
    values = early.values({"order": {"due": "2026-01-02", "size": [1, 2]}})
    assert values == {"order": Later(due=date(2026, 1, 2), size=(1, 2))}


def test_every_spelling_of_the_context():
    @tool
    def spelt(
        a: Context | None,
        b: Annotated[Context, "why"],
        c: Optional[Annotated[Context, 1]] = None,  # noqa: UP045
    ): ...

    assert spelt.schema.parameters["properties"] == {}
    assert spelt.bind({}, "ctx") == dict.fromkeys("abc", "ctx")


def test_typed_dicts_as_a_parameter_and_as_keywords():
    @tool
    def plant(tree: Tree | None, **other: Unpack[Tree]): ...

    arguments = {"tree": {"name": "a", "children": [{"name": "b"}]}, "name": "c"}
    assert plant.values(arguments) == arguments
    assert plant.schema.parameters["required"] == ["tree", "name"]


def test_defaults_of_every_kind():
    @tool
    def find(
        text: str = Field(description="What to find."),
        limit: int = Field(3, le=9),
        tags: list[str] = Field(default_factory=list),  # noqa: B008
        most: float = math.inf,
        stop: threading.Event | None = None,
    ): ...

    properties = find.schema.parameters["properties"]
    assert find.values({"text": "a"}) == {"text": "a", "limit": 3, "tags": [], "most": math.inf}
    assert (properties["text"]["description"], properties["limit"]["maximum"]) == (
        "What to find.",
        9,
    )
    assert "default" not in properties["most"]


def test_a_required_parameter_that_cannot_be_json_is_named():
    def wait(name: str, stop: threading.Event): ...

    with pytest.raises(UsageError, match=r"cannot give 'stop'.*functools\.partial"):
        tool(wait)
