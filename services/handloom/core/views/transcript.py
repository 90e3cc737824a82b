"""A thread's events as a conversation.

`Transcript.add` takes one event, and returns only the items that it adds or replaces, so following
a thread costs the same however long the thread is. It may be given the events of one run alone.
"""

from dataclasses import replace
from datetime import datetime
from typing import Any

from handloom.core.calls import expiry
from handloom.core.tasks import key_of, parent_path
from handloom.core.views.causes import Causes
from handloom.core.views.items import (
    Content,
    Download,
    End,
    Item,
    Note,
    Reply,
    Task,
    Team,
    ToolCall,
)
from handloom.core.views.results import said_in
from handloom.core.views.shortfalls import shortfall_of
from handloom_contracts import facts
from handloom_contracts.events import Event
from handloom_contracts.messages import Message


class Transcript:
    def __init__(self) -> None:
        self._changes: list[Item] = []
        self._tasks: dict[str, Item] = {}
        """The user's message of each run."""
        self._teams: dict[str, Item] = {}
        self._drafts: dict[str, Item] = {}
        """The replies that are being written. These and the teams are by task path."""
        self._calls: dict[str, Item] = {}
        self._edits: dict[str, str] = {}
        self._earlier_edits: dict[str, str] = {}
        """Approved arguments that have not run yet. These and the calls are by the call's key."""
        self._asked: dict[str, str] = {}
        """The key of the call that each open request is about."""
        self._background: dict[str, str] = {}
        """The same for the requests that outlive their run."""
        self._background_edits: dict[str, str] = {}
        self._progress: dict[str, str] = {}
        """The id of each step's latest note of progress, which its next one replaces."""
        self._causes = Causes()
        self._last_said = self._under_way = ""
        self._lineage: tuple[str, ...] = ()
        self._time: datetime | None = None
        """These two are those of the event before."""

    def add(self, event: Event[Any]) -> list[Item]:
        self._causes.take(event)
        if rule := _RULES.get(type(event.data)):
            rule(self, event)
        if self._teams and event.data.next:
            self._reopen_teams(event.data.next.task)
        self._lineage = event.lineage if event.origin else ()
        self._time = event.time
        changes, self._changes = self._changes, []
        return changes

    def _requested(self, event: Event[facts.RunRequested]) -> None:
        task = Note("resumed") if event.data.resumes else Task(*_parts(event.data.message))
        self._tasks[event.run] = self._put(event, task)

    def _started(self, event: Event[facts.RunStarted]) -> None:
        self._teams, self._calls, self._asked = {}, {}, {}
        self._edits, self._earlier_edits, self._progress = {}, {}, {}
        self._last_said, self._under_way = "", event.run
        self._dequeue(event.run)

    def _dequeue(self, run_id: str) -> None:
        if (task := self._tasks.get(run_id)) and isinstance(task.content, Task):
            self._change(self._tasks, run_id, queued=False)

    def _steered(self, event: Event[facts.Steered]) -> None:
        if (task := self._tasks.pop(event.data.request, None)) and isinstance(task.content, Task):
            self._changes.append(replace(task, content=None))
            self._put(event, replace(task.content, queued=False))
        self._put(event, Note("steered"))

    def _retried(self, event: Event[facts.RetryRequested]) -> None:
        self._under_way = event.run
        self._put(event, Note("retried"))

    def _forked(self, event: Event[facts.Forked]) -> None:
        # If this event is itself a copy, it and the one before share the later threads.
        source = self._lineage[: len(self._lineage) - len(event.lineage)][-1:]
        self._put(event, Note("forked", () if source == (event.thread,) else source))
        # A run's duration leaves out the time between the last copied event and the fork.
        gap = event.time - (self._time or event.time)
        self._tasks = {run: replace(t, time=t.time + gap) for run, t in self._tasks.items()}

    def _restored(self, event: Event[facts.Restored]) -> None:
        self._put(event, Note("restored"))

    def _model_started(self, event: Event[facts.ModelStarted]) -> None:
        if self._drop_draft(event):
            self._put(event, Note("cut_off"))
        draft = Reply(event.data.model, writing=True)
        self._drafts[event.task] = self._put(event, draft, str(event.position))

    def _model_replied(self, event: Event[facts.ModelReplied]) -> None:
        self._say(event)
        if event.data.feedback is not None:
            self._put(event, Note("refused", detail=event.data.feedback))
            return
        for call in event.data.message.calls:
            item = self._put(event, ToolCall(call.name, call.arguments))
            self._calls[key_of(event.id, call.id)] = item

    def _called(self, event: Event[facts.Called]) -> None:
        for call in event.data.message.calls:
            key = event.data.resumes or key_of(event.id, call.id)
            self._calls[key] = self._put(event, ToolCall(call.name, call.arguments))
            self._edits[key] = self._background_edits.pop(key, "")

    def _wait_started(self, event: Event[facts.WaitStarted]) -> None:
        signal = event.data.signal
        self._put(event, Note("waiting", (signal,) if signal else (), until=expiry(event)))

    def _signalled(self, event: Event[facts.Signalled]) -> None:
        said = event.data.message
        self._put(event, Note("signalled", (event.data.name,), detail=said.content if said else ""))

    def _progressed(self, event: Event[facts.Progressed]) -> None:
        note = Note("progress", detail=event.data.text)
        self._progress[event.task] = self._put(event, note, self._progress.get(event.task)).id

    def _withdrawn(self, event: Event[facts.Withdrawn]) -> None:
        self._background.pop(event.data.request, None)
        self._put(event, Note("withdrawn", (event.data.by,)))

    def _adopted(self, event: Event[facts.Adopted]) -> None:
        self._put(event, Note("adopted", (event.data.app, event.data.release)))

    def _model_failed(self, event: Event[facts.ModelFailed]) -> None:
        fact = event.data
        self._drop_draft(event)
        self._put(event, Note("model_failed", (fact.model,), fact.reason, fact.detail))

    def _compacted(self, event: Event[facts.Compacted]) -> None:
        self._drop_draft(event)
        self._put(event, Note("compacted", detail=f"{event.data.turns} turns"))

    def _request(self, event: Event[facts.Asked]) -> None:
        if event.data.background:
            self._background[event.data.request] = event.data.call
            self._put(event, Note("pending", (event.data.tool,)))
            return
        call = self._asked[event.data.request] = event.data.call
        # Asking again for a problem sets the last edit aside, and one before it stands.
        if event.data.problem:
            self._edits[call] = self._earlier_edits.get(call, "")
        else:
            self._earlier_edits[call] = self._edits.get(call, "")

    def _answered(self, event: Event[facts.Answered]) -> None:
        fact, call = event.data, self._asked.pop(event.data.request, "")
        answer = fact.message.content if fact.message else ""
        later = self._background.pop(fact.request, "")
        if fact.decision == "approve" and answer:
            (self._background_edits if later else self._edits)[later or call] = answer
        self._put(event, Note("answered", (fact.by,), fact.decision, answer))

    def _call_started(self, event: Event[facts.ToolStarted | facts.Delegated]) -> None:
        if edited := self._edits.pop(event.data.call, None):
            self._change(self._calls, event.data.call, edited=edited)

    def _call_finished(self, event: Event[facts.ToolFinished]) -> None:
        fact = event.data
        self._progress.pop(event.task, None)
        result, failed = fact.message.content, fact.message.failed
        files = _files(event.thread, fact.message)
        # The call is kept, as a retry may finish it again. Its result may be large, and is not.
        if (call := self._calls.get(fact.call)) and isinstance(call.content, ToolCall):
            finished = replace(call.content, result=result, failed=failed, files=files)
            self._changes.append(replace(call, content=finished))
        else:
            self._put(event, ToolCall(fact.tool, result=result, failed=failed, files=files))

    def _handed_off(self, event: Event[facts.HandedOff]) -> None:
        handoff = event.data.handoff
        self._say(event)
        payload = handoff.payload.content if handoff.payload else ""
        self._put(event, Note("handed_off", (handoff.target,), detail=payload))

    def _routed(self, event: Event[facts.Routed]) -> None:
        fact = event.data
        self._drop_draft(event)
        why = fact.message.text if fact.message and fact.message.text else fact.reason
        self._put(event, Note("routed", tuple(each.target for each in fact.choices), detail=why))

    def _failed(self, event: Event[facts.Failed]) -> None:
        self._say(event)
        self._put(event, Note("failed", reason=event.data.reason, detail=event.data.detail))

    def _team_started(self, event: Event[facts.TeamStarted]) -> None:
        assignment = event.data.assignment
        self._teams[assignment.task] = self._put(event, Team(assignment.member))

    def _team_ended(self, event: Event[facts.TeamEnded]) -> None:
        fact, cause = event.data, self._causes.of(event).task
        self._change(self._teams, event.task, status=fact.status, reason=fact.reason, cause=cause)

    def _reopen_teams(self, path: str) -> None:
        """After a retry, a team that had ended may be at work again."""
        while path := parent_path(path):
            team = self._teams.get(path)
            if team and isinstance(team.content, Team) and team.content.status != "running":
                self._change(self._teams, path, status="running", reason="", cause="")

    def _ended(self, event: Event[facts.RunEnded]) -> None:
        fact, task = event.data, self._tasks.get(event.run)
        if event.run != self._under_way:
            self._dequeue(event.run)
        output, structured, _ = _parts(fact.message) if fact.message else ("", False, ())
        output = "" if output == self._last_said else output
        seconds = (event.time - task.time).total_seconds() if task else 0.0
        cause, limit = self._causes.of(event)
        why = fact.status, fact.reason, fact.detail, cause, limit
        shortfall = shortfall_of(fact.reason, fact.detail)
        self._put(event, End(*why, output, structured, seconds, shortfall=shortfall))

    def _say(self, event: Event[facts.Fact]) -> None:
        message = said_in(event.data)
        if not message or not (message.content or message.media or message.files or message.failed):
            self._drop_draft(event)
            return
        draft = self._drafts.pop(event.task, None)
        model = draft.content.model if draft and isinstance(draft.content, Reply) else message.model
        files = _files(event.thread, message)
        reply = Reply(model, *_parts(message), cut_short=message.failed, files=files)
        item = self._put(event, reply, draft.id if draft else None)
        # A nested team is folded away, so its last reply does not stand for the run's answer.
        self._last_said = "" if item.parent else reply.text

    def _drop_draft(self, event: Event[facts.Fact]) -> bool:
        if draft := self._drafts.pop(event.task, None):
            self._changes.append(replace(draft, content=None))
        return draft is not None

    def _put(self, event: Event[facts.Fact], content: Content, id: str | None = None) -> Item:
        """Adds an item to the event's run, in the innermost nested team that the event is in."""
        path = parent_path(event.task) if self._teams else ""
        while path and path not in self._teams:
            path = parent_path(path)
        task = self._tasks.get(event.run)
        item = Item(
            id=id or f"{event.position}.{len(self._changes)}",
            run=task.run if task else event.position,
            parent=self._teams[path].id if path else None,
            agent=event.agent,
            time=event.time,
            content=content,
        )
        self._changes.append(item)
        return item

    def _change(self, items: dict[str, Item], key: str, **fields: Any) -> None:
        if (item := items.get(key)) and item.content:
            items[key] = replace(item, content=replace(item.content, **fields))
            self._changes.append(items[key])


def _parts(message: Message) -> tuple[str, bool, tuple[str, ...]]:
    """Its text, whether that is a value in JSON, and the names of its attachments."""
    structured = message.data is not None and not message.text
    return message.content, structured, tuple(m.name or m.media_type for m in message.media)


def _files(thread_id: str, message: Message) -> tuple[Download, ...]:
    return tuple(Download(thread_id, file.id, file.name, file.size) for file in message.files)


_RULES: dict[type, Any] = {
    facts.RunRequested: Transcript._requested,
    facts.RunStarted: Transcript._started,
    facts.Steered: Transcript._steered,
    facts.RetryRequested: Transcript._retried,
    facts.Forked: Transcript._forked,
    facts.Restored: Transcript._restored,
    facts.ModelStarted: Transcript._model_started,
    facts.ModelReplied: Transcript._model_replied,
    facts.ModelFailed: Transcript._model_failed,
    facts.Compacted: Transcript._compacted,
    facts.Called: Transcript._called,
    facts.WaitStarted: Transcript._wait_started,
    facts.Signalled: Transcript._signalled,
    facts.Progressed: Transcript._progressed,
    facts.Withdrawn: Transcript._withdrawn,
    facts.Adopted: Transcript._adopted,
    facts.Suspended: Transcript._drop_draft,
    facts.Asked: Transcript._request,
    facts.Answered: Transcript._answered,
    facts.ToolStarted: Transcript._call_started,
    facts.Delegated: Transcript._call_started,
    facts.ToolFinished: Transcript._call_finished,
    facts.Replied: Transcript._say,
    facts.HandedOff: Transcript._handed_off,
    facts.Routed: Transcript._routed,
    facts.Failed: Transcript._failed,
    facts.TeamStarted: Transcript._team_started,
    facts.TeamEnded: Transcript._team_ended,
    facts.RunEnded: Transcript._ended,
}
