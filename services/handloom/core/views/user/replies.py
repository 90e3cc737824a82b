"""The replies that are meant for the user: the speakers', the run's output, and its files.

What a speaker writes before it calls a tool or hands off is a reply of its own, and stays. What
it wrote in a model call that failed, or in a reply that was refused, is withdrawn.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from handloom.core.tasks import key_of
from handloom.core.views.results import files_in, said_in
from handloom.core.views.user.items import UserFile, UserMessage, UserText
from handloom_contracts import facts
from handloom_contracts.deltas import Delta
from handloom_contracts.events import Event
from handloom_contracts.messages import Message
from handloom_contracts.topology import NodeSpec, TeamSpec


@dataclass(slots=True)
class _Draft:
    """A reply that a speaker may be writing."""

    agent: str
    opened: int
    """The position of the event that began its model call, or its function's step."""
    call: int
    text: str = ""

    @property
    def id(self) -> str:
        return f"{self.opened}r"


class Replies:
    """Of one run. The reader may hold text from an earlier connection, as far as `after`."""

    def __init__(self, run_id: str, team: TeamSpec, after: int) -> None:
        self.run_id, self._team, self._after = run_id, team, after
        self._speakers = {*team.speakers, *team.pattern.speakers(team.names)}
        self._drafts: dict[str, _Draft] = {}
        self._shown: set[str] = set()
        """Digests of the replies that the user has had, so that the output repeats none."""
        self._files: set[str] = set()

    def reads(self, event: Event[facts.Fact]) -> bool:
        """Whether the user may be given the event's message."""
        return bool(self._speaker(event.task))

    def add(self, event: Event[facts.Fact]) -> Iterator[UserMessage | UserText | UserFile]:
        fact = event.data
        for file in files_in(fact):
            if file.id not in self._files:
                self._files.add(file.id)
                yield UserFile(run=event.run, **file.model_dump(exclude={"base64"}))
        if isinstance(fact, facts.RunEnded):
            # The last reply of a team that did not finish is only talk among its members.
            output = fact.message if fact.status == "completed" else None
            if output and not _is_empty(output) and _digest(output) not in self._shown:
                yield message_of(event, "assistant", output)
        elif speaker := self._speaker(event.task):
            yield from self._of_speaker(event, speaker)
        if fact.next and (speaker := self._speaker(fact.next.task)):
            spec = self._team.children[speaker]
            # An agent's reply comes from its model. What its tools stream is not for the user.
            if isinstance(spec, NodeSpec) and not spec.model:
                self._drafts.setdefault(fact.next.task, _Draft(speaker, event.position, 0))

    def delta(self, delta: Delta) -> Iterator[UserText]:
        draft = self._drafts.get(delta.task) if delta.run == self.run_id else None
        if not draft or draft.call != delta.call or delta.offset > len(draft.text):
            return
        text = draft.text[: delta.offset] + delta.text
        if not draft.text.startswith(text):
            offset = len(draft.text) if text.startswith(draft.text) else 0
            draft.text = text
            yield self._piece(draft, offset, text[offset:])

    def _of_speaker(
        self, event: Event[facts.Fact], speaker: str
    ) -> Iterator[UserMessage | UserText]:
        fact = event.data
        ends_draft = isinstance(fact, facts.Metered | facts.ModelStarted | facts.Suspended)
        if not ends_draft or isinstance(fact, facts.Reported):
            return
        draft, said = self._drafts.pop(event.task, None), _reply_in(fact)
        if said and not _is_empty(said):
            self._shown.add(_digest(said))
            reply = message_of(event, "assistant", said)
            yield reply.model_copy(update={"agent": speaker, "id": draft.id if draft else reply.id})
        elif draft and (draft.text or draft.opened <= self._after):
            yield self._piece(draft, 0, "")
        if isinstance(fact, facts.ModelStarted) and not fact.summarising:
            self._drafts[event.task] = _Draft(speaker, event.position, event.position)

    def _speaker(self, task: str) -> str | None:
        """Only the outermost team has speakers. An agent that one calls as a tool is none."""
        team, _, step = task.rpartition("/")
        name = step.rpartition("#")[0]
        return name if team == self._team.name and name in self._speakers else None

    def _piece(self, draft: _Draft, offset: int, text: str) -> UserText:
        return UserText(run=self.run_id, id=draft.id, agent=draft.agent, offset=offset, text=text)


def message_of(
    event: Event[facts.Fact], role: Literal["user", "assistant"], message: Message
) -> UserMessage:
    return UserMessage(
        run=event.run,
        id=str(event.position),
        role=role,
        text=message.for_user,
        data=message.data,
        media=message.media,
        interim=isinstance(event.data, facts.ModelReplied),
        cut_short=message.failed,
        time=event.time,
    )


def _reply_in(fact: facts.Fact) -> Message | None:
    """A nested team that is a speaker says its output, and none of its members' talk."""
    if isinstance(fact, facts.TeamEnded):
        return fact.message if fact.status == "completed" else None
    return said_in(fact)


def _is_empty(message: Message) -> bool:
    return not (message.for_user.strip() or message.media)


def _digest(message: Message) -> str:
    return key_of(message.for_user, *(each.base64 for each in message.media))
