"""The reference pages list all that the product has, and nothing that it lacks."""

import re
from pathlib import Path

import click

import handloom
from handloom.cli import main
from handloom.gateway import Tokens
from handloom.gateway.access import routes_of
from handloom.gateway.app import create_app
from handloom.settings import Settings

ROOT = Path(__file__).parents[2]


def listed(page):
    """All that stands as code in the first column of the page's tables."""
    cells = re.findall(r"^\| (.*?) \|", (ROOT / page).read_text(), re.MULTILINE)
    return [code for cell in cells for code in re.findall(r"`(.+?)`", cell)]


def commands(group, path=()):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))
        else:
            yield " ".join((*path, name))


def test_every_command_is_listed():
    rows = listed("docs/reference/cli.md")
    usages = [f"{row} " for row in rows]
    assert [c for c in commands(main) if not any(u.startswith(f"{c} ") for u in usages)] == []
    assert {row.split()[0] for row in rows if row[0].islower()} == main.commands.keys()


def test_every_setting_is_listed():
    ours = {name for name in listed("docs/reference/settings.md") if not name.startswith("OTEL_")}
    settings = {field.alias for field in Settings.model_fields.values()}
    # The model layer reads this one for itself.
    assert ours == settings | {"HANDLOOM_SCRIPTED_PROVIDER"}


def test_every_route_is_listed(client):
    served = {
        f"{method} {re.sub(r':[a-z]+}', '}', route.path)}"
        for route in routes_of(create_app(client, Tokens(["an-operators-token"], [])))
        # The folder of static files names no methods.
        for method in (route.methods or {"GET"}) - {"HEAD"}
    }
    rows = [row for row in listed("docs/reference/gateway.md") if re.match(r"[A-Z]+ [/T]", row)]
    assert {row.replace(" T", " /v1/threads/{thread_id}") for row in rows} == served


def test_every_method_of_the_client_is_listed():
    public = {name for name in vars(handloom.Client) if not name.startswith("_")}
    rows = [row for row in listed("docs/reference/api.md") if row.startswith("client.")]
    assert {row.removeprefix("client.") for row in rows} == public
