"""Agents that a script answers for, in place of members that are served elsewhere."""

from handloom.core.teams.splicing import spliced
from handloom.teams.a2a.node import A2AAgent
from handloom.teams.agent import Agent
from handloom.teams.app import App

SCRIPTED_SUFFIX = "-scripted"
"""Ends an app's name under --scripted, so that its workers and real ones share no steps."""
_ANY_MODEL = "gpt-6-luna"


def stand_in(app: App, name: str) -> Agent:
    """It borrows a model from the app, whose provider's SDK is sure to be installed."""
    models = (node.models[0] for node in app.nodes.values() if isinstance(node, Agent))
    declared = app.remotes.get(name) or app.members[name]
    return Agent(name, next(models, _ANY_MODEL), description=declared.description)


def reached_by_url(app: App) -> list[str]:
    return [name for name, node in app.nodes.items() if isinstance(node, A2AAgent)]


def stand_in_for_all(app: App) -> None:
    """The stand-ins join this app, so they take no team's name from its real owner."""
    for name in [*reached_by_url(app), *(name for name in app.remotes if name not in app.members)]:
        app.members[name] = app.nodes[name] = stand_in(app, name)
    served = {name: app.members[name].spec() for name in app.remotes}
    app.teams = {name: spliced(team, served) for name, team in app.teams.items()}
