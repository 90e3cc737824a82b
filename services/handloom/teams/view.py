"""The one place that turns a thread into what an agent sees.

Its own turns are its own, calls included. Everyone else's are attributed words of the user's, so
no provider is ever sent another's calls or reasoning. Routing is in nobody's view.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from handloom.core.conversation import Turn
from handloom.teams.step import Step
from handloom_contracts.facts import Compacted
from handloom_contracts.messages import Message, ToolCall


class Block(NamedTuple):
    """Messages that stand or fall together, and what a summary that ends with them covers."""

    messages: list[Message]
    turns: int
    steps: int = 0


class View(NamedTuple):
    messages: list[Message]
    summary: str
    blocks: list[Block]
    """What a new summary could replace, oldest first. The task is never lost to one."""


async def view_of(step: Step, longest_result: int) -> View:
    task, team = step.task, step.team
    me = task.spec.name
    shared = team is not None and not task.start.assignment.private
    turns = team.progress.conversation.turns if team and shared else ()
    summary, owner = task.summary, None
    if not summary and team and shared:
        # A chooser's turns are among the results, but not in the conversation.
        earlier = turns if me in team.spec.names else team.progress.results
        owner = next((turn for turn in reversed(earlier) if _has_summary(turn, me)), None)
        summary = owner.summary if owner else None

    async def loaded(messages: Sequence[Message]) -> list[Message]:
        return [_cut(await step.load(m) if m.blob else m, longest_result) for m in messages]

    first = summary.turns if summary else 0
    older = []
    for number, turn in enumerate(turns[first:], first + 1):
        if turn.member == me:
            brief = await loaded([turn.brief] if turn.brief else [])
            said = await loaded([*turn.steps[_covered(summary, turn is owner) :], *_said(turn)])
            older.append(Block([*map(_briefing, brief), *map(_own, said)], number))
        elif known := step.heard.get(id(turn)):
            older.append(Block(known[1], number))
        else:
            steps = await loaded(turn.steps) if turn.steps else []
            heard = list(_heard(turn, steps, await loaded(_said(turn)), me))
            older.append(Block(heard, number))
            if _is_worth_keeping(turn):
                step.heard[id(turn)] = turn, heard

    covered = _covered(summary, summary is task.summary)
    newer = list(_rounds(await loaded(task.steps[covered:]), len(turns), covered))

    goal = team.start.goal if team and shared else task.start.goal
    in_view = any(turn.message is goal for turn in turns[first:])
    head = await loaded([goal] if not shared or (summary and not in_view) else [])
    text = (await step.load(summary.message)).text if summary else ""
    if summary:
        head.append(_user(f"Summary of the conversation so far:\n{text}"))
    brief = await loaded([task.start.brief] if shared and task.start.brief else [])
    messages = [*head, *_flat(older), *map(_briefing, brief), *_flat(newer)]
    return View(messages, text, older + newer)


def _has_summary(turn: Turn, me: str) -> bool:
    return bool(turn.summary and turn.order and turn.member == me and not turn.order.private)


def _is_worth_keeping(turn: Turn) -> bool:
    """A handoff reads differently to each listener, and blobs have a bounded cache of their own."""
    return not turn.handoff and not any(m.blob or m.role == "tool" for m in turn.said())


def _covered(summary: Compacted | None, is_its_turn: bool) -> int:
    return summary.steps if summary and is_its_turn else 0


def _said(turn: Turn) -> list[Message]:
    return [turn.message] if turn.message else []


def _flat(blocks: list[Block]) -> list[Message]:
    return [message for block in blocks for message in block.messages]


def _user(text: str) -> Message:
    return Message(role="user", text=text)


def _briefing(brief: Message) -> Message:
    return Message(role="user", text=f"Your task now: {brief.content}", media=brief.media)


def _own(message: Message) -> Message:
    if message.failed and message.role == "assistant":
        return Message(role="assistant", text=f"{message.text}\n[This reply was cut short.]")
    return message


def _cut(message: Message, longest: int) -> Message:
    if message.role != "tool" or len(text := message.content) <= longest:
        return message
    note = f"\n[Cut here. The whole result has {len(text)} characters.]"
    return message.model_copy(update={"text": text[:longest] + note, "data": None})


def _heard(turn: Turn, steps: list[Message], said: list[Message], me: str) -> Iterator[Message]:
    if not (who := turn.member):
        yield from said
        return
    calls: dict[str | None, ToolCall] = {}
    for message in steps:
        if message.role == "assistant":
            calls = {c.id: c for c in message.calls if not c.name.startswith("transfer_to_")}
        if message.agent is None:
            yield message
        # An agent that hands off gives no answer, so its work is passed on instead.
        elif turn.handoff and message.calls and message.text:
            yield _user(f"[{who}]: {message.text}")
        elif turn.handoff and (call := calls.get(message.call_id)):
            yield _user(f"[{who} called {call.name}({call.arguments})]: {message.content}")
    for message in said:
        label = f"{who}, cut short" if message.failed else who
        yield Message(role="user", text=f"[{label}]: {message.content}", media=message.media)
    if failure := turn.failure:
        yield _user(f"[{who} did not finish ({failure.reason})]: {failure.detail}")
    if turn.handoff and turn.handoff.target == me:
        yield _user(f"[{who} handed the conversation to you.]")


def _rounds(steps: list[Message], turns: int, covered: int) -> Iterator[Block]:
    """Each reply with its results, so that no cut comes between them."""
    start = 0
    for end in range(1, len(steps) + 1):
        if end == len(steps) or steps[end].role == "assistant":
            yield Block(steps[start:end], turns, covered + end)
            start = end
