"""The one place that turns a thread into what an agent sees.

Its own turns are its own, calls included. Everyone else's are labelled words of the user's, so
no provider is ever sent another's calls or reasoning. Routing is in nobody's view.

A stored prompt is this view at a position, so a change of wording here is a change of format.
"""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from handloom.agents import labels
from handloom.agents.environment import Heard
from handloom.core.conversation import Turn
from handloom.core.run import Run
from handloom.core.step import DECLINED
from handloom.core.tasks import TeamTask, parent_path
from handloom.teams.control_tools import transfer_name
from handloom_contracts.messages import Message, ToolCall
from handloom_contracts.topology import walk

Load = Callable[[Message], Awaitable[Message]]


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
    position: int
    longest_result: int


async def view_of(
    run: Run, path: str, position: int, longest_result: int, load: Load, heard: Heard
) -> View:
    """Of the step at `path`. `run` is as of `position`, and `heard` is a cache."""
    task, above = run.node(path), run.task(parent_path(path))
    team = above if isinstance(above, TeamTask) and not task.start.assignment.private else None
    me, turns = (task.start.app, task.spec.name), team.progress.conversation.turns if team else ()
    reader = _Reader(run, task.spec.name, turns, longest_result, load, heard)

    summary, summarised = task.summary, task.start.key
    if not summary and team:
        # A chooser's turns are among the results, but not in the conversation.
        earlier = turns if task.spec.name in team.spec.names else team.progress.results
        if own := next((turn for turn in reversed(earlier) if _has_summary(turn, me)), None):
            summary, summarised = own.summary, own.key
    first, covered = (summary.turns, summary.steps) if summary else (0, 0)

    older = [
        Block(
            await reader.own(turn, covered if turn.key == summarised else 0)
            if (turn.app, turn.member) == me
            else heard.get(turn.key) or await reader.heard(turn),
            number,
        )
        for number, turn in enumerate(turns[first:], first + 1)
    ]
    covered = covered if task.summary else 0
    newer = list(_rounds(await reader.loaded(task.steps[covered:]), len(turns), covered))

    goal = team.start.goal if team else task.start.goal
    goal_is_gone = summary and all(turn.message != goal for turn in turns[first:])
    head = await reader.loaded([goal] if not team or goal_is_gone else [])
    text = (await load(summary.message)).text if summary else ""
    if summary:
        head.append(_user(f"{labels.SUMMARY}\n{text}"))
    brief = await reader.briefing(task.start.brief if team else None)
    messages = [*head, *_flat(older), *brief, *_flat(newer)]
    return View(messages, text, older + newer, position, longest_result)


@dataclass
class _Reader:
    """Words each turn for one agent."""

    _run: Run
    _me: str
    _turns: Sequence[Turn]
    _longest: int
    _load: Load
    _heard: Heard
    _lookups: int = 0
    """How often a text has had something in it that looks like a label."""

    async def loaded(self, messages: Sequence[Message]) -> list[Message]:
        whole = [await self._load(each) if each.blob else each for each in messages]
        return [self._escaped(m) if m.role == "user" else _cut(m, self._longest) for m in whole]

    async def briefing(self, brief: Message | None) -> list[Message]:
        return [
            Message(role="user", text=f"{labels.BRIEF} {each.content}", media=each.media)
            for each in await self.loaded([brief] if brief else [])
        ]

    async def own(self, turn: Turn, covered: int) -> list[Message]:
        said = await self.loaded([*turn.steps[covered:], *_said(turn)])
        return [*await self.briefing(turn.brief), *map(_marked, said)]

    async def heard(self, turn: Turn) -> list[Message]:
        lookups, said = self._lookups, await self.loaded(_said(turn))
        if not turn.member:
            return said
        heard = list(self._labelled(turn, turn.member, await self.loaded(turn.steps), said))
        # What is escaped depends on who has spoken, and that changes.
        if _is_worth_keeping(turn) and lookups == self._lookups:
            self._heard[turn.key] = heard
        return heard

    def _labelled(
        self, turn: Turn, who: str, steps: list[Message], said: list[Message]
    ) -> Iterator[Message]:
        calls: dict[str | None, ToolCall] = {}
        for message in steps:
            if message.role == "assistant":
                calls = {call.id: call for call in message.calls}
            if message.agent is None:
                yield message
            # An agent that hands off gives no answer, so its work is passed on instead.
            elif turn.handoff and message.calls and message.text:
                yield self._label(who, message.text)
            elif turn.handoff and (call := calls.get(message.call_id)):
                declined = message.failed and message.text.startswith(DECLINED)
                if not declined and call.name != transfer_name(turn.handoff.target):
                    made = self._escape(f"{call.name}({call.arguments})")
                    yield self._label(f"{who} called {made}", message.content)
        for message in said:
            text = "\n".join([message.content, *(file.label for file in message.files)])
            label = self._label(f"{who}, cut short" if message.failed else who, text)
            yield label.model_copy(update={"media": message.media}) if message.media else label
        if failure := turn.failure:
            yield self._label(f"{who} did not finish ({failure.reason})", failure.detail)
        if turn.handoff and turn.handoff.target == self._me:
            yield _user(f"[{who} handed the conversation to you.]")

    def _label(self, label: str, text: str) -> Message:
        return _user(f"[{label}]: {self._escape(text)}")

    def _escaped(self, message: Message) -> Message:
        if (text := self._escape(content := message.content)) == content:
            return message
        return message.model_copy(update={"text": text, "data": None})

    def _escape(self, text: str) -> str:
        return labels.escaped(text, self._is_speaker)

    def _is_speaker(self, name: str) -> bool:
        self._lookups += 1
        return name in self._speakers

    @cached_property
    def _speakers(self) -> set[str]:
        members = (spec.name for spec in walk(self._run.request.data.team))
        return {name.casefold() for name in (*members, *(t.member or "" for t in self._turns))}


def _has_summary(turn: Turn, me: tuple[str, str]) -> bool:
    is_mine = (turn.app, turn.member) == me
    return bool(turn.summary and turn.order and is_mine and not turn.order.private)


def _is_worth_keeping(turn: Turn) -> bool:
    """A handoff reads differently to each listener, a failed turn may be retried, and blobs have a
    bounded cache of their own."""
    return not turn.handoff and not turn.failure and not any(m.blob for m in turn.said())


def _said(turn: Turn) -> list[Message]:
    return [turn.message] if turn.message else []


def _flat(blocks: list[Block]) -> list[Message]:
    return [message for block in blocks for message in block.messages]


def _user(text: str) -> Message:
    return Message(role="user", text=text)


def _marked(message: Message) -> Message:
    if message.failed and message.role == "assistant":
        return Message(role="assistant", text=f"{message.text}\n[This reply was cut short.]")
    return message


def _cut(message: Message, longest: int) -> Message:
    if message.role != "tool" or len(text := message.content) <= longest:
        return message
    note = f"\n[Cut here. The whole result has {len(text)} characters.]"
    return message.model_copy(update={"text": text[:longest] + note, "data": None})


def _rounds(steps: list[Message], turns: int, covered: int) -> Iterator[Block]:
    """Each reply with its results, so that no cut comes between them."""
    start = 0
    for end in range(1, len(steps) + 1):
        if end == len(steps) or steps[end].role == "assistant":
            yield Block(steps[start:end], turns, covered + end)
            start = end
