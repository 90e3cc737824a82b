"""What a thread's user sees."""

import pytest

from handloom import RoundRobin, node
from handloom.core.views.user.view import UserView, user_thread
from handloom_contracts import facts
from handloom_contracts.deltas import Delta
from handloom_contracts.messages import File, ToolCall
from tests.core.examples.spec import (
    a,
    answers,
    approves,
    asks,
    b,
    c,
    calls_model,
    cancels,
    clerk,
    effect,
    fails,
    finishes,
    given,
    passes,
    replies,
    requests,
    retries,
    said,
    tells,
    wants,
    writes,
)

BEGUN = ["user: Begin.", "queued", "running"]
FAILURE = facts.ModelFailed(model="m", reason="server", detail="Internal.", retry=True)


def items_of(story, view=None):
    view = view or UserView()
    return [item for event in story.events for item in view.add(event)]


def seen(story):
    """A line for each item since the run began."""
    words = {
        "message": "{role}: {text}",
        "confirmation": "{tool} {state}",
        "status": "{status}",
        "file": "{name}",
        "progress": "{text}",
    }
    lines = [words[item.kind].format(**dict(item)) for item in items_of(story)]
    assert lines[:3] == BEGUN
    return lines[3:]


def confirming(**traits):
    tool = effect(approver="user", request_timeout=60, **traits)
    return given(clerk, wants("pay"), asks(tool, needs_approval=True))


def test_only_speakers_are_heard_and_the_output_comes_once():
    story = given(RoundRobin("desk", [a, b], max_turns=2, speakers=[b]))
    story.when(replies("a", "Internal."), replies("b", "Hello."))
    assert seen(story) == ["assistant: Hello.", "completed"]


def test_others_give_only_progress_files_and_the_output():
    report = facts.Replied(message=said("Internal.", files=(File("a.csv", "1"),) * 2))
    story = given(RoundRobin("desk", [a, b], max_turns=2))
    story.when(writes("a", facts.Progressed(text="Half way.")), writes("a", report))
    assert seen(story.when(replies("b", "Done."))) == [
        "Half way.",
        "a.csv",
        "assistant: Done.",
        "completed",
    ]


def test_a_nested_speaker_says_only_its_output():
    inner = RoundRobin("inner", [a, b], max_turns=2, speakers=[a])
    story = given(RoundRobin("desk", [inner, c], max_turns=2, speakers=[inner]))
    story.when(replies("a", "Internal."), replies("b", "Output."))
    assert seen(story) == ["assistant: Output."]


def test_a_failed_run_has_no_output_and_no_reason():
    story = given(RoundRobin("desk", [a, b]), replies("a", "Internal."), fails("b"), retries())
    assert seen(story) == ["failed", "running"]


def test_a_reply_can_give_the_user_other_words():
    reply = facts.Replied(message=said("ValueError: internal", user_text="It failed."))
    assert seen(given(clerk, writes("clerk", reply))) == ["assistant: It failed.", "completed"]


def test_text_before_a_call_stays():
    reply = said("Let me look.", calls=(ToolCall(id="1", name="pay"),))
    story = given(clerk, calls_model(), writes("clerk", facts.ModelReplied(message=reply)))
    assert (seen(story), items_of(story)[-1].interim) == (["assistant: Let me look."], True)


def test_the_text_of_a_failed_call_is_withdrawn():
    story, view = given(clerk, calls_model()), UserView()
    items_of(story, view)
    call = story.events[-1]
    deltas = [Delta.of(call, *each) for each in [(0, "One"), (9, "gap"), (0, "One"), (0, "One 2")]]
    story.when(writes("clerk", FAILURE))
    pieces = [piece for each in (*deltas, story.events[-1]) for piece in view.add(each)]
    assert [(each.offset, each.text) for each in pieces] == [(0, "One"), (3, " 2"), (0, "")]
    # A reader who resumes may still hold that text.
    assert items_of(story, UserView(after=call.position)) == pieces[-1:]


def test_a_function_streams_and_an_agents_tool_does_not():
    for member, expected in ((node(name="clerk")(lambda ctx: ""), ["Hi"]), (clerk, [])):
        story, view = given(member), UserView()
        items_of(story, view)
        where = {"task": story.node("clerk").path, "agent": "clerk", "namespace": "", "model": ""}
        pieces = view.add(Delta(run="run", call=0, offset=0, text="Hi", **where))
        assert [each.text for each in pieces] == expected


@pytest.mark.parametrize(
    ("happening", "lines"),
    [
        (approves(role="user"), ["pay approved", "running"]),
        (answers("reject", "No.", role="user"), ["pay rejected", "user: No.", "running"]),
        (answers("reject", "Internal."), ["pay rejected", "running"]),
        (passes(61), ["pay expired", "running"]),
        (cancels(), ["pay withdrawn", "cancelled"]),
    ],
)
def test_a_confirmation_closes(happening, lines):
    assert seen(confirming().when(happening)) == ["pay open", "waiting_for_user", *lines]


def test_a_background_confirmation_outlives_its_run():
    story, view = confirming(background=True).when(finishes(), replies("clerk")), UserView()
    assert view.at_rest is None
    items_of(story, view)
    [request] = view.at_rest.requests
    story.when(tells(facts.Withdrawn(request=request.id, by="ana")))
    assert seen(story)[-2:] == ["completed", "pay withdrawn"]


def test_a_queued_run_waits_for_staff_too():
    story = given(clerk, wants("pay"), asks(effect(), needs_approval=True), requests("Well?", "b"))
    assert seen(story) == ["waiting_for_staff", "user: Well?", "queued", "waiting_for_staff"]
    whole = user_thread("thread", items_of(story))
    assert (whole.run_id, whole.status, len(whole.items)) == ("run", "waiting_for_staff", 2)


def test_a_run_that_resumes_has_no_message_from_the_user():
    story = given(clerk, wants("pay"), asks(effect(background=True), needs_approval=True))
    story.when(finishes(), replies("clerk", "Pending."))
    assert items_of(story)[-1].awaits_staff
    assert seen(story.when(approves()))[2:] == ["queued", "running"]


def test_a_message_that_steers_is_the_users():
    story = given(RoundRobin("desk", [a, b]), requests("Also.", "b", if_busy="steer"), replies("a"))
    assert seen(story) == ["user: Also.", "queued", "steered"]


def test_the_whole_thread_has_the_progress_of_its_open_run():
    story = given(clerk, writes("clerk", facts.Progressed(text="Half way.")))
    assert user_thread("thread", items_of(story)).progress == "Half way."
    assert user_thread("thread", items_of(story.when(replies("clerk")))).progress == ""


def test_large_values_are_loaded_only_where_they_may_be_shown():
    story, view = given(RoundRobin("desk", [a, b], speakers=[b])), UserView()
    read = []
    for event in story.when(replies("a"), replies("b")).events:
        read += [event.agent] if view.reads(event) and event.data.type == "replied" else []
        view.add(event)
    assert read == ["b"]
