"""What an app remembers of a user, for staff."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import JsonValue

from handloom.errors import NotFoundError
from handloom.gateway.access import Rule, allow
from handloom.gateway.bodies import JsonRoute
from handloom.gateway.parameters import Connected, Id
from handloom_contracts.memory import MemoryEntry
from handloom_contracts.values import Value

router = APIRouter(prefix="/users/{user}/memory", tags=["memory"], route_class=JsonRoute)

App = Annotated[str | None, Query(description="By default, the tenant's only app.")]


class MemoryValue(Value, extra="forbid"):
    value: JsonValue


@router.get("")
@allow(Rule.STAFF)
async def search_memory(
    client: Connected,
    user: Id,
    query: str = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    app: App = None,
) -> list[MemoryEntry]:
    """The entries that have words of the query, best first. With no query, the newest."""
    return await client.memory_search(user, query, limit, app=app)


@router.get("/{key}")
@allow(Rule.STAFF)
async def get_memory(client: Connected, user: Id, key: Id, app: App = None) -> MemoryValue:
    """One key's value."""
    absent = object()
    if (value := await client.memory_get(user, key, absent, app=app)) is absent:
        raise NotFoundError("Nothing is remembered under that key.")
    return MemoryValue(value=value)


@router.put("/{key}", status_code=204)
@allow(Rule.OPERATORS)
async def put_memory(
    client: Connected, user: Id, key: Id, body: MemoryValue, app: App = None
) -> None:
    """Stores a value in place of the key's last one."""
    await client.memory_put(user, key, body.value, app=app)


@router.delete("/{key}", status_code=204)
@allow(Rule.OPERATORS)
async def delete_memory(client: Connected, user: Id, key: Id, app: App = None) -> None:
    """Removes the entry, if there is one, and overwrites it on disk."""
    await client.memory_delete(user, key, app=app)
