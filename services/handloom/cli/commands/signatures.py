"""`keygen` and `verify`, for signed answers."""

import sys

import click

from handloom.cli import options
from handloom.cli.terminal.text import one_line, print_json, print_table, say
from handloom.errors import UsageError


@click.command()
@options.as_json
def keygen(as_json: bool) -> None:
    """Print a new key pair for signing answers."""
    from handloom.signing import new_private_key, public_key_of

    private = new_private_key()
    public = public_key_of(private)
    if as_json:
        print_json({"private_key": private, "public_key": public})
        return
    click.echo(f"# For the gateway alone:\nHANDLOOM_ANSWER_PRIVATE_KEY={private}")
    click.echo(f"# For every worker, and for auditors:\nHANDLOOM_ANSWER_PUBLIC_KEYS={public}")


@click.command()
@click.argument("export")
@click.option("--key", "given", multiple=True, help="By default, HANDLOOM_ANSWER_PUBLIC_KEYS.")
@click.option("--tenant", help="Where the answers were given. By default, the export's own.")
@options.as_json
def verify(export: str, given: tuple[str, ...], tenant: str | None, as_json: bool) -> None:
    """Check each answer in EXPORT with a public key, offline. Exits 1 if any fails."""
    from handloom.client.history.auditing import check_answers
    from handloom.client.history.exports import read_export
    from handloom.settings import Settings

    settings = Settings.read(answer_public_keys=" ".join(given) or None)
    if not (keys := settings.answer_public_keys):
        raise UsageError("Give the public key, with --key or in HANDLOOM_ANSWER_PUBLIC_KEYS.")
    recorded = read_export(sys.stdin.buffer if export == "-" else export)
    answers = list(check_answers(recorded, keys, tenant or recorded.tenant or settings.tenant))
    if as_json:
        print_json(answers)
    elif answers:
        rows = [(a.position, a.tool or "-", a.decision, a.by, a.role, a.verdict) for a in answers]
        print_table(
            ["POSITION", "TOOL", "DECISION", "BY", "ROLE", "SIGNATURE"],
            [[one_line(str(cell)) for cell in row] for row in rows],
        )
    else:
        say("The export holds no answers.")
    if any(answer.verdict in ("unsigned", "invalid") for answer in answers):
        raise SystemExit(1)


COMMANDS = [keygen, verify]
