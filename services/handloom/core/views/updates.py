"""All the views of a thread's page at once, as what each event changes in them."""

from dataclasses import dataclass
from datetime import datetime

from handloom.core.views.branches import Branches
from handloom.core.views.items import Item
from handloom.core.views.status import thread_status
from handloom.core.views.summary import ThreadRecord
from handloom.core.views.timeline import Span, Timeline
from handloom.core.views.transcript import Transcript
from handloom_contracts.events import Event
from handloom_contracts.facts import Fact
from handloom_contracts.messages import Usage
from handloom_contracts.queries import ThreadStatus


@dataclass(slots=True)
class Overview:
    """The thread's status and usage, and which run is its current one."""

    status: ThreadStatus
    usage: Usage
    forked_from: str | None
    run_id: str
    team: str
    trace_id: str | None
    requested: datetime
    under_way: bool
    user: str | None
    labels: dict[str, str]
    releases: dict[str, str]


@dataclass(slots=True)
class Update:
    items: list[Item]
    ended: list[str]
    """The ids of the spans that end."""
    begun: list[Span]
    overview: Overview | None = None
    """None if it has not changed."""


class Updates:
    def __init__(self, thread_id: str) -> None:
        self._record = ThreadRecord(thread_id)
        self._transcript, self._branches, self._timeline = Transcript(), Branches(), Timeline()
        self._overview: Overview | None = None

    def add(self, event: Event[Fact]) -> Update:
        timeline, record = self._timeline, self._record
        items = self._branches.add(event, self._transcript.add(event))
        update = Update(items, timeline.end(event), timeline.begin(event))
        record.take(event, event.position, {})
        if run := record.current:
            overview = Overview(
                status=thread_status(run.status),
                usage=record.usage,
                forked_from=record.forked_from,
                run_id=run.run_id,
                team=run.team,
                trace_id=run.trace_id,
                requested=run.created,
                under_way=record.under_way,
                user=record.user,
                labels=record.labels,
                releases=run.releases,
            )
            if overview != self._overview:
                update.overview = self._overview = overview
        return update
