"""Runs the benchmarks: `python -m tests.benchmarks --help`."""

import resource
import tempfile
import time
import traceback
from dataclasses import asdict, replace
from pathlib import Path

import click

from tests.benchmarks import alone, log, patterns, report, side_by_side
from tests.benchmarks.contestants import PEERS
from tests.benchmarks.deployment import Handloom
from tests.benchmarks.figures import HANDLOOM, Measure, Row
from tests.benchmarks.processes import BUILD, cpu_seconds
from tests.benchmarks.sizes import TINY, Size

CONTESTANTS = {HANDLOOM: Handloom()} | PEERS
WORKLOADS = side_by_side.WORKLOADS | alone.WORKLOADS | log.WORKLOADS | patterns.WORKLOADS
USUAL = (*side_by_side.WORKLOADS, "takeover", "idle_memory", "help_time")


@click.command(epilog=f"With no workload named, it runs: {', '.join(USUAL)}.")
@click.argument("workloads", nargs=-1, type=click.Choice(WORKLOADS))
@click.option("--only", multiple=True, type=click.Choice(CONTESTANTS), help="Repeat for more.")
@click.option("--all", "everything", is_flag=True, help="Every workload, and the references too.")
@click.option("--markdown", is_flag=True, help="Print the tables as Markdown.")
@click.option("--tiny", is_flag=True, help="Only show that everything runs.")
@click.option(
    "--size",
    "changes",
    multiple=True,
    type=(click.Choice(asdict(TINY)), click.IntRange(1)),
    metavar="NAME N",
    help=f"Change one of: {', '.join(asdict(TINY))}.",
)
@click.option(
    "--output", type=Path, default=BUILD / "bench.json", help="A chart and Markdown go beside it."
)
def main(workloads, only, everything, markdown, tiny, changes, output):
    """Measure Handloom and its peers."""
    size = replace(TINY if tiny else Size(), **dict(changes))
    workloads = workloads or (WORKLOADS if everything else USUAL)
    only = only or [name for name in CONTESTANTS if everything or name not in report.REFERENCES]
    heats = [
        (workload, name)
        for workload in workloads
        for name in only
        if name == HANDLOOM or workload in PEERS[name].workloads
    ]
    if not heats:
        raise click.UsageError("None of these contestants does any of these workloads.")
    for _, name in heats:
        if name in PEERS:
            PEERS[name].install()
    # Thousands of calls at once need as many sockets.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 10_000)), hard))

    rows: dict[Measure, Row] = {}
    failures = []
    for workload, name in heats:
        figures = _measure(workload, name, size)
        if figures is None:
            failures.append((workload, name))
        for measure, value in figures or ():
            rows.setdefault(measure, Row(workload, measure)).values[measure.column or name] = value
    for row in rows.values():
        row.is_complete = row.workload not in dict(failures)
    failed = [f"{workload}: {name}" for workload, name in failures]
    show = report.print_markdown if markdown else report.print_table
    show([*rows.values()])
    click.echo("\nNATS ran with sync_interval: always, and Postgres with fsync on each commit.")
    report.write(output, [*rows.values()], size, failed)
    if failed:
        raise click.ClickException(f"The results leave out what failed: {'; '.join(failed)}.")


def _measure(workload: str, name: str, size: Size) -> list[tuple[Measure, float]] | None:
    """On servers and data of its own, with nothing else running. None if it failed."""
    click.echo(f"{workload}: {name} ... ", nl=False, err=True)
    start, cpu = time.monotonic(), cpu_seconds()
    BUILD.mkdir(exist_ok=True)
    # The system's temporary folder may be in memory, where a sync is free.
    with tempfile.TemporaryDirectory(prefix="bench-", dir=BUILD) as temporary:
        folder = Path(temporary)
        folder.chmod(0o711)  # Postgres may run as another user
        try:
            figures = list(WORKLOADS[workload](CONTESTANTS[name], folder, size))
        except Exception:
            logs = (log.read_text()[-6000:] for log in folder.rglob("output.log"))
            click.echo("\n".join(["failed", *logs]), err=True)
            traceback.print_exc()
            return None
    click.echo(f"{time.monotonic() - start:.0f} s, {cpu_seconds() - cpu:.0f} s of CPU", err=True)
    return figures


if __name__ == "__main__":
    main()
