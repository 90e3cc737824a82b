"""What a model was sent for one call, and what came back, worked out again from the log."""

from functools import partial
from typing import Any

from pydantic_core import to_jsonable_python

from handloom.agents.prompt_records import parts_in, prompt_of
from handloom.agents.view import view_of
from handloom.client.history.copying import read_thread
from handloom.client.threads import no_thread
from handloom.core.fold import fold
from handloom.engine.engine import Engine
from handloom.errors import NotFoundError
from handloom_contracts import facts
from handloom_contracts.events import Event
from handloom_contracts.messages import Message
from handloom_contracts.values import Value


class ModelCall(Value):
    """One call of a model. Its prompt is whole, with any hook's changes, in no provider's form."""

    thread_id: str
    position: int
    """Of its `model_started` event."""
    agent: str
    task: str
    settings: dict[str, Any]
    """The model's name, provider and options. Keys and headers' values are left out."""
    instructions: str
    tools: list[dict[str, Any]]
    output: dict[str, Any] | None
    """The schema that the answer had to fit."""
    messages: list[Message]
    reply: Message | None
    """What came back, even if it was cut short or sent back. Vetoed text is not stored."""
    problem: str
    """Why the call failed, or why its reply was sent back. Empty otherwise."""


async def model_call(engine: Engine, thread_id: str, position: int | None) -> ModelCall:
    if not (events := await read_thread(engine, thread_id)):
        raise no_thread(thread_id)
    calls = {e.position: e.data for e in events if isinstance(e.data, facts.ModelStarted)}
    position = max(calls, default=0) if position is None else position
    if position not in calls:
        nearest = sorted(sorted(calls, key=lambda at: abs(at - position))[:10])
        raise NotFoundError(
            f"Thread {thread_id!r} has no model call at position {position}. "
            f"Those nearest to it: {', '.join(map(str, nearest)) or 'none'}."
        )
    if not (reference := calls[position].prompt):
        raise NotFoundError("Handloom 0.1 made this call, and did not record its prompt.")

    started, load = events[position - 1], partial(engine.bus.blobs.load, thread_id)
    parts: dict[str, Any] = {}
    for at, call in calls.items():
        if call.parts and at <= position:
            parts |= parts_in(await load(call.parts))
    setup, view = parts[reference.setup], []
    if run := fold(events[: reference.at]).run:
        seen = await view_of(run, started.task, reference.at, setup["longest_result"], load, {})
        view = seen.messages
    prompt = prompt_of(reference, parts, view)
    reply, problem = _outcome(started, events[position:])
    return ModelCall(
        thread_id=thread_id,
        position=position,
        agent=started.agent or "",
        task=started.task,
        settings=parts[setup["settings"]],
        instructions=prompt.system,
        tools=to_jsonable_python(prompt.tools),
        output=to_jsonable_python(prompt.output),
        messages=list(prompt.messages),
        reply=reply and await load(reply),
        problem=problem,
    ).model_copy(deep=True)


def _outcome(started: Event[Any], later: list[Event[facts.Fact]]) -> tuple[Message | None, str]:
    for fact in (e.data for e in later if (e.run, e.task) == (started.run, started.task)):
        match fact:
            case facts.ModelStarted() | facts.Suspended():
                return None, "The call was lost with its worker."
            case facts.ModelFailed() | facts.Failed():
                return fact.message, f"{fact.reason}: {fact.detail}"
            case facts.ModelReplied():
                return fact.message, fact.feedback or ""
            case facts.Routed():
                decision = fact.model_dump(mode="json", include={"choices", "reason"})
                return Message(role="assistant", data=decision), ""
            case facts.Outcome() | facts.Compacted():
                return fact.message, ""
    return None, "The call has not ended."
