import pytest

from handloom.core.views.requests import request_of
from handloom.core.views.results import result_of
from handloom.core.views.run_tracker import RunTracker
from handloom.errors import NotFoundError
from handloom_contracts import facts
from handloom_contracts.messages import ToolCall
from tests.views.given import (
    CLERK,
    TEAM,
    ask,
    assigned,
    at,
    begun,
    copied,
    ended,
    log,
    paused,
    replied,
    requested,
    said,
    team_started,
)

INNER = "desk/inner#1"
CUT_OFF = [
    *begun(),
    team_started(INNER),
    replied("Draft.", f"{INNER}/writer#1"),
    at(INNER, facts.TeamEnded(status="incomplete", reason="max_turns", message=said("Draft."))),
    ended("incomplete", "max_turns", "Draft."),
]


def test_an_incomplete_run_keeps_its_output_at_every_depth():
    result = result_of(log(*CUT_OFF))
    [inner] = result.teams
    assert (
        (result.status, result.output) == (inner.status, inner.output) == ("incomplete", "Draft.")
    )
    assert (result.outputs, inner.outputs) == ({"inner": ["Draft."]}, {"writer": ["Draft."]})


def test_a_retry_reopens_an_incomplete_run_and_its_teams():
    retried = at(TEAM, facts.RetryRequested()), assigned(f"{INNER}/writer#2"), paused()
    result = result_of(log(*CUT_OFF, *retried))
    assert (result.status, result.teams) == ("waiting", [])


def test_messages_hold_what_was_said_without_calls_or_refused_replies():
    refused = facts.ModelReplied(message=said("Secret."), feedback="No.")
    calling = facts.ModelReplied(message=said("Looking.", calls=(ToolCall(id="1", name="find"),)))
    result = result_of(log(*begun(), at(CLERK, refused), at(CLERK, calling), ended()))
    assert [(m.text, m.calls) for m in result.messages] == [("Refund me.", ()), ("Looking.", ())]


def request(entry):
    [event] = log(entry)
    return request_of(event, event.data.message)


def test_a_request_is_for_staff_unless_it_is_put_to_the_user():
    assert request(ask()).approver == "staff"
    assert request(ask(approver="user")).approver == "user"
    assert request(ask(kind="question", tool="ask_user")).approver == "user"


@pytest.mark.parametrize(
    ("entry", "source"),
    [
        (ask(), None),
        (ask(forked_from="a"), "a"),
        (copied(ask(), "a"), "a"),
        (copied(ask(forked_from="a"), "b"), "b"),
        (copied(ask(), "t"), None),
        (copied(ask(), "t", ancestors="a b"), "b"),
    ],
)
def test_a_request_in_a_fork_names_the_source(entry, source):
    assert request(entry).forked_from == source


def tracked(run_id, *entries):
    tracker = RunTracker(run_id)
    for event in log(*entries):
        tracker.take(event)
    return tracker


def test_a_tracker_follows_the_latest_run_unless_it_is_given_one():
    two_runs = *begun(), ended(), *begun("r2")
    assert (tracked(None, *two_runs).run_id, tracked(None, *two_runs).ended) == ("r2", None)
    assert tracked("r1", *two_runs).ended.status == "completed"


def test_a_tracker_follows_a_message_into_the_run_that_it_steers():
    steered = at(CLERK, facts.Steered(request="r2"))
    assert tracked("r2", *begun(), requested(run="r2"), steered).run_id == "r1"


def test_a_tracker_refuses_an_erased_thread():
    with pytest.raises(NotFoundError, match="erased"):
        tracked("r1", *begun(), at("", facts.Erased()))
