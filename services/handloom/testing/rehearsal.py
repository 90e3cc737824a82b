"""Runs a node from the state before one event, as far as the next thing that it would record.

A step keeps nothing in memory, so it can be taken up anywhere, and each event is judged alone.
"""

from collections.abc import Awaitable, Callable
from typing import Final

from pydantic_core import from_json

from handloom.agents.environment import B, Environment, Pause
from handloom.agents.executor import perform
from handloom.agents.prompt_records import Parts, parts_in, prompt_of
from handloom.agents.turns import WITHHELD
from handloom.agents.view import view_of
from handloom.bus.blobs import filled
from handloom.client.history.exports import Export
from handloom.core.calls import Call
from handloom.core.tasks import NodeTask
from handloom.core.thread import Thread
from handloom.engine.packing import map_bulk
from handloom.errors import StepError
from handloom.models import Completion, Model, Prompt
from handloom.teams.app import App
from handloom.teams.function import Function
from handloom.testing.divergence import DivergenceError, compare, compare_prompts
from handloom.user_code.calling import describe
from handloom_contracts import facts
from handloom_contracts.events import Event
from handloom_contracts.facts import Fact
from handloom_contracts.messages import Message

_OF_A_CALL = (
    facts.ToolStarted | facts.ToolFinished | facts.Delegated | facts.Asked | facts.WaitStarted
)
_NOT_THE_CODES_DOING = ("timeout", "poison", "budget_")


async def rehearse(
    app: App,
    export: Export,
    thread: Thread,
    event: Event[Fact],
    reply: Event[Fact] | None,
    parts: Parts | None,
) -> bool:
    """Whether the event was a node's choice. `reply` is the outcome of a call that it announces.

    `parts` are those of the thread's prompts so far. Without them, prompts are not compared.
    """
    task = thread.task(event.run, event.task)
    if not thread.run or not isinstance(task, NodeTask) or thread.run.cancel or task.halt:
        return False
    if not _is_chosen(task, event.data):
        return False
    node = app.nodes.get(task.spec.name)
    # Another app's step is taken as given, and so is a function that needs a resource opened.
    is_foreign = task.start.app != thread.run.request.data.app
    if is_foreign or (not node and task.spec.name in app.remotes):
        return False
    if not node:
        raise DivergenceError(event, f"today's code has no node {task.spec.name!r}")
    if isinstance(node, Function) and node.resources:
        return False

    # Calls run side by side, and a message may be queued at any time. Neither is this event's.
    own = event.data.call if isinstance(event.data, _OF_A_CALL) else None
    calls = {key: call for key, call in task.calls.items() if call.result or key == own}
    view = thread._replace(run=thread.run.put(task._replace(calls=calls)), queue=())
    step = _Rehearsal(app, export, view, event, reply if _holds_reply(reply) else None)
    try:
        await step.record(await perform(node, step))
    except _Stop:
        pass
    except Pause:
        step.made.append(facts.Suspended())
    except StepError as error:
        step.made.append(facts.Failed(reason=error.reason, detail=describe(error)))
    except Exception as error:
        step.made.append(facts.Failed(reason="error", detail=f"{node.name}: {describe(error)}"))
    try:
        for recorded, today in zip(step.expected, step.made, strict=False):
            then = await map_bulk(recorded.data, step.load)
            compare(recorded, then, await map_bulk(today, step.load))
        if parts is not None:
            await _check_prompt(step, event, parts)
    except DivergenceError:
        # An export does not say what memory held, so code that read it cannot be judged.
        if not step.scratch_memory.was_read:
            raise
        return False
    return True


async def _check_prompt(step: "_Rehearsal", event: Event[Fact], parts: Parts) -> None:
    then, now = event.data, step.made[0]
    if not (isinstance(then, facts.ModelStarted) and isinstance(now, facts.ModelStarted)):
        return
    if not then.prompt or not now.prompt:
        return
    if (then.prompt.setup, then.prompt.messages) == (now.prompt.setup, now.prompt.messages):
        return
    known = {**parts, **parts_in(now.parts)}
    longest = known[then.prompt.setup]["longest_result"]
    view = (await view_of(step.run, step.path, 0, longest, step.load, {})).messages
    compare_prompts(event, prompt_of(then.prompt, known, view), prompt_of(now.prompt, known, view))


def loaded(export: Export, value: B) -> B:
    return filled(value, from_json(export.blobs[value.blob.digest])) if value.blob else value


def _is_chosen(task: NodeTask, fact: Fact) -> bool:
    """By the node's code, and not by the world."""
    if isinstance(fact, _OF_A_CALL):
        call = task.calls.get(fact.call)
        return not call or not (call.started or call.may_have_run or call.waits)
    if isinstance(fact, facts.Failed) and fact.reason.startswith(_NOT_THE_CODES_DOING):
        return False
    return isinstance(fact, facts.ModelStarted | facts.Called) or (
        isinstance(fact, facts.Outcome) and not fact.usage
    )


def _holds_reply(outcome: Event[Fact] | None) -> bool:
    """The log has a chooser's decision, a summary or a verdict, and not the words that made it."""
    match outcome.data if outcome else None:
        case facts.Replied(message=Message(), stop=False):
            return True
        case facts.ModelReplied(message=message, feedback=feedback):
            return not feedback or bool(message.blob) or message.text not in ("", WITHHELD)
    return False


class _Stop(BaseException):
    """Ends a rehearsal, past whatever the node's code catches."""


class _Rehearsal(Environment):
    def __init__(
        self,
        app: App,
        export: Export,
        thread: Thread,
        event: Event[Fact],
        reply: Event[Fact] | None,
    ) -> None:
        super().__init__(app, event.thread, event.run, event.task)
        self._export, self._thread = export, thread
        self.expected = [event, reply] if reply else [event]
        self.made: list[Fact] = []

    @property
    def thread(self) -> Thread:
        return self._thread

    async def record(self, fact: Fact) -> None:
        self.made.append(fact)
        if len(self.made) == len(self.expected) or not isinstance(fact, facts.ModelStarted):
            raise _Stop

    async def load(self, value: B) -> B:
        return loaded(self._export, value)

    async def complete(self, model: Model, prompt: Prompt, *, shown: bool) -> Completion:
        reply = self.expected[-1].data
        if not (
            isinstance(reply, facts.Replied | facts.ModelReplied) and reply.message and reply.usage
        ):
            raise _Stop
        message = (await self.load(reply.message)).model_copy(update={"data": None})
        paused = isinstance(reply, facts.ModelReplied) and not message.calls and not reply.feedback
        finish: Final = "tool_calls" if message.calls else "stop"
        return Completion(message, reply.usage, finish, None, paused=paused)

    async def invoke(self, call: Call, effect: Callable[[], Awaitable[Message]]) -> Message:
        raise _Stop

    async def back_off(self, model: Model, seconds: float, *, shared: bool = False) -> None:
        """The log already shows what came after the wait."""
