from handloom.core.views.items import Branch, FanOut, Shortfall
from handloom.core.views.request_history import history_of
from handloom.core.views.updates import Updates
from handloom_contracts import facts
from tests.views.given import TEAM, approved, ask, at, begun, ended, log, replied, requested, said

FIRST, SECOND = "desk/clerk#2", "desk/clerk#3"


def items(*entries):
    """As a reader holds them in the end, by id."""
    updates = Updates("t")
    return {item.id: item for event in log(*begun(), *entries) for item in updates.add(event).items}


def of_kind(held, kind):
    return [item for item in held.values() if item.content.kind == kind]


def order(task, item):
    return facts.Assignment(member="clerk", task=task, source=1, item=item)


def given(task, item):
    return at(TEAM, facts.Assigned(next=order(task, item)))


def mapped(*inputs):
    orders = [facts.Order(member="clerk", source=1, item=n) for n in range(len(inputs))]
    return (
        at("desk/router#1", facts.Routed(message=said(data=list(inputs)))),
        at(TEAM, facts.FannedOut(orders=orders)),
    )


def test_a_failed_branch_is_named_with_its_input_until_a_retry_mends_it():
    failing = (
        *mapped("apples", "pears"),
        given(FIRST, 0),
        given(SECOND, 1),
        replied("Ripe.", FIRST),
        at(SECOND, facts.Failed(reason="error")),
        ended("failed", "error"),
    )
    held = items(*failing)
    [group], [end], branches = (of_kind(held, kind) for kind in ("fan_out", "end", "branch"))
    assert group.content == FanOut(("clerk",), 2, 2, {"completed": 1, "failed": 1})
    assert [(each.parent, each.content) for each in branches] == [
        (group.id, Branch("clerk", 1, "apples", "completed")),
        (group.id, Branch("clerk", 2, "pears", "failed")),
    ]
    assert [each.parent for each in of_kind(held, "reply")] == [branches[0].id]
    assert (end.content.cause, end.content.input) == (SECOND, "pears")

    retry = at(TEAM, facts.RetryRequested()), given(SECOND, 1), replied("Hard.", SECOND)
    held = items(*failing, *retry, ended(output="Hard."))
    assert of_kind(held, "fan_out")[0].content.ended == {"completed": 2, "failed": 0}
    assert of_kind(held, "end")[-1].content.output == "Hard."


def test_a_branch_that_anothers_failure_stopped_is_not_blamed():
    held = items(
        *mapped("apples", "pears"),
        given(FIRST, 0),
        given(SECOND, 1),
        at(SECOND, facts.Failed(reason="error")),
        at(TEAM, facts.Halted(status="failed", reason="error")),
        at(FIRST, facts.Failed(reason="error")),
    )
    assert [each.content.status for each in of_kind(held, "branch")] == ["cancelled", "failed"]


def test_a_branch_that_is_a_team_keeps_its_own_items():
    held = items(
        *mapped("apples", "pears"),
        at(FIRST, facts.TeamStarted(assignment=order(FIRST, 0))),
        at(f"{FIRST}/taster#1", facts.Failed(reason="error")),
        at(FIRST, facts.TeamEnded(status="failed", reason="error")),
    )
    [branch], [team] = of_kind(held, "branch"), of_kind(held, "team")
    assert (team.parent, of_kind(held, "note")[-1].parent) == (branch.id, team.id)
    assert (branch.content.status, team.content.input) == ("failed", "apples")


def test_a_few_different_members_are_not_grouped():
    orders = [facts.Order(member=name) for name in ("clerk", "critic")]
    held = items(at(TEAM, facts.FannedOut(orders=orders)), given(FIRST, 0), replied("A.", FIRST))
    assert [(item.content.kind, item.parent) for item in held.values()][1:] == [("reply", None)]


def test_a_run_that_its_budget_ended_says_what_a_retry_needs():
    detail = "Team 'desk' has used or reserved 0.5 of its 1 cost, and the next call may need 2. "
    [end] = of_kind(items(ended("failed", "budget_cost", detail=detail)), "end")
    assert end.content.shortfall == Shortfall("desk", "cost", 1, 2.5)


def test_a_request_has_the_latest_task_of_its_run_and_its_ending():
    steering = requested("Make it 9.", run="r2"), at(TEAM, facts.Steered(request="r2"))
    events = log(*begun(), *steering, ask(), approved(arguments={"amount": 9}))
    found = history_of(events, "q")
    assert (found.task.text, found.ending, found.by) == ("Make it 9.", "approve", "ana")
    assert history_of(events[:-1], "q").ending == "lapsed"
    assert history_of(events, "another") is None
