"""A router with no model. The run's config steers it: try `--config plan=pro`."""

from handloom import Context, Graph, node


@node
def intake(ctx: Context) -> str:
    return f"Received: {ctx.task}"


@node
def forum(ctx: Context) -> str:
    return "Posted to the forum."


@node
def engineer(ctx: Context) -> str:
    return "Sent to the engineer on call."


def by_plan(ctx: Context) -> str:
    return str(ctx.config.get("plan", "free"))


team = Graph("helpdesk", [intake, forum, engineer], entry=intake)
team.route(intake, by_plan, {"free": forum, "pro": engineer})

task = "The export button does nothing."

script: dict[str, str] = {}
