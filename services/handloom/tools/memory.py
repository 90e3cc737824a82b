"""The user's memory, as tools for a model."""

from typing import Annotated, Any

from pydantic import Field

from handloom.tools.function import Tool
from handloom.user_code.context import Context


async def memory_get(key: str, ctx: Context) -> Any:
    """Read what is remembered about this user under a key."""
    value = await ctx.memory.get(key)
    return "Nothing is remembered under that key." if value is None else value


async def memory_search(
    ctx: Context, query: str = "", limit: Annotated[int, Field(ge=1, le=50)] = 10
) -> Any:
    """Find what is remembered about this user from any conversation, best matches first.

    Args:
        query: Words to look for in keys and values. Leave it empty for the newest entries.
    """
    found = await ctx.memory.search(query, limit)
    return [{"key": each.key, "value": each.value} for each in found] or "Nothing was found."


async def memory_put(key: str, value: str, ctx: Context) -> None:
    """Remember a fact about this user for later conversations. It replaces the key's last value.

    Args:
        key: A short name for the fact, such as "language".
    """
    await ctx.memory.put(key, value)


async def memory_delete(key: str, ctx: Context) -> None:
    """Forget what is remembered about this user under a key."""
    await ctx.memory.delete(key)


def memory_tools(*, read_only: bool = False) -> list[Tool[..., Any]]:
    """Tools with which a model reads and, unless `read_only`, changes its user's memory."""
    tools: list[Tool[..., Any]] = [
        Tool(memory_get, read_only=True),
        Tool(memory_search, read_only=True),
    ]
    if not read_only:
        tools += [Tool(memory_put, idempotent=True), Tool(memory_delete, idempotent=True)]
    return tools
