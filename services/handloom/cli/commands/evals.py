"""`eval`: today's agents on past threads and written cases."""

import io
import runpy
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from handloom.cli import options, parsing
from handloom.cli.terminal.text import one_line, print_json, print_table, reserve_stdout, say
from handloom.errors import NotFoundError, UsageError

if TYPE_CHECKING:
    from handloom.client import Client
    from handloom.evals import Case, Comparison, Report, Trial
    from handloom.evals.reports import Figures


@click.command("eval")
@click.argument("file")
@click.argument("sources", metavar="[CASES]...", nargs=-1, type=Path)
@click.option(
    "--threads", type=click.IntRange(1, 500), metavar="N", help="Add the newest N threads."
)
@click.option("--status", help="Of those threads.")
@click.option("--user", metavar="ID", help="Those threads' owner.")
@options.label
@click.option("--search", metavar="TEXT", help="To find in those threads.")
@click.option("--live", multiple=True, metavar="NAME", help="A tool or member that really runs.")
@click.option("--repeat", type=int, default=1, metavar="N", help="Try each case N times.")
@click.option("--concurrency", type=int, default=4, metavar="N", help="Trials at once.")
@click.option("--max-cost", type=click.FloatRange(0), metavar="USD", help="For the whole eval.")
@click.option("--save", type=Path, metavar="PATH", help="Write the report there.")
@click.option("--against", type=Path, metavar="PATH", help="Compare with a saved report.")
@options.as_json
def eval_(file: str, sources: Sequence[Path], as_json: bool, **given: Any) -> None:
    """Try the team in FILE on CASES. Its models are real, and its tools are not.

    CASES are exports, folders of exports, and Python files that define `cases` or `scorers`. It
    exits 1 on a regression, or with nothing to compare against, on a case that fails.
    """
    import uvloop

    from handloom.evals import Report
    from handloom.evals.running import Eval, Options
    from handloom.teams.loading import load

    # The team's own code may print.
    output = reserve_stdout() if as_json else None
    baseline = Report.load(given["against"]) if given["against"] else None
    declared = load(file)
    cases, scorers = _read(sources)
    cases += _picked(declared.team(), given)
    numbers = count(1)

    def progress(trial: "Trial") -> None:
        verdict = "passed" if trial.passed else "failed"
        say(f"[{next(numbers)}/{len(run.worlds)}] {one_line(trial.case)}: {verdict}", err=True)

    chosen = Options(scorers=scorers, on_trial=progress, live=given["live"], repeat=given["repeat"])
    chosen |= Options(concurrency=given["concurrency"], max_cost=given["max_cost"])
    run = Eval(declared.app, declared.team(), cases, chosen)
    real = ["the agents' models, hooks and routing functions", *run.doubled.real]
    say(f"These really run: {'; '.join(real)}. Nothing else does.", err=True)
    report = uvloop.run(run.run())
    comparison = report.compare(baseline) if baseline else None
    if as_json:
        print_json({"report": report, "comparison": comparison}, output)
    else:
        _show(report, comparison)
    if given["save"]:
        report.save(given["save"])
    if report.skipped or (comparison.regressions if comparison else report.failures):
        raise SystemExit(1)


def _read(sources: Sequence[Path]) -> tuple[list["Case"], list[Any]]:
    from handloom.evals import Case
    from handloom.user_code.calling import describe

    cases: list[Case] = []
    scorers: list[Any] = []
    for source in sources:
        if not source.exists():
            raise NotFoundError(f"There is no {source}. Give an export, a folder or a Python file.")
        if source.suffix != ".py":
            cases += map(
                Case.from_export, sorted(source.glob("*.jsonl")) if source.is_dir() else [source]
            )
            continue
        try:
            names = runpy.run_path(str(source))
        except Exception as error:
            raise UsageError(f"{source}: {describe(error)}") from error
        if not names.keys() & {"cases", "scorers"}:
            raise UsageError(f"{source} has no cases. Add `cases = [Case(name, task)]`.")
        cases += names.get("cases", ())
        scorers += names.get("scorers", ())
    return cases, scorers


def _picked(team: str, given: dict[str, Any]) -> list["Case"]:
    from handloom.cli.commands.projector import projected
    from handloom.cli.processes.event_loop import with_client
    from handloom.evals import Case

    query = {name: given[name] for name in ("status", "user", "search")}
    query["labels"] = parsing.labels_of(given["label"])
    if not given["threads"] and not any(query.values()):
        return []

    async def body(client: "Client") -> list[Case]:
        async with projected(client):
            page = await client.threads(team=team, limit=given["threads"] or 20, **query)
        exports = [[line async for line in client.export_lines(t.thread_id)] for t in page.items]
        return [Case.from_export(io.BytesIO(b"".join(lines))) for lines in exports]

    return with_client(body)


def _show(report: "Report", comparison: "Comparison | None") -> None:
    from handloom.evals.reports import figures_of

    by_case = report.by_case()
    if comparison:
        rows = [
            [
                each.case,
                each.change,
                *map(" -> ".join, zip(_cells(each.before), _cells(each.after), strict=True)),
            ]
            for each in comparison.cases
        ]
    else:
        rows = [
            [
                name,
                f"{sum(t.passed for t in trials)} of {len(trials)} passed",
                *_cells(figures_of(trials)),
            ]
            for name, trials in by_case.items()
        ]
    print_table(["CASE", "RESULT", "SCORE", "COST", "TIME"], rows)
    for line in dict.fromkeys(line for trial in report.trials for line in _notes(trial)):
        say(one_line(line, 300))
    unpriced = sum(trial.unpriced_calls for trial in report.trials)
    cost = f"${report.cost:.4f}" + (
        f", and {unpriced} calls with no known price" if unpriced else ""
    )
    say(f"{len(by_case) - len(report.failures)} of {len(by_case)} cases passed, for {cost}.")
    if comparison:
        say(
            f"{len(comparison.improvements)} improved, and {len(comparison.regressions)} regressed."
        )
    if report.skipped:
        say(f"The budget had no room for {report.skipped} trials. Raise --max-cost.")


def _cells(figures: "Figures | None") -> list[str]:
    if not figures:
        return ["-"] * 3
    return [f"{figures.score:.2f}", f"${figures.cost:.4f}", f"{figures.seconds:.1f} s"]


def _notes(trial: "Trial") -> Iterator[str]:
    for name, score in trial.scores.items():
        if score < 1:
            yield f"{trial.case}: {name} scored {score:g}. {trial.notes.get(name, '')}"
    yield from (f"{trial.case}: nothing answered {call}" for call in trial.unanswered)


COMMANDS = [eval_]
