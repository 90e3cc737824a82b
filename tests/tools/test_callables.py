from functools import lru_cache, partial, partialmethod, update_wrapper, wraps
from types import MethodType

import pytest

from handloom import Agent, UsageError, tool
from handloom.testing import Call
from handloom.tools.base import ToolError


def shelf(store, item: str) -> str:
    """Finds an item."""
    return f"{store}/{item}"


def logged(function):
    @wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def by_position(function):
    return wraps(function)(lambda *args: function(*args))


class Finder:
    """Finds an item."""

    async def __call__(self, item: str, /) -> str:
        return f"north/{item}"


class Store:
    name = "north"

    def plain(self, item: str) -> str:
        """Finds an item."""
        return f"{self.name}/{item}"

    def within(self, store: str, item: str) -> str:
        """Finds an item."""
        return f"{store}/{item}"

    fixed = partialmethod(within, "north")
    method = tool(plain)
    cached = tool(lru_cache(plain))
    inside_classmethod = classmethod(tool(plain))
    outside_classmethod = tool(classmethod(plain))
    inside_staticmethod = staticmethod(tool(partial(shelf, "north")))
    outside_staticmethod = tool(staticmethod(partial(shelf, "north")))


CALLABLES = {
    "partial": partial(shelf, "north"),
    "keyword partial": partial(shelf, store="north"),
    "renamed partial": update_wrapper(partial(shelf, "north"), shelf),
    "partial of a wrapper": partial(logged(shelf), "north"),
    "wrapper of a partial": logged(update_wrapper(partial(shelf, store="north"), shelf)),
    "positional wrapper": by_position(Store().plain),
    "cached": partial(lru_cache(shelf), "north"),
    "object": Finder(),
    "partial of an object": partial(Finder()),
    **{name: getattr(Store(), name) for name in ("plain", "fixed", "method", "cached")},
    **{name: getattr(Store, name) for name in vars(Store) if "side_" in name},
}


@pytest.mark.parametrize("function", CALLABLES.values(), ids=CALLABLES)
async def test_any_callable_is_a_tool(function):
    made = tool(function)
    assert made.schema.description == "Finds an item."
    assert list(made.schema.parameters["properties"]) == ["item"]
    assert (await made.run({"item": "tea"}, None)).text == "north/tea"
    with pytest.raises(ToolError, match="store: Extra"):
        made.check({"item": "tea", "store": "south"})


def test_a_tool_is_named_after_what_is_behind_it():
    assert [tool(each).name for each in (partial(shelf, ""), Finder())] == ["shelf", "Finder"]


async def test_open_keywords_cannot_replace_what_is_bound():
    def search(user: str, *words: str, **filters: int):
        return [user, words, filters]

    made = tool(partial(search, "ana", tenant=1))
    result = await made.run({"words": ["a", "b"], "year": "2026"}, None)
    assert result.data == ["ana", ["a", "b"], {"tenant": 1, "year": 2026}]
    for name in "tenant", "user":
        with pytest.raises(ToolError, match=f"{name}: Extra"):
            made.check({name: 2})


def test_a_tool_keeps_its_options_under_a_partial_or_a_wrapper():
    @tool(name="pay", approval=True)
    def refund(shop: str, amount: int): ...

    for function in partial(refund, "north"), logged(refund), MethodType(refund, "north"):
        made = tool(timeout=5)(function)
        assert (made.name, made.approval, made.timeout) == ("pay", True, 5)


class Till:
    def __init__(self, limit):
        self.limit = limit

    def is_large(self, arguments):
        return arguments["amount"] > self.limit

    def find(self, amount, /):
        return f"found {amount} of {self.limit}"

    @tool(approval=is_large, recover=find)
    def pay(self, amount: int, /) -> str:
        return f"paid {amount} of {self.limit}"


async def test_each_object_has_its_own_tool_rule_and_recovery():
    small, large = Till(1).pay, Till(9).pay
    assert [await each.needs_approval({"amount": 5}) for each in (small, large)] == [True, False]
    assert await small.recover(**small.bind({"amount": 5}, None)) == "found 5 of 1"
    assert large(5) == Till.pay(Till(9), 5) == "paid 5 of 9"
    with pytest.raises(UsageError, match="Take it from an object"):
        Till.pay.schema  # noqa: B018


async def test_an_agent_calls_them(run, provider):
    calls = [Call("pay", {"amount": 5}), *(Call(n, {"item": "tea"}) for n in ("shelf", "Finder"))]
    provider.script = {"clerk": [calls, "Done."]}
    await run(Agent("clerk", "gpt-6-luna", tools=[Till(9).pay, partial(shelf, "south"), Finder()]))
    assert provider.requests[1].results == ["paid 5 of 9", "south/tea", "north/tea"]
