"""What model calls cost, in groups. The projector answers at `handloom.<tenant>.query.costs`."""

from datetime import date
from typing import Annotated, ClassVar

from pydantic import Field

from handloom_contracts.messages import Usage
from handloom_contracts.queries import Query
from handloom_contracts.values import Value

LABEL = "label:"
Grouping = Annotated[str, Field(pattern=r"^(user|team|agent|model|release|day|label:.{1,64})$")]


class CostsQuery(Query):
    """Usage in groups, in the order of their keys. Its items are `CostRow`."""

    name: ClassVar = "costs"

    limit: Annotated[int, Field(ge=1, le=10_000)] = 10_000
    """A page holds fewer if they are large."""
    cursor: Annotated[str, Field(max_length=16_384)] | None = None
    by: Annotated[list[Grouping], Field(max_length=8)] = []
    since: date | None = None
    """The first day to count, in UTC."""
    until: date | None = None
    """The last day to count."""


class CostRow(Value):
    keys: tuple[str, ...]
    """One for each grouping. It is empty where calls had no user, release or such label."""
    usage: Usage


class Costs(Value):
    by: tuple[str, ...]
    rows: list[CostRow]
    """By day, if they are grouped so, and then the dearest first."""
    total: Usage
