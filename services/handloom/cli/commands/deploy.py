"""`deploy compose` and `deploy kubernetes`: from a team file to one container for each agent."""

import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from handloom.cli import options
from handloom.cli.terminal.text import say
from handloom.errors import HandloomError, UsageError

if TYPE_CHECKING:
    from handloom.cli.deploy.stack import Stack

_shared = options.group(
    click.argument("file", metavar="[FILE[:NAME]]", required=False),
    click.option(
        "--platform",
        metavar="NAME",
        help="With no FILE, write only NATS, Jaeger, the gateway and the projector, under this "
        "name. With a FILE, write only its agents, which join that platform.",
    ),
    click.option(
        "--out",
        type=click.Path(file_okay=False, path_type=Path),
        default="deploy",
        show_default=True,
        help="The folder to write.",
    ),
    options.app,
    click.option(
        "--source",
        help="Handloom's wheel, checkout or git+ URL. By default, where this one came from.",
    ),
    click.option(
        "--python",
        default=f"{sys.version_info.major}.{sys.version_info.minor}",
        show_default=True,
        help="The images' version of Python.",
    ),
    click.option(
        "--drain",
        type=click.IntRange(0, 86400),
        help="HANDLOOM_DRAIN for every service. Each is given 10 s more to stop.",
    ),
    click.option("--force", is_flag=True, help="Replace files that were edited. Secrets stay."),
)


@click.group()
def deploy() -> None:
    """Write the files that run a team as containers. Run it in the project's top folder."""


@deploy.command()
@_shared
def compose(**given: Any) -> None:
    """Write a Dockerfile and a Compose stack."""
    from handloom.cli.deploy.compose import files

    out = _generate(files, **given).out
    say(f"Start it with: cd {out} && docker compose up --build --wait")


@deploy.command()
@_shared
@click.option("--registry", default="localhost", show_default=True, help="Where images are kept.")
@click.option(
    "--tag",
    default="dev",
    show_default=True,
    help="The images' tag. Unless it is dev or latest, it also names the release.",
)
def kubernetes(registry: str, tag: str, **given: Any) -> None:
    """Write a Dockerfile and Kubernetes manifests."""
    from handloom.cli.deploy.kubernetes import files

    _check("--registry", registry, r"[a-z0-9][a-z0-9._:/-]*(?<!/)", "registry.example.com/me")
    _check("--tag", tag, r"\w[\w.-]{0,127}", "1.4.0")
    stack = _generate(lambda stack: files(stack, registry, tag), **given)
    say(f"Build the images with: sh {stack.out}/kubernetes/images.sh")
    say(f"Once the cluster can pull them: kubectl apply -k {stack.out}")
    platform = stack.joins or stack.name
    say(f"To reach the console: kubectl -n {platform} port-forward service/gateway 8080")


def _generate(
    files: Callable[["Stack"], dict[str, str]],
    *,
    file: str | None,
    platform: str | None,
    out: Path,
    app: str | None,
    source: str | None,
    python: str,
    drain: int | None,
    force: bool,
) -> "Stack":
    from handloom.cli.deploy import shared, writing
    from handloom.cli.deploy.image import Image, platform_files
    from handloom.cli.deploy.source import for_image
    from handloom.cli.deploy.stack import Stack
    from handloom.settings import Settings

    _check("--python", python, r"3\.\d+(\.\d+)?", "3.13")
    drain = round(Settings().drain) if drain is None else drain
    if file:
        stack = Stack.of(file, app, out, drain, platform)
    elif platform:
        stack = Stack.platform(platform, out, drain)
    else:
        raise UsageError("Give a team file, or --platform NAME for the shared services alone.")
    try:
        image = Image(stack.project.team_file, stack.out) if stack.project else None
        texts = (image.files if image else platform_files)(for_image(source, stack.out), python)
        texts |= shared.files(with_nats=not stack.joins) | files(stack)
        outcomes = {
            stack.out / name: writing.write(stack.out / name, text, force=force)
            for name, text in texts.items()
        }
        advice = _write_secrets(stack)
    except OSError as error:
        raise UsageError(f"Cannot use {error.filename}: {error.strerror}.") from None
    for path, outcome in outcomes.items():
        say(f"{outcome:9} {path}")
    for note in (*(image.notes() if image else ()), *advice):
        say(note)
    for name in stack.project.sandboxed if stack.project else ():
        say(f"{name} runs code: its container needs bubblewrap and user namespaces.", err=True)
    if conflicts := [str(path) for path, outcome in outcomes.items() if outcome == "conflict"]:
        raise HandloomError(
            f"Edited files were left as they are: {', '.join(conflicts)}. Merge each with the .new "
            "file beside it, first line included, or pass --force to replace them."
        )
    return stack


def _write_secrets(stack: "Stack") -> list[str]:
    """Returns what is left for the user to do."""
    from handloom.cli.deploy import writing
    from handloom.cli.deploy.variables import PRIVATE_KEY, TO_JOIN

    env, joining, advice = stack.out / ".env", stack.out / "join.env", []
    given = writing.complete_secrets(env, stack.generated, stack.keys)
    if not stack.project:
        writing.write_secrets(joining, {name: given[name] for name in TO_JOIN})
        advice.append(f"Each project that joins adds the lines of {joining} to its own .env.")
    if stack.joins and not given.keys() >= set(TO_JOIN):
        advice.append(f"Add the lines of the platform's join.env to {env}.")
    if stack.joins and PRIVATE_KEY in given:
        advice.append(
            f"{env} has the secrets of a platform of its own. Replace NATS_PASSWORD and the "
            f"HANDLOOM_ANSWER_ lines with the lines of join.env of {stack.joins}."
        )
    if blank := [name for name in stack.keys if name not in given]:
        advice.append(f"Put these keys in {env}: {', '.join(blank)}")
    return advice


def _check(option: str, value: str, pattern: str, example: str) -> None:
    if not re.fullmatch(pattern, value, re.ASCII):
        raise UsageError(f"{option} cannot be {value!r}. Write it like {example}.")


COMMANDS = [deploy]
