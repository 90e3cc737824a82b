"""What model calls have cost, in groups. The projector has the sums."""

import csv
import io
from collections.abc import Sequence
from datetime import date

from handloom.bus.bus import Bus
from handloom.client.listing import ask
from handloom_contracts.costs import LABEL, CostRow, Costs, CostsQuery
from handloom_contracts.messages import Usage
from handloom_contracts.queries import Page

_OWN = ("user", "team", "agent", "model", "release", "day")


async def costs(bus: Bus, by: str | Sequence[str], since: date | None, until: date | None) -> Costs:
    names = [name.strip() for name in by.split(",") if name.strip()] if isinstance(by, str) else by
    groupings = [n if n in _OWN or n.startswith(LABEL) else f"{LABEL}{n}" for n in names]
    terms = {"by": groupings, "since": since, "until": until}
    rows = (page := await ask(bus, Page[CostRow], CostsQuery, **terms)).items
    while page.cursor:
        rows += (
            page := await ask(bus, Page[CostRow], CostsQuery, cursor=page.cursor, **terms)
        ).items
    day = groupings.index("day") if "day" in groupings else None
    rows.sort(key=lambda row: ("" if day is None else row.keys[day], -row.usage.cost))
    total = {name: sum(getattr(row.usage, name) for row in rows) for name in Usage.model_fields}
    return Costs(by=tuple(groupings), rows=rows, total=Usage(**total))


def as_csv(report: Costs) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*map(_as_text, report.by), *Usage.model_fields])
    for row in report.rows:
        figures = dict(row.usage) | {"cost": f"{row.usage.cost:.9f}"}
        writer.writerow([*map(_as_text, row.keys), *figures.values()])
    return text.getvalue()


def _as_text(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, and a terminal obeys control codes."""
    cell = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in cell)
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
