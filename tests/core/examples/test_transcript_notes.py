"""How the transcript tells of waits, progress and pending calls."""

from datetime import timedelta

from handloom.core.views.items import Note, Task, ToolCall
from handloom.core.views.transcript import Transcript
from handloom_contracts import facts
from tests.core.examples.spec import (
    approves,
    clerk,
    finishes,
    given,
    signals,
    starts,
    tells,
    writes,
)
from tests.core.examples.test_background import PENDING, resumes, withdraws
from tests.core.examples.test_waits import WAITING


def shown(story, kind):
    transcript = Transcript()
    items = {item.id: item for event in story.events for item in transcript.add(event)}
    return [item.content for item in items.values() if isinstance(item.content, kind)]


def test_a_wait_says_until_when_and_its_signal_what_it_brought():
    story = given(clerk, *WAITING, signals(text="at the door"))
    waiting, signalled = shown(story, Note)
    assert (waiting.what, waiting.names) == ("waiting", ("parcel",))
    assert timedelta() < waiting.until - story.events[0].time <= timedelta(seconds=61)
    assert signalled == Note("signalled", ("parcel",), detail="at the door")


def test_a_steps_progress_replaces_its_last():
    notes = [writes("clerk", facts.Progressed(text=text)) for text in ("1 of 2", "2 of 2")]
    assert shown(given(clerk, *notes), Note) == [Note("progress", detail="2 of 2")]


def test_an_answered_call_is_shown_with_its_edit_and_as_no_message_of_the_users():
    story = given(clerk, *PENDING, approves(edit={"amount": 4}), resumes, starts(), finishes())
    assert [note.what for note in shown(story, Note)] == ["pending", "answered", "resumed"]
    assert len(shown(story, Task)) == 1
    assert shown(story, ToolCall)[-1].edited == '{"amount":4}'


def test_a_withdrawal_and_an_adoption_say_by_whom():
    assert shown(given(clerk, *PENDING, withdraws), Note)[-1] == Note("withdrawn", ("ana",))
    story = given(clerk)
    app = story.thread.run.request.data.app
    story.when(tells(facts.Adopted(app=app, release="v2")))
    assert shown(story, Note) == [Note("adopted", (app, "v2"))]
