"""Whether an effect may run, or run again."""

import pytest

from handloom import Budget, RoundRobin
from handloom.core import actions, calls
from handloom.core.step import ToolTraits
from handloom.errors import ConflictError, ForbiddenError, MisfitEventError
from handloom_contracts import facts
from handloom_contracts.messages import Message
from tests.core.examples.spec import (
    answers,
    approves,
    asks,
    clerk,
    effect,
    finishes,
    forks,
    given,
    passes,
    retries,
    starts,
    suspends,
    tells,
    wants,
)

PAY, RUN = effect(fingerprint="v1"), actions.RunTool()
PAID = Message(role="tool", text="Paid.")
DECLINED = Message(role="tool", text="Declined.", failed=True)
GUARDED = {"needs_approval": True}
AWAITING_APPROVAL = wants("pay"), asks(PAY, **GUARDED)
CUT_OFF = wants("pay"), starts()
"""To any attempt but the one that announced it, a running call was cut off."""

desk = RoundRobin("desk", [clerk], budget=Budget(seconds=60))


def asked(action):
    return action.request.kind, action.request.approver


def test_a_call_is_checked_then_run_then_finished():
    story = given(desk, wants("pay"))
    assert story.next_for_call(PAY, checked=False) == actions.CheckCall()
    assert story.next_for_call(PAY) == RUN
    story.when(starts())
    assert story.next_for_call(PAY, tries=1, result=PAID) == actions.FinishCall(PAID)


def test_a_refused_call_is_an_error_result():
    action = given(desk, wants("pay")).next_for_call(PAY, refusal="Too much.")
    assert (action.result.text, action.result.failed) == ("Too much.", True)


@pytest.mark.parametrize("state", calls.State)
@pytest.mark.parametrize("trigger", [calls.Trigger.START, calls.Trigger.FINISH])
def test_a_call_that_waits_cannot_start_and_only_a_finished_one_cannot_finish(state, trigger):
    call = calls.Call("key", state=state)
    starting = trigger == calls.Trigger.START
    if state == "finished" or (starting and (call.waits or state == "answered")):
        with pytest.raises(MisfitEventError, match=f"cannot {trigger}"):
            call.moved(trigger)
    else:
        assert call.moved(trigger).state == ("running" if starting else "finished")


# Calls that were cut off.


@pytest.mark.parametrize("tool", [PAY, effect(approver="user"), ToolTraits("delegate")])
def test_a_call_that_was_cut_off_asks_staff(tool):
    assert asked(given(desk, *CUT_OFF).next_for_call(tool)) == ("outcome_unknown", "staff")


def test_an_idempotent_call_that_was_cut_off_runs_again():
    assert given(desk, *CUT_OFF).next_for_call(effect(idempotent=True)) == RUN


def test_a_tool_that_can_recover_is_asked_what_happened():
    story, tool = given(desk, *CUT_OFF), effect(recoverable=True)
    assert story.next_for_call(tool) == actions.Recover()
    assert story.next_for_call(tool, recovery="found", result=PAID) == actions.FinishCall(PAID)
    assert story.next_for_call(tool, recovery="nothing") == RUN
    assert asked(story.next_for_call(tool, recovery="failed")) == ("outcome_unknown", "staff")


@pytest.mark.parametrize("findings", [{"refusal": "No such tool."}, GUARDED])
def test_a_new_objection_does_not_hide_that_a_call_had_started(findings):
    action = given(desk, *CUT_OFF).next_for_call(PAY, **findings)
    assert asked(action) == ("outcome_unknown", "staff")


def test_approving_an_unknown_outcome_allows_one_more_try():
    story = given(desk, *CUT_OFF, asks(PAY), approves())
    assert story.next_for_call(PAY) == RUN
    assert asked(story.when(starts()).next_for_call(PAY)) == ("outcome_unknown", "staff")


@pytest.mark.parametrize("decision", ["reply", "reject"])
def test_any_other_answer_is_the_result(decision):
    story = given(desk, *CUT_OFF, asks(PAY), answers(decision, "It went through."))
    assert story.next_for_call(PAY) == actions.FinishCall(story.last(facts.Answered))


def test_a_late_result_closes_the_question_about_it():
    story = given(desk, *CUT_OFF, asks(PAY))
    assert story.next_for_call(PAY) == actions.Wait()
    assert story.next_for_call(PAY, tries=1, result=PAID) == actions.FinishCall(PAID)
    story.when(finishes()).then("clerk tool_finished -> clerk")
    story.refuses(approves(), ConflictError, "not open")


def test_a_failed_try_is_repeated_while_retries_are_left():
    story, tool = given(desk, *CUT_OFF), effect(idempotent=True, retries=1)
    assert story.next_for_call(tool, tries=1, result=DECLINED) == RUN
    assert story.next_for_call(tool, tries=2, result=DECLINED) == actions.FinishCall(DECLINED)


def test_a_last_timeout_is_an_error_only_where_a_new_call_would_be_harmless():
    story = given(desk, *CUT_OFF)
    assert story.next_for_call(effect(idempotent=True), tries=1).result.failed
    keyed = story.next_for_call(effect(idempotent=True, keyed=True), tries=1)
    in_a_thread = story.next_for_call(
        effect(recoverable=True), tries=1, recovery="nothing", runs_on=True
    )
    assert asked(keyed) == asked(in_a_thread) == ("outcome_unknown", "staff")


def test_a_retry_takes_up_an_interrupted_call_as_cut_off():
    story = given(desk, *CUT_OFF, passes(60), passes(3), retries())
    assert asked(story.next_for_call(PAY)) == ("outcome_unknown", "staff")


def test_a_retry_keeps_a_call_that_finished_and_reopens_its_neighbour():
    story = given(desk, wants("mail", "pay"), starts("mail"), finishes("mail"), passes(60))
    story.when(retries())
    assert story.next_for_call(PAY, "mail") == actions.Wait()
    assert story.next_for_call(PAY) == RUN


# Approvals.


@pytest.mark.parametrize("approver", ["staff", "user"])
def test_an_approval_goes_to_the_tools_approver_and_pauses_the_run(approver):
    story = given(desk, wants("pay")).when(asks(effect(approver=approver), **GUARDED))
    story.then("clerk asked", "clerk suspended", "desk run_paused")
    request = story.last(facts.Asked)
    assert (request.approver, request.message.data) == (approver, {"amount": 900})
    story.when(approves(role=approver)).then("clerk answered", "clerk assigned -> clerk")
    assert story.next_for_call(effect(approver=approver), **GUARDED) == RUN


def test_a_user_cannot_answer_for_staff_or_edit_arguments():
    given(desk, *AWAITING_APPROVAL).refuses(approves(role="user"), ConflictError, "for staff")
    own = given(desk, wants("pay"), asks(effect(approver="user"), **GUARDED))
    own.refuses(approves(role="user", edit={"amount": 1}), ConflictError, "cannot edit")


def test_a_role_answers_only_its_own_requests_and_staff_may_answer_for_the_user():
    tool = effect(approver="finance")
    story = given(desk, wants("pay"), asks(tool, **GUARDED))
    story.refuses(approves(), ForbiddenError, "in the role 'finance'")
    story.when(approves(role="finance"), starts())
    assert asked(story.next_for_call(tool, **GUARDED)) == ("outcome_unknown", "finance")
    tool = effect(approver="user")
    story = given(desk, wants("pay"), asks(tool, **GUARDED), approves())
    assert story.next_for_call(tool, **GUARDED) == RUN


def test_an_approval_does_not_hold_once_the_tool_names_another_approver():
    story = given(desk, wants("pay"), asks(effect(), **GUARDED), approves())
    action = story.next_for_call(effect(approver="finance"), **GUARDED)
    assert asked(action) == ("approval", "finance")


@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_a_forged_answer_counts_as_none_and_the_request_keeps_its_id(decision):
    story = given(desk, *AWAITING_APPROVAL, answers(decision))
    first = story.last(facts.Asked)
    second = story.when(asks(PAY, forged=True, **GUARDED)).last(facts.Asked)
    assert (second.request, "no valid signature" in second.problem) == (first.request, True)
    assert story.when(approves()).next_for_call(PAY, **GUARDED) == RUN


def test_a_request_is_answered_once_and_only_in_a_way_that_fits():
    story = given(desk, *AWAITING_APPROVAL)
    story.refuses(answers("reply", "Paid."), ConflictError, "approve, reject")
    story.when(approves()).refuses(approves(), ConflictError, "only once")


def test_an_expired_request_is_rejected_even_before_a_worker_notices():
    story = given(desk, wants("pay"), asks(effect(request_timeout=10), **GUARDED))
    story.when(passes(9)).then()
    story.when(passes(1, attended=False)).refuses(approves(), ConflictError, "expired")
    story.when(passes(0)).then("clerk answered", "clerk assigned -> clerk")
    answer = story.last(facts.Answered)
    assert (answer.decision, answer.by) == ("reject", "timeout")


def test_the_model_is_told_of_an_edit():
    story = given(desk, *AWAITING_APPROVAL, approves(edit={"amount": 5}), starts())
    action = story.next_for_call(PAY, arguments={"amount": 5}, tries=1, result=PAID)
    assert action.result.text == '(A person changed the arguments to {"amount":5}.)\nPaid.'


def test_an_edit_that_does_not_fit_is_asked_again_with_the_original_arguments():
    story = given(desk, *AWAITING_APPROVAL, approves(edit={"amount": -1}))
    first = story.last(facts.Asked)
    story.when(asks(PAY, arguments={"amount": -1}, refusal="Negative.", invalid=True))
    second = story.last(facts.Asked)
    assert (second.problem, second.message.data) == ("Negative.", {"amount": 900})
    assert second.request != first.request
    assert story.when(approves()).call("pay")[1].edit is None


def test_an_approval_does_not_hold_for_a_tool_that_has_changed_or_gone():
    story = given(desk, *AWAITING_APPROVAL, approves())
    changed = story.next_for_call(effect(fingerprint="v2"))
    gone = story.next_for_call(None, refusal="No such tool.", invalid=True)
    assert asked(changed) == asked(gone) == ("approval", "staff")
    assert "parameters changed" in changed.request.problem


def test_an_approval_of_a_tool_that_was_gone_does_not_hold_for_another_of_its_name():
    gone = asks(None, refusal="No such tool.", invalid=True)
    story = given(desk, *AWAITING_APPROVAL, approves(), gone, approves())
    assert story.next_for_call(PAY) == RUN
    assert asked(story.next_for_call(effect(fingerprint="v2"))) == ("approval", "staff")


def test_a_hook_can_still_refuse_an_approved_call():
    story = given(desk, *AWAITING_APPROVAL, approves())
    assert story.next_for_call(PAY, refusal="Vetoed.").result.failed


def test_a_retry_asks_an_unanswered_request_again_under_a_new_id():
    story = given(desk, *AWAITING_APPROVAL, passes(60), retries())
    story.refuses(approves(), ConflictError, "not open")
    assert story.next_for_call(PAY, **GUARDED).request.request != story.last(facts.Asked).request


# Forks and restores.


def test_a_fork_asks_staff_before_any_new_effect_and_says_that_it_is_one():
    story = given(desk, forks(), wants("pay"))
    for tool in (PAY, effect(idempotent=True), effect(approver="user")):
        action = story.next_for_call(tool)
        assert (asked(action), action.request.forked_from) == (("approval", "staff"), "thread")
    assert story.next_for_call(effect(read_only=True, idempotent=True)) == RUN
    assert story.when(asks(PAY), approves()).next_for_call(PAY) == RUN


@pytest.mark.parametrize("copied", [forks(), tells(facts.Restored())])
def test_a_users_confirmation_goes_to_staff_where_another_copy_may_have_made_the_call(copied):
    action = given(desk, copied, wants("pay")).next_for_call(effect(approver="user"), **GUARDED)
    assert asked(action) == ("approval", "staff")


def test_a_fork_with_effects_does_not_ask_but_still_marks_its_requests():
    story = given(desk, forks(effects=True), wants("pay"))
    assert story.next_for_call(PAY) == RUN
    assert story.next_for_call(PAY, **GUARDED).request.forked_from == "thread"


@pytest.mark.parametrize("since", [(), (starts(),), (starts(), finishes())])
def test_a_call_that_the_source_made_or_still_can_is_cut_off_in_the_fork(since):
    story = given(desk, wants("pay"))
    position = story.thread.position
    story.given(*since, forks(position, effects=True), forks(position, effects=True))
    assert asked(story.next_for_call(PAY)) == ("outcome_unknown", "staff")
    assert story.next_for_call(effect(idempotent=True)) == RUN


def test_a_call_that_the_source_made_on_a_retry_is_cut_off_in_the_forks_retry():
    story = given(desk, wants("pay"), passes(60))
    failed_at = story.thread.position
    story.given(retries(), starts(), finishes(), forks(failed_at, effects=True), retries())
    assert asked(story.next_for_call(PAY)) == ("outcome_unknown", "staff")


def test_an_approval_from_before_the_fork_does_not_count_in_it():
    story = given(desk, *AWAITING_APPROVAL, approves(), passes(60), forks(), retries())
    assert asked(story.next_for_call(PAY, **GUARDED)) == ("approval", "staff")


def test_a_fork_starts_timeouts_and_deadlines_again():
    story = given(desk, wants("pay"), asks(effect(request_timeout=50), **GUARDED))
    story.given(passes(3600, attended=False), forks()).when(passes(49)).then()
    story.when(passes(1)).then("clerk answered", "clerk assigned -> clerk")


def test_a_restored_run_doubts_its_open_calls_and_asks_before_new_ones():
    restores = tells(facts.Restored())
    open_call = given(desk, wants("pay"), restores).next_for_call(PAY)
    assert asked(open_call) == ("outcome_unknown", "staff")
    story = given(desk, restores, wants("pay"))
    assert "restored from a backup" in story.next_for_call(PAY).request.problem
    assert story.when(asks(PAY), approves()).next_for_call(PAY) == RUN


def test_a_step_that_waits_goes_on_when_one_of_its_calls_can():
    story = given(desk, wants("pay", "mail"), asks(PAY, **GUARDED))
    assert not story.node("clerk").suspended
    story.given(starts("mail"), finishes("mail"))
    story.when(suspends()).then("clerk suspended", "desk run_paused")
