"""Options that several commands share."""

from collections.abc import Callable
from functools import reduce
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
app = click.option("--app", help="The scope of node names. By default, the file's name.")
budget = click.option(
    "--budget",
    multiple=True,
    metavar="NAME=N",
    help="A limit on model_calls, tool_calls, tokens, cost (US dollars) or seconds.",
)
effects = click.option(
    "--effects", is_flag=True, help="Let the copy call tools that have effects without asking."
)
health_host = click.option(
    "--health-host", default="127.0.0.1", show_default=True, help="The probes' address."
)
health_port = click.option(
    "--health-port", type=click.IntRange(1, 65535), help="Answer /healthz and /readyz here."
)
label = click.option("--label", multiple=True, metavar="NAME=VALUE", help="A label of the thread.")
limit = click.option("--limit", multiple=True, metavar="NAME=N", help="A team's or agent's turns.")
max_steps = click.option("--max-steps", type=int, metavar="N", help="The most steps of the run.")
remote = click.option(
    "--remote", is_flag=True, help="Allow hosting nodes on the server at NATS_URL."
)
scripted = click.option(
    "--scripted", is_flag=True, help="Answer model calls from the file's `script`."
)
host = click.option(
    "--host", default="127.0.0.1", show_default=True, help="The address to listen on."
)
port = click.option(
    "--port", type=click.IntRange(0, 65535), default=8080, show_default=True, help="0 picks one."
)
wait = click.option("--wait", is_flag=True, help="Wait for people to answer from elsewhere.")


def group(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """One decorator that adds all of `options`, in this order."""
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


# A command passes these on to `parsing.request_of`.
request_options = group(
    click.option("--thread", metavar="ID", help="The thread to continue. By default, a new one."),
    click.option("--data", is_flag=True, help="TASK is JSON, and is given as a structured value."),
    click.option("--attach", multiple=True, metavar="PATH", help="An image or a PDF."),
    click.option("--config", multiple=True, metavar="KEY=VALUE", help="An entry of ctx.config."),
    click.option("--user", metavar="ID", help="Whom the run is for. They own a new thread."),
    label,
    click.option(
        "--secret",
        multiple=True,
        metavar="NAME=VARIABLE",
        help="An entry of ctx.secrets, from an environment variable.",
    ),
    click.option(
        "--secret-reader", multiple=True, metavar="APP", help="Another app that may read them."
    ),
    budget,
    limit,
    max_steps,
    click.option(
        "--if-busy",
        type=click.Choice(["queue", "reject", "interrupt", "steer"]),
        help="What to do if the thread has a run under way. By default, queue.",
    ),
    click.option("--request-id", metavar="ID", help="A request that is repeated counts once."),
)
