"""Gathers a fan-out's items into one group, and says what input each branch or failure had."""

from dataclasses import replace

from handloom.core.tasks import parent_path
from handloom.core.views.items import Branch, End, FanOut, Item, Reply, Team
from handloom.core.views.summary import shortened
from handloom_contracts import facts
from handloom_contracts.events import Event
from handloom_contracts.messages import Message

_FEW = 5
"""Up to this many different members side by side are read best as a conversation."""
_INPUT_LENGTH = 200


class Branches:
    """Takes each event with the items that `Transcript` made of it."""

    def __init__(self) -> None:
        self._briefs: dict[tuple[str, str], Message] = {}
        """What a finished task passed on, by its team's path and its number."""
        self._requests: dict[str, tuple[int, str]] = {}
        """The position and the message of each run's request."""
        self._inputs: dict[str, str] = {}
        self._teams: dict[str, str] = {}
        self._groups: dict[str, Item] = {}
        self._branches: dict[str, Item] = {}
        """These four are by task path. A group's is that of its team."""
        self._halts: set[tuple[str, str, str]] = set()
        """By task path, reason and detail. The branches that a halt stops repeat the last two."""
        self._folded_last = False
        """The last reply is inside a group, so it does not stand for the run's answer."""

    def add(self, event: Event[facts.Fact], items: list[Item]) -> list[Item]:
        fact, changes = event.data, []
        if isinstance(fact, facts.RunRequested):
            self._requests[event.run] = event.position, shortened(fact.message, _INPUT_LENGTH)
        elif isinstance(fact, facts.RunStarted):
            self._briefs, self._inputs, self._teams = {}, {}, {}
            self._groups, self._branches, self._folded_last = {}, {}, False
        elif isinstance(fact, facts.Halted):
            self._halts.add((event.task, fact.reason, fact.detail))
        elif isinstance(fact, facts.FannedOut):
            changes += self._fan_out(event, fact)
        elif isinstance(fact, facts.TeamStarted):
            self._teams[fact.assignment.task] = items[-1].id
            changes += self._begin(event, fact.assignment)
        if isinstance(fact, facts.RunStarted | facts.RetryRequested):
            self._halts = set()
        changes += [self._placed(event, item) for item in items]
        if isinstance(fact, facts.Outcome):
            changes += self._end(event, fact)
        return changes + self._begin(event, fact.next) if fact.next else changes

    def _fan_out(self, event: Event[facts.Fact], fact: facts.FannedOut) -> list[Item]:
        members = tuple(dict.fromkeys(order.member for order in fact.orders))
        if len(fact.orders) == len(members) <= _FEW:
            self._groups.pop(event.task, None)
            return []
        path = event.task
        while path and path not in self._teams:
            path = parent_path(path)
        content = FanOut(members, len(fact.orders))
        self._groups[event.task] = group = self._item(event, self._teams.get(path), content)
        return [group]

    def _begin(self, event: Event[facts.Fact], order: facts.Assignment) -> list[Item]:
        task, team = order.task, parent_path(order.task)
        if brief := self._briefs.get((team, str(order.source))):
            given = brief if order.item is None else brief.item(order.item)
            self._inputs[task] = shortened(given, _INPUT_LENGTH)
        if task in self._branches:
            return self._move(task, "running")
        group = self._groups.get(team)
        if not (group and isinstance(fan := group.content, FanOut) and fan.begun < fan.size):
            return []
        self._groups[team] = replace(group, content=replace(fan, begun=fan.begun + 1))
        content = Branch(order.member, fan.begun + 1, self._inputs.get(task, ""))
        self._branches[task] = self._item(event, group.id, content)
        return [self._branches[task]]

    def _end(self, event: Event[facts.Fact], fact: facts.Outcome) -> list[Item]:
        passed_on = fact.handoff.payload if isinstance(fact, facts.HandedOff) else fact.message
        if passed_on and isinstance(fact, facts.Routed | facts.HandedOff):
            self._briefs[parent_path(event.task), event.task.rpartition("#")[2]] = passed_on
        if event.task not in self._branches:
            return []
        if not isinstance(fact, facts.TeamEnded | facts.Failed):
            return self._move(event.task, "completed")
        halted = (path for path, *why in self._halts if why == [fact.reason, fact.detail])
        if any(event.task.startswith(f"{path}/") for path in halted):
            return self._move(event.task, "cancelled")
        return self._move(event.task, "failed" if isinstance(fact, facts.Failed) else fact.status)

    def _move(self, task: str, status: str) -> list[Item]:
        """Gives a branch a new status, and its group the new counts."""
        item, group = self._branches[task], self._groups.get(parent_path(task))
        if not isinstance(branch := item.content, Branch) or branch.status == status:
            return []
        self._branches[task] = item = replace(item, content=replace(branch, status=status))
        if not (group and group.id == item.parent and isinstance(fan := group.content, FanOut)):
            return [item]
        ended = dict(fan.ended)
        for each, change in ((branch.status, -1), (status, 1)):
            if each != "running":
                ended[each] = ended.get(each, 0) + change
        group = self._groups[parent_path(task)] = replace(group, content=replace(fan, ended=ended))
        return [item, group]

    def _placed(self, event: Event[facts.Fact], item: Item) -> Item:
        """The item, inside its branch unless a nested team holds it more closely."""
        path = event.task if self._branches else ""
        while path and path not in self._branches and self._teams.get(path, "") != item.parent:
            path = parent_path(path)
        if path in self._branches and self._teams.get(path, "") != item.parent:
            item = replace(item, parent=self._branches[path].id)
        content, fact = item.content, event.data
        if isinstance(content, Reply):
            self._folded_last = item.parent is not None
        elif isinstance(content, End | Team) and content.cause:
            content = replace(content, input=self._input_of(event.run, content.cause))
        answer = fact.message if isinstance(fact, facts.RunEnded) else None
        if isinstance(content, End) and answer and self._folded_last:
            content = replace(content, output=answer.content)
        return item if content is item.content else replace(item, content=content)

    def _input_of(self, run_id: str, path: str) -> str:
        """The task's brief, or that of the nearest team above it, or else the user's message."""
        while path and path not in self._inputs:
            path = parent_path(path)
        return self._inputs[path] if path else self._requests.get(run_id, (0, ""))[1]

    def _item(self, event: Event[facts.Fact], parent: str | None, content: FanOut | Branch) -> Item:
        run, _ = self._requests.get(event.run, (event.position, ""))
        return Item(f"{event.position}.{content.kind}", run, parent, None, event.time, content)
