"""What a step does next, who may write to it, and how it delegates."""

import pytest

from handloom import Agent, Budget, Human, RoundRobin, StopMessage, UsageError
from handloom.core import actions
from handloom.core.guards import AlreadyRecordedError, OverBudgetError, SupersededError
from handloom.core.step import Findings, NodeTraits, ToolTraits, next_action
from handloom.core.thread import Proposal
from handloom_contracts import facts
from handloom_contracts.messages import ToolCall, Usage
from tests.core.examples.spec import (
    MODEL,
    a,
    answers,
    calls_model,
    clerk,
    delegates,
    effect,
    fails,
    finishes,
    forks,
    given,
    hands_off,
    passes,
    replies,
    retries,
    said,
    starts,
    suspends,
    wants,
    writes,
)

TRANSFERS = {name: ToolTraits("transfer", target=name[-1]) for name in ("to_a", "to_b")}
endless = RoundRobin("endless", [a], stop=StopMessage(), max_turns=1)
manager = Agent("clerk", MODEL, tools=[a.as_tool(), endless.as_tool()])


def test_a_function_runs_and_an_agent_calls_its_model():
    assert given(clerk).next_for("clerk", "code") == actions.RunCode()
    assert given(clerk).next_for("clerk") == actions.CallModel()


def test_calls_run_side_by_side_but_handoffs_one_after_another():
    story = given(clerk, wants("to_a", "pay", "to_b", "mail"))
    to_a, pay, to_b, mail = story.node("clerk").calls
    assert story.next_for("clerk", tools=TRANSFERS) == actions.Split([[to_a, to_b], [pay], [mail]])


def test_the_first_handoff_wins_and_ends_the_turn():
    story = given(clerk, wants("to_a", "to_b"))
    first = story.next_for_call(TRANSFERS["to_a"], "to_a", TRANSFERS)
    second = story.when(finishes("to_a")).next_for_call(TRANSFERS["to_b"], "to_b", TRANSFERS)
    assert first.result.text == "Transferred to a."
    assert second.result.text == "Declined: this reply already hands to a."
    story.when(finishes("to_b", failed=True))
    assert story.next_for("clerk", tools=TRANSFERS).call.name == "to_a"


@pytest.mark.parametrize(("failed", "action"), [(False, actions.Finish), (True, actions.CallModel)])
def test_a_tool_that_ends_the_turn_does_so_unless_it_fails(failed, action):
    story = given(clerk, wants("pay"), finishes(failed=failed))
    assert isinstance(story.next_for("clerk", tools={"pay": effect(ends_turn=True)}), action)
    assert story.next_for("clerk", ends_after_calls=True) == actions.Finish()


def test_replies_and_repairs_are_bounded():
    refused = writes("clerk", facts.ModelReplied(message=said(), feedback="It was empty."))
    story = given(clerk, refused, refused)
    assert story.next_for("clerk") == actions.CallModel()
    assert story.when(refused).next_for("clerk").reason == "invalid_answer"
    busy = given(Agent("clerk", MODEL, max_turns=1), wants("pay"), finishes())
    assert busy.next_for("clerk").reason == "max_tool_turns"


def test_a_question_goes_to_its_tools_audience():
    tool = ToolTraits("question", approver="user")
    action = given(clerk, wants("ask")).next_for_call(tool, "ask", arguments={"question": "Why?"})
    request = action.request
    assert (request.kind, request.approver, request.message.text) == ("question", "user", "Why?")


def test_a_person_is_asked_the_last_thing_said_and_the_answer_ends_the_turn():
    story = given(RoundRobin("pair", [a, Human("editor")]), replies("a", "Draft."))
    request = story.next_for("editor", "human").request
    assert (request.message.text, request.approver) == ("Draft.", "staff")
    assert story.when(writes("editor", request)).next_for("editor", "human") == actions.Wait()
    story.when(answers("reply", "Shorter."))
    assert story.next_for("editor", "human").call.answer.data.message.text == "Shorter."


def test_a_person_whose_answer_is_forged_is_asked_again():
    story, traits = given(RoundRobin("pair", [Human("editor")])), NodeTraits("human")
    request = story.next_for("editor", "human").request
    story.when(writes("editor", request), answers("reply", "Fine."))
    assert (
        next_action(story.step("editor", traits, findings=Findings(forged=True))).request == request
    )


def test_code_can_make_calls_where_a_model_would_and_keep_a_note_that_no_fork_shares():
    called = facts.Called(message=said(calls=(ToolCall(id="1", name="pay"),)), note="context 7")
    story = given(clerk)
    assert story.next_for("clerk", "calling") == actions.RunCode()
    story.when(writes("clerk", called), writes("clerk", facts.Progressed(text="Half way.")))
    assert story.next_for_call(effect()) == actions.RunTool()
    assert story.when(starts(), finishes()).next_for("clerk", "calling") == actions.RunCode()
    assert story.thread.notes == {("app", "clerk"): "context 7"}
    assert story.when(forks()).thread.notes == {}


def test_a_back_off_is_ended_by_its_timer_and_is_no_pause():
    story = given(clerk).when(suspends(seconds=30), passes(29)).then("clerk suspended")
    story.when(passes(1)).then("clerk assigned -> clerk")


def test_failures_count_until_the_model_answers_or_the_view_is_summarised():
    failure = writes("clerk", facts.ModelFailed(model=MODEL, reason="overflow", detail=""))
    summary = writes("clerk", facts.Compacted(message=said("So far."), turns=1))
    assert len(given(clerk, failure, failure).node("clerk").model_failures) == 2
    for cure in (summary, wants("pay")):
        assert not given(clerk, failure, cure).node("clerk").model_failures


def test_suspicions_count_until_the_step_gets_somewhere():
    story = given(clerk, *[writes("clerk", facts.Suspected())] * 2)
    assert story.node("clerk").suspicions == 2
    assert story.when(wants("pay")).node("clerk").suspicions == 0


# Fencing.


def test_a_later_attempt_fences_off_the_earlier_but_for_its_tools_result():
    story = given(clerk, wants("pay", "mail"), starts(), starts("mail", attempt=2, worker="second"))
    story.refuses(starts(attempt=1), SupersededError)
    story.refuses(starts(attempt=2, worker="third"), SupersededError)
    story.when(finishes(attempt=1)).then("clerk tool_finished")
    story.refuses(finishes(attempt=2, worker="second"), AlreadyRecordedError)


def test_a_takeover_yields_to_an_attempt_that_has_written_since():
    story = given(clerk, wants("pay"))
    takeover = starts(attempt=2, worker="second", since=story.thread.position)
    story.when(starts()).refuses(takeover, SupersededError)


def test_usage_counts_only_for_an_open_model_call():
    reply = writes("clerk", facts.Replied(usage=Usage(model_calls=1)))
    given(clerk).refuses(reply, SupersededError)


def test_a_work_item_is_done_once_its_task_has_ended():
    story = given(clerk)
    item, path = story.events[-1], story.node("clerk").path
    assert story.thread.work(item).path == path
    assert story.when(replies("clerk")).thread.work(item) is None
    story.refuses(lambda s: s.propose(Proposal("run", path, facts.Replied(), 1)), SupersededError)


# Delegates.


def test_a_delegates_answer_is_the_calls_result():
    story = given(manager, wants("a"))
    assert story.next_for_call(ToolTraits("delegate"), "a") == actions.Delegate()
    story.when(delegates("a"), suspends()).then("clerk delegated -> a", "clerk suspended")
    with pytest.raises(UsageError, match="only in the team that made it"):
        _ = story.step("a", NodeTraits("agent")).own_team
    story.when(replies("a", "Found.")).then("a replied", "clerk tool_finished -> clerk")
    assert story.last(facts.ToolFinished).message.text == "Found."


@pytest.mark.parametrize(
    ("member", "ending", "told"),
    [
        ("a", fails("a"), "a failed (error): It broke."),
        ("a", hands_off("a", "b"), "a tried to hand off"),
        ("endless", replies("a", "Half."), "did not finish (max_turns)"),
        ("endless", replies("a", "Half."), "Its output so far: Half."),
    ],
)
def test_the_caller_is_told_of_a_delegate_that_does_not_finish(member, ending, told):
    story = given(manager, wants(member), delegates(member), suspends(), ending)
    result = story.last(facts.ToolFinished).message
    assert (result.failed, told in result.text) == (True, True)
    assert story.next_for("clerk") == actions.CallModel()


def test_a_retry_goes_on_inside_a_delegate_that_failed():
    story = given(manager, wants("a"), delegates("a"), fails("a"), fails("clerk"), retries())
    assert story.next_for("clerk") == actions.Wait()
    story.when(replies("a", "Found.")).then("a replied", "clerk tool_finished")


def test_a_callers_failure_can_be_retried_though_its_delegate_was_incomplete():
    story = given(manager, wants("endless"), delegates("endless"), replies("a"))
    story.given(fails("clerk", "model_quota"), retries())
    assert story.next_for("clerk") == actions.CallModel()


# Budgets.


def budgeted(**limits):
    return RoundRobin("outer", [RoundRobin("inner", [clerk])], budget=Budget(**limits))


def test_a_call_must_fit_every_budget_above_it_before_it_starts():
    story = given(budgeted(tool_calls=1), wants("pay", "mail"), starts())
    story.refuses(starts("mail"), OverBudgetError, "1 of its 1 tool_calls")


@pytest.mark.parametrize(
    ("used", "spent"),
    [
        (Usage(input_tokens=10, cost=0.25), (10, 0.25)),
        (Usage(input_tokens=10, unpriced_calls=1), (10, 1.0)),
        (Usage(unpriced_calls=1), (80, 1.0)),
    ],
)
def test_a_reservation_is_replaced_by_what_is_known_to_be_used(used, spent):
    reserves = calls_model(reserve=Usage(input_tokens=80, cost=1.0))
    story = given(budgeted(tokens=100), reserves).refuses(reserves, OverBudgetError, "tokens")
    story.when(writes("clerk", facts.ModelReplied(message=said(), usage=used)))
    assert story.thread.run.root.spent[2:] == spent


def test_a_retry_replaces_the_budget_and_keeps_what_was_spent():
    story = given(budgeted(model_calls=1), calls_model(), fails("clerk", "budget_model_calls"))
    story.when(retries(budget=Budget(model_calls=2)), calls_model())
    story.refuses(calls_model(), OverBudgetError, "2 of its 2")


def test_reported_usage_is_always_recorded_and_once_it_is_over_budget_no_function_runs():
    reports = writes("clerk", facts.Reported(usage=Usage(cost=0.75), model="other"))
    story = given(budgeted(cost=1), reports)
    assert story.next_for("clerk", "code") == actions.RunCode()
    assert story.when(reports).node("clerk").usage.cost == 1.5
    assert story.next_for("clerk", "code").reason == "budget_cost"
