"""`run` and `submit`: give a task to a team, and follow it."""

import shlex
from typing import Any

import click

from handloom.cli import options, parsing
from handloom.errors import UsageError


@click.command()
@click.argument("file", metavar="FILE[:NAME]")
@click.argument("task", required=False)
@options.request_options
@options.scripted
@click.option("--processes", is_flag=True, help="Run each agent in a process of its own.")
@options.remote
@options.app
@options.wait
@options.as_json
def run(
    file: str,
    task: str | None,
    scripted: bool,
    processes: bool,
    remote: bool,
    app: str | None,
    wait: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Start what is needed, run one task and show it.

    A TASK of - is read from standard input. With --thread and no TASK, the thread's unfinished
    run is continued.
    """
    from contextlib import AsyncExitStack, nullcontext

    from handloom.cli import team_file
    from handloom.cli.follower import Follower
    from handloom.cli.processes.children import Children, workers
    from handloom.client.connecting import open_client
    from handloom.settings import Settings
    from handloom.worker import hosting

    settings = Settings.read(app=app)
    if not remote:
        team_file.check_local(settings, "run")
    if task is None and [name for name, value in given.items() if value] != ["thread"]:
        raise UsageError("Give a task, or only --thread ID to continue that thread's run.")
    follower = Follower(as_json=as_json, wait=wait)
    flags = {"--scripted": scripted, "--processes": processes, "--remote": remote}
    follower.resume = ["run", file, *filter(flags.get, flags), *(["--app", app] if app else [])]
    loaded = team_file.load_to_host(file, settings.app, scripted=scripted)
    request = None if task is None else parsing.request_of(loaded.team(), task, **given)

    async def body() -> None:
        async with AsyncExitStack() as stack:
            client = await stack.enter_async_context(open_client(settings))
            thread: str = (request and await client.thread_for(request)) or given["thread"]
            unfinished = None if request else (await client.snapshot(thread)).run_id
            if provider and unfinished:
                await team_file.skip_played(provider, client, thread, unfinished)
            children = await stack.enter_async_context(Children())
            if processes:
                await children.start(workers(file, loaded.app, f"--thread={thread}"))
            else:
                await stack.enter_async_context(hosting(loaded.app, settings, thread=thread))
            if scripted:
                follower.screen.note("Scripted: replies come from the file, not from a model.")
            run_id = request.request_id if request else unfinished
            await children.during(follower.follow_or_cancel(client, thread, run_id, request))

    with team_file.scripted(loaded) if scripted else nullcontext() as provider:
        follower.main(settings, body)


@click.command()
@click.argument("team")
@click.argument("task")
@options.request_options
@click.option("--detach", is_flag=True, help="Print the thread's id, and do not follow the run.")
@options.wait
@options.as_json
def submit(team: str, task: str, detach: bool, wait: bool, as_json: bool, **given: Any) -> None:
    """Give a task to a deployed team, and follow it.

    A TASK of - is read from standard input. Ctrl-C leaves the run going.
    """
    import asyncio

    from handloom.cli.follower import Follower
    from handloom.cli.processes.event_loop import with_client
    from handloom.cli.terminal.text import print_json, say
    from handloom.client import Client
    from handloom.client.connecting import open_client
    from handloom.settings import Settings
    from handloom_contracts.requests import Started

    request = parsing.request_of(team, task, **given)

    async def start(client: Client) -> Started:
        started = await client.submit(request)
        app = (await client.team(team)).app
        replicas = await client.replicas()
        if not any(replica.app == app and replica.threads is None for replica in replicas):
            say(f"No replica of {team} is live. The run waits for `handloom serve FILE`.", err=True)
        return started

    if detach:
        started = with_client(start)
        print_json(started) if as_json else say(started.thread_id)
        return
    settings, follower = Settings.read(), Follower(as_json=as_json, wait=wait)

    async def body() -> None:
        async with open_client(settings) as client:
            started = await start(client)
            try:
                await follower.follow(client, started.thread_id, started.run_id)
            except asyncio.CancelledError:
                cancel = shlex.join(["handloom", "cancel", started.thread_id])
                say(f"\nThe run goes on. To end it: {cancel}", err=True)
                raise

    follower.main(settings, body)


COMMANDS = [run, submit]
