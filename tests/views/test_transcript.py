from datetime import timedelta

import pytest

from handloom.core.tasks import key_of
from handloom.core.views.items import Note, Reply, Task, Team, ToolCall
from handloom.core.views.transcript import Transcript
from handloom_contracts import facts, messages
from tests.views.given import (
    CLERK,
    TEAM,
    approved,
    ask,
    assigned,
    at,
    begun,
    calling,
    copied,
    ended,
    log,
    replied,
    requested,
    said,
    team_started,
    wants_refund,
)

INNER = "desk/inner#1"
REFUND = key_of("e3", "1")
"""The key of `wants_refund`'s call, when it follows `begun`."""


def items(*entries):
    """As a reader holds them in the end."""
    transcript, held = Transcript(), {}
    for event in log(*entries):
        held |= {item.id: item for item in transcript.add(event)}
    return sorted((item for item in held.values() if item.content), key=lambda item: item.run)


def contents(*entries):
    """What follows the user's message in a run that has begun."""
    return [item.content for item in items(*begun(), *entries)][1:]


def test_a_reply_is_a_draft_until_its_call_ends():
    assert contents(calling()) == [Reply("m", writing=True)]
    assert contents(calling(), replied("Done.")) == [Reply("m", "Done.")]


def test_a_takeover_replaces_the_lost_draft():
    assert contents(calling(), calling(), replied("Done.")) == [
        Note("cut_off"),
        Reply("m", "Done."),
    ]


@pytest.mark.parametrize(
    "message",
    [said(), said("Secret.", calls=(messages.ToolCall(id="1", name="leak"),))],
    ids=["format 2", "format 1"],
)
def test_a_refused_reply_is_never_something_said(message):
    refused = at(CLERK, facts.ModelReplied(message=message, feedback="Too rude."))
    assert contents(calling(), refused) == [Note("refused", detail="Too rude.")]


def test_a_paused_reply_is_continued_by_the_next_call():
    pause = at(CLERK, facts.ModelReplied(message=said("Searching.")))
    told = contents(calling(), pause, calling(), replied("Found."))
    assert told == [Reply("m", "Searching."), Reply("m", "Found.")]


@pytest.mark.parametrize(
    ("fact", "notes"),
    [
        (facts.Suspended(), []),
        (facts.Replied(), []),
        (
            facts.ModelFailed(model="m", reason="overloaded", detail="529"),
            [Note("model_failed", ("m",), "overloaded", "529")],
        ),
        (facts.Compacted(message=said("So far."), turns=4), [Note("compacted", detail="4 turns")]),
        (
            facts.Routed(choices=(facts.Choice(target="a"),), reason="Fits."),
            [Note("routed", ("a",), detail="Fits.")],
        ),
        (facts.HandedOff(handoff=facts.Handoff(target="a")), [Note("handed_off", ("a",))]),
        (facts.Failed(reason="error", detail="Boom."), [Note("failed", (), "error", "Boom.")]),
    ],
)
def test_a_call_that_says_nothing_leaves_no_draft(fact, notes):
    assert contents(calling(), at(CLERK, fact)) == notes


def test_an_edited_call_shows_what_ran_once_it_has():
    approval = wants_refund(), ask(call=REFUND), approved(arguments={"amount": 9})
    start = at(CLERK, facts.ToolStarted(call=REFUND, tool="refund"))
    finish = at(CLERK, facts.ToolFinished(call=REFUND, tool="refund", message=said("Paid.")))
    assert contents(*approval)[0].edited is None
    assert contents(*approval, start, finish) == [
        ToolCall("refund", '{"amount":900}', edited='{"amount":9}', result="Paid."),
        Note("answered", ("ana",), "approve", '{"amount":9}'),
    ]


def test_an_edit_that_could_not_be_used_is_not_shown_as_run():
    bad_edit = wants_refund(), ask(call=REFUND), approved(arguments={"amount": "x"})
    again = ask("q2", REFUND, problem="amount: not a number"), approved("q2")
    start = at(CLERK, facts.ToolStarted(call=REFUND, tool="refund"))
    assert contents(*bad_edit, *again, start)[0].edited is None

    good_edit = wants_refund(), ask("q0", REFUND), approved("q0", {"amount": 9})
    assert contents(*good_edit, *bad_edit[1:], *again, start)[0].edited == '{"amount":9}'


def test_a_reader_that_joins_late_still_gets_a_calls_result():
    finish = facts.ToolFinished(call="key", tool="refund", message=said("No.", failed=True))
    [item] = items(at(CLERK, finish))
    assert item.content == ToolCall("refund", result="No.", failed=True)


def test_a_queued_message_is_marked_and_sits_after_the_run_under_way():
    _, reply, _, queued = items(*begun(), requested("More.", "r2"), replied("One."), ended())
    assert (reply.content.text, queued.content) == ("One.", Task("More.", False, (), queued=True))


def test_a_queued_message_that_is_cancelled_keeps_its_end():
    cancelled = ended("cancelled", run="r2")
    _, _, task, end = items(*begun(), requested("More.", "r2"), cancelled, replied("One."))
    assert (task.content.queued, end.content.status, end.run) == (False, "cancelled", task.run)


def test_a_message_that_steers_moves_into_the_run():
    steered = at(CLERK, facts.Steered(request="r2"))
    told = contents(requested("More.", "r2"), replied("One."), steered, replied("Two."))
    assert told == [
        Reply(None, "One."),
        Task("More.", False, (), queued=False),
        Note("steered"),
        Reply(None, "Two."),
    ]


def test_the_end_gives_the_output_unless_that_is_the_last_reply_in_view():
    assert contents(replied("Done."), ended(output="Done."))[-1].output == ""
    nested = team_started(INNER), replied("Done.", f"{INNER}/writer#1")
    _, team, reply, end = items(*begun(), *nested, ended(output="Done."))
    assert (reply.parent, end.content.output, end.content.seconds) == (team.id, "Done.", 4)


def test_the_member_that_failed_is_named_and_not_those_halted_after_it():
    why = {"reason": "error", "detail": "Boom."}
    failing = [
        team_started(INNER),
        at(f"{INNER}/bad#2", facts.Failed(**why)),
        at(INNER, facts.Halted(status="failed", **why)),
        at(f"{INNER}/good#1", facts.Failed(**why)),
        at(INNER, facts.TeamEnded(status="failed", **why)),
        ended("failed", **why),
    ]
    team, *_, end = contents(*failing)
    assert (team, end.cause) == (Team("inner", "failed", "error", f"{INNER}/bad#2"), team.cause)

    retried = at(TEAM, facts.RetryRequested()), assigned(f"{INNER}/bad#2")
    assert contents(*failing, *retried)[0] == Team("inner", "running")


def test_no_member_is_blamed_for_its_teams_budget():
    halted = at(TEAM, facts.Halted(status="failed", reason="budget"))
    end = contents(halted, at(CLERK, facts.Failed(reason="budget")), ended("failed", "budget"))[-1]
    assert (end.cause, end.limit) == ("", 0)


def test_an_incomplete_run_says_which_limit_to_raise():
    cut = at(INNER, facts.TeamEnded(status="incomplete", reason="max_turns", turns=5))
    end = contents(team_started(INNER), cut, ended("incomplete", "max_turns", turns=1))[-1]
    assert (end.cause, end.limit) == (INNER, 5)

    out_of_steps = ended("incomplete", "max_steps")
    retried = at(TEAM, facts.RetryRequested(max_steps=18))
    assert contents(out_of_steps)[-1].limit == 9
    assert contents(out_of_steps, retried, out_of_steps)[-1].limit == 18


def test_each_fork_of_a_fork_names_its_own_source():
    first = [copied(entry, "b", ancestors="a") for entry in begun()]
    forked = at(TEAM, facts.Forked())
    _, older, newer = items(*first, copied(forked, "b"), forked)
    assert (older.content.names, newer.content.names) == (("a",), ("b",))


def test_an_import_under_its_own_id_names_no_source():
    _, note = items(*(copied(entry, "t") for entry in begun()), at(TEAM, facts.Forked()))
    assert note.content == Note("forked")


def test_a_restore_is_noted():
    assert contents(at(TEAM, facts.Restored())) == [Note("restored")]


def test_a_forks_duration_leaves_out_the_time_before_the_fork():
    copies = [copied(entry, "source") for entry in begun()]
    events, transcript = log(*copies, at(TEAM, facts.Forked()), ended()), Transcript()
    later = [e.model_copy(update={"time": e.time + timedelta(days=3)}) for e in events[2:]]
    *_, [end] = (transcript.add(event) for event in [*events[:2], *later])
    assert end.content.seconds == 2
