"""Runs an eval's trials on a server of its own, within a budget."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypedDict, Unpack

from anyio.from_thread import start_blocking_portal

from handloom.bus.local.server import local_server
from handloom.client import Client
from handloom.client.connecting import open_client
from handloom.core.views.requests import Request
from handloom.core.views.results import Result
from handloom.errors import UsageError
from handloom.evals.cases import Case, Scorer
from handloom.evals.doubles import Doubled, World
from handloom.evals.recordings import key_of
from handloom.evals.reports import Report, Trial
from handloom.evals.scorers import Events, Score, completed
from handloom.settings import Settings
from handloom.teams.app import App
from handloom.teams.member import Member
from handloom.user_code.callables import function_name
from handloom.user_code.calling import call, describe
from handloom.user_code.options import checked_count, checked_list
from handloom.worker.service import hosting
from handloom_contracts.messages import Usage
from handloom_contracts.requests import Started
from handloom_contracts.topology import Budget


class Options(TypedDict, total=False):
    scorers: Sequence[Scorer]
    """For every case, beside its own."""
    live: Collection[str]
    """The tools and members that really run, with their resources."""
    repeat: int
    concurrency: int
    max_cost: float | None
    """US dollars for the whole eval."""
    on_trial: Callable[[Trial], object]
    """Told of each trial as it ends."""


def evaluate(team: Member, cases: Sequence[Case], **options: Unpack[Options]) -> Report:
    """Runs each case on today's agents and their real models, and scores it.

    No tool, function or remote member runs unless `live` names it.
    """
    with start_blocking_portal() as portal:
        return portal.call(partial(evaluate_async, team, cases, **options))


async def evaluate_async(team: Member, cases: Sequence[Case], **options: Unpack[Options]) -> Report:
    """`evaluate`, on the caller's event loop."""
    return await Eval(App(team.name, [team]), team.name, cases, options).run()


class Eval:
    def __init__(self, app: App, team: str, cases: Sequence[Case], options: Options) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise UsageError(f"An eval has no option {min(unknown)!r}.")
        if not cases or not all(isinstance(case, Case) for case in cases):
            raise UsageError("An eval needs a list of at least one Case.")
        if (commonest := Counter(case.name for case in cases).most_common(1)[0])[1] > 1:
            raise UsageError(f"Two cases are named {commonest[0]!r}. Rename one.")
        repeat = checked_count("eval", "repeat", options.get("repeat", 1))
        self._at_once = checked_count("eval", "concurrency", options.get("concurrency", 4))
        self._live = checked_list("eval", "live", options.get("live", ()))
        self._team, self._options = team, options
        self.worlds = {f"trial-{n}": World(c, team) for n, c in enumerate([*cases] * repeat)}
        self.doubled = Doubled(app, self.worlds, self._live)
        self._limit, self._spent = options.get("max_cost"), 0.0
        self._scoring = 0.0
        """The most that one trial's judges have cost, which is kept back for the next one's."""

    async def run(self) -> Report:
        trials: dict[str, Trial] = {}
        waiting = list(self.worlds)

        async def take_turns(client: Client) -> None:
            while waiting:
                thread = waiting.pop(0)
                if not (trial := await self._trial(client, thread)):
                    return
                trials[thread] = trial
                self._options.get("on_trial", lambda _: None)(trial)

        async with AsyncExitStack() as stack:
            data = Path(stack.enter_context(TemporaryDirectory(prefix="handloom-")))
            url = stack.enter_context(local_server(data))
            # The environment's own settings may name a real deployment, so none is read.
            given = {"NATS_URL": url, "HANDLOOM_DATA": data, "HANDLOOM_DRAIN": 0}
            settings = Settings.model_validate(given)
            await stack.enter_async_context(hosting(self.doubled.app, settings, wait=0))
            client = await stack.enter_async_context(open_client(settings))
            # Under a budget, trials go one by one, so that each may use all that is left.
            at_once = self._at_once if self._limit is None else 1
            async with asyncio.TaskGroup() as group:
                for _ in range(at_once):
                    group.create_task(take_turns(client))
        done = [trials[thread] for thread in self.worlds if thread in trials]
        return Report(trials=done, skipped=len(self.worlds) - len(done), cost=self._spent)

    async def _trial(self, client: Client, thread: str) -> Trial | None:
        """None if the budget had no room for it."""
        world, began = self.worlds[thread], time.monotonic()
        case, own = world.case, self.doubled.app.teams[self._team].budget
        used = Usage()
        answers = list(case.answers) or [
            answer
            for asker, answer in world.recording.answers
            if not self.doubled.stands_in_for(asker)
        ]
        for sent, options in enumerate(world.runs(), 1):
            left = (
                None if self._limit is None else max(self._limit - self._spent - self._scoring, 0)
            )
            binds = left is not None and not (own and own.cost is not None and own.cost <= left)
            budget = Budget(cost=left) if binds else None
            result = await client.run(
                self._team, thread_id=thread, user=case.user, budget=budget, **options
            )
            runs = {result.run_id: result}
            while (request := _due(result, world, sent)) and (
                started := await self._answer(client, request, world, answers)
            ):
                # The answer to a background call starts a run of its own.
                result = runs[started.run_id] = await client.result(thread, started.run_id)
            for each in runs.values():
                used, self._spent = used + each.usage, self._spent + each.usage.cost
            if binds and result.stop_reason == "budget_cost":
                return None
            if result.status == "waiting":
                break
        seconds = time.monotonic() - began
        events = [event async for event in client.events(thread)]
        scorers = [completed, *self._options.get("scorers", ()), *case.scorers]
        scores = {name: await _score(s, result, events) for name, s in _by_name(scorers).items()}
        scoring = sum(score.usage.cost for score in scores.values() if score.usage)
        self._spent, self._scoring = self._spent + scoring, max(self._scoring, scoring)
        return Trial(
            case=case.name,
            status=result.status,
            output=result.output,
            scores={name: score.value for name, score in scores.items()},
            notes={name: score.note for name, score in scores.items() if score.note},
            unanswered=world.unanswered,
            cost=used.cost,
            unpriced_calls=used.unpriced_calls,
            seconds=seconds,
        )

    async def _answer(
        self, client: Client, request: Request, world: World, answers: list[Any]
    ) -> Started | None:
        """Answers in a person's place, if it can."""
        ids, role = (request.thread_id, request.id), request.approver
        rejection = world.recording.rejections.get(key_of(request.tool, request.arguments))
        if request.kind == "question" and answers:
            return await client.resolve(*ids, answers.pop(0), by="eval", role=role)
        if request.kind == "approval" and rejection is not None:
            return await client.reject(*ids, rejection, by="eval", role=role)
        # A real effect is never approved on nobody's behalf.
        if request.kind == "approval" and request.tool not in self._live:
            return await client.approve(*ids, by="eval", role=role)
        return None


def _due(result: Result, world: World, sent: int) -> Request | None:
    """The next request to answer. A background call waits as long as it did in the past thread."""
    if result.status == "waiting":
        return next(iter(result.requests), None)
    turns = world.recording.answered_after
    due = (r for r in result.pending if turns.get(key_of(r.tool, r.arguments), 0) <= sent)
    return next(due, None)


def _by_name(scorers: Sequence[Scorer]) -> dict[str, Scorer]:
    named: dict[str, Scorer] = {}
    for number, scorer in enumerate(scorers):
        name = function_name(scorer)
        named[f"{name} ({number})" if name in named else name] = scorer
    return named


async def _score(scorer: Scorer, result: Result, events: Events) -> Score:
    """A scorer that breaks fails its trial, and the other trials, which cost money, are kept."""
    try:
        given = await call(scorer, result, events)
        score = given if isinstance(given, Score) else Score(given)
        if not 0 <= float(score.value) <= 1:
            raise ValueError(f"it gave {score.value!r}, which is not from 0 to 1")
    except Exception as error:
        return Score(0, f"The scorer failed: {describe(error)}")
    return score._replace(value=float(score.value))
