"""Approvals that the conversation does not wait for."""

import pytest

from handloom.core import actions
from handloom.core.guards import AlreadyRecordedError
from handloom.core.inputs import background
from handloom.errors import ConflictError, UsageError
from handloom_contracts import facts
from handloom_contracts.messages import ToolCall
from tests.core.examples.spec import (
    answers,
    approves,
    asks,
    cancels,
    clerk,
    effect,
    finishes,
    forks,
    given,
    passes,
    replies,
    requests,
    said,
    starts,
    tells,
    wants,
    writes,
)

PAY = effect(background=True, request_timeout=60)
GUARDED = {"needs_approval": True}
DEFERRED = wants("pay"), asks(PAY, **GUARDED)
PENDING = (*DEFERRED, finishes(), replies("clerk"))


def resumes(story):
    asked = story.next_for("clerk").asked
    message = said(calls=(ToolCall(id="1", name=asked.tool),))
    story.when(writes("clerk", facts.Called(message=message, resumes=asked.call)))


def withdraws(story):
    story.when(tells(facts.Withdrawn(request=story.last(facts.Asked).request, by="ana")))


def test_the_model_hears_that_the_call_is_pending_and_the_request_outlives_the_run():
    story = given(clerk, *DEFERRED)
    assert story.next_for_call(PAY, **GUARDED).result.text.startswith("Pending")
    story.when(finishes(), replies("clerk"))
    assert (story.thread.run, len(story.thread.requests())) == (None, 1)


def test_an_identical_call_joins_it_and_another_asks_for_itself():
    story = given(clerk, *PENDING, requests(run="second"), wants("pay"))
    assert story.next_for_call(PAY, **GUARDED).result.text.startswith("Pending")
    assert story.next_for_call(PAY, arguments={"amount": 1}, **GUARDED).request.background


def test_two_identical_calls_that_race_make_one_request_and_their_number_is_bounded(monkeypatch):
    story = given(clerk, wants("pay", "refund"))
    first = story.next_for_call(PAY, **GUARDED).request
    story.when(writes("clerk", first)).refuses(writes("clerk", first), AlreadyRecordedError)
    monkeypatch.setattr(background, "MAX_PENDING", 1)
    story.refuses(asks(PAY, "refund", **GUARDED), UsageError, "the limit")


def test_the_answer_queues_a_run_that_makes_the_call_under_its_first_key():
    story = given(clerk, *PENDING).when(approves())
    story.then("clerk answered", "clerk run_requested", "clerk run_started -> clerk")
    story.refuses(approves(), ConflictError, "only once").when(resumes)
    assert story.call("pay")[1].key == story.last(facts.Asked).call
    assert story.next_for_call(PAY, **GUARDED) == actions.RunTool()
    assert story.when(starts(), finishes()).next_for("clerk") == actions.CallModel()


@pytest.mark.parametrize("ending", [answers("reject"), passes(60)])
def test_the_agent_is_told_of_a_rejection_or_an_expiry_too(ending):
    story = given(clerk, *PENDING, ending, resumes)
    assert story.next_for_call(PAY, **GUARDED).result.decision == "reject"


def test_an_interruption_does_not_replace_that_run_but_a_cancel_ends_it():
    story = given(clerk, *PENDING, approves())
    story.when(requests(run="second", if_busy="interrupt")).then("clerk run_requested")
    assert story.when(cancels(story.thread.run.id)).thread.pending == {}


def test_a_withdrawn_call_is_never_made_and_the_next_run_hears_so():
    story = given(clerk, *PENDING).when(withdraws, passes(60)).then("clerk withdrawn")
    story.refuses(approves(), ConflictError).refuses(withdraws, ConflictError, "not pending")
    assert "was withdrawn" in story.when(requests(run="second")).heard[-2]


def test_a_fork_doubts_a_pending_call_that_its_source_has_approved():
    story = given(clerk, *PENDING)
    position = story.thread.position
    story.given(approves(), forks(position), approves(), resumes)
    assert story.next_for_call(PAY, **GUARDED).request.kind == "outcome_unknown"
