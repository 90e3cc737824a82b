"""Streamed text, the timeline, and the updates that carry views to the console."""

from handloom.core.views.streamed_text import StreamedText
from handloom.core.views.timeline import Timeline
from handloom.core.views.updates import Updates
from handloom_contracts import facts
from handloom_contracts.deltas import Delta
from tests.views.given import (
    CLERK,
    approved,
    ask,
    assigned,
    at,
    begun,
    calling,
    ended,
    log,
    replied,
    said,
)


def shown(pieces, outcome, resumed=False):
    """The (offset, text) of each delta that a reader gets, from these pieces and then an event."""
    start, end = log(calling(), outcome)
    text = StreamedText()
    if resumed:
        text.skip(start)
    else:
        assert not list(text.before(start))
    deltas = [delta for piece in pieces for delta in text.delta(Delta.of(start, *piece))]
    return [(delta.offset, delta.text) for delta in (*deltas, *text.before(end))]


def test_repeats_and_gaps_are_left_out_and_the_stored_reply_completes_the_text():
    pieces = [(0, "One "), (0, "One "), (8, "three")]
    assert shown(pieces, replied("One two three")) == [(0, "One "), (4, "two three")]
    assert shown([(0, "One")], replied("One")) == [(0, "One")]


def test_text_that_is_refused_is_withdrawn_even_from_a_reader_that_resumed():
    refused = at(CLERK, facts.ModelReplied(message=said("Rude."), feedback="No."))
    assert shown([(0, "Rude.")], refused) == [(0, "Rude."), (0, "")]
    assert shown([], refused, resumed=True) == [(0, "")]


def test_a_paused_reply_keeps_its_text():
    pause = at(CLERK, facts.ModelReplied(message=said("Searching.")))
    assert shown([(0, "Search")], pause) == [(0, "Search"), (6, "ing.")]


def test_the_timeline_has_a_span_for_each_step_call_and_wait():
    events = log(
        assigned(),
        calling(),
        calling(),
        at(CLERK, facts.ModelReplied(message=said())),
        ask(),
        approved(),
        assigned(),
        at(CLERK, facts.ToolStarted(call="key", tool="refund")),
        at(CLERK, facts.ToolFinished(call="key", tool="refund", message=said())),
        replied("Done."),
    )
    timeline, begins, ends = Timeline(), [], {}
    for event in events:
        ends |= dict.fromkeys(timeline.end(event), event.position)
        begins += [(span, event.position) for span in timeline.begin(event)]
    assert {span.place for span, _ in begins} == {"desk/clerk"}
    assert [(span.kind, position, ends[span.id]) for span, position in begins] == [
        ("step", 1, 10),
        ("model", 2, 3),
        ("model", 3, 4),
        ("wait", 5, 6),
        ("tool", 8, 9),
    ]


def test_an_update_holds_only_what_its_event_changed():
    updates = Updates("t")
    turns = [replied(f"Turn {number}.") for number in range(100)]
    *_, turn, end = (updates.add(event) for event in log(*begun(), *turns, ended("incomplete")))
    assert ([item.content.text for item in turn.items], turn.overview) == (["Turn 99."], None)
    assert (end.overview.status, end.overview.under_way) == ("incomplete", False)
