"""`costs`: what model calls have cost, in groups."""

from datetime import datetime
from typing import TYPE_CHECKING

import click

from handloom.cli import options
from handloom.cli.commands.projector import projected
from handloom.cli.terminal.text import print_json, print_table

if TYPE_CHECKING:
    from handloom.client import Client
    from handloom_contracts.costs import Costs
    from handloom_contracts.messages import Usage

_DAY = click.DateTime(["%Y-%m-%d"])


@click.command()
@click.option("--by", default="team", help="Any of user,team,agent,model,release,day,label:NAME.")
@click.option("--since", type=_DAY, metavar="YYYY-MM-DD", help="The first day to count, in UTC.")
@click.option("--until", type=_DAY, metavar="YYYY-MM-DD", help="The last day to count.")
@click.option("--csv", "csv", is_flag=True, help="Print CSV, for a spreadsheet.")
@options.as_json
def costs(
    by: str, since: datetime | None, until: datetime | None, csv: bool, as_json: bool
) -> None:
    """Show what model calls have cost."""
    from handloom.cli.processes.event_loop import with_client
    from handloom.client.costs import as_csv

    first, last = (time.date() if time else None for time in (since, until))

    async def body(client: "Client") -> "Costs":
        async with projected(client):
            return await client.costs(by, since=first, until=last)

    report = with_client(body)
    if as_json:
        print_json(report)
    elif csv:
        click.echo(as_csv(report), nl=False)
    else:
        names = report.by or ("",)
        rows = [[*(key or "-" for key in row.keys), *_cells(row.usage)] for row in report.rows]
        total = ["Total", *[""] * (len(names) - 1), *_cells(report.total)]
        header = [*map(str.upper, names), "CALLS", "INPUT", "OUTPUT", "COST"]
        print_table(header, [*(rows if report.by else ()), total])


def _cells(usage: "Usage") -> list[str]:
    cost = f"${usage.cost:,.4f}"
    if unpriced := usage.unpriced_calls:
        cost = f"{cost} + {unpriced:,} unpriced" if unpriced < usage.model_calls else "unpriced"
    return [f"{usage.model_calls:,}", f"{usage.input_tokens:,}", f"{usage.output_tokens:,}", cost]


COMMANDS = [costs]
