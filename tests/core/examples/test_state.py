"""What writes do to a team's shared state."""

import operator
from typing import Annotated
from uuid import UUID, uuid4

import pytest
from pydantic import BaseModel, Field

from handloom import Graph, RoundRobin
from handloom_contracts import facts
from tests.core.examples.spec import a, b, c, fails, given, replies, requests, writes


class Cart(BaseModel):
    items: Annotated[list[str], operator.add] = []
    note: str = ""


shop = Graph("shop", [a, b], entry=[a, b], state=Cart)


def merges(**values):
    update = facts.Update(fields=dict.fromkeys(values, "set"), values=values)
    return writes("shop:reducer", facts.Merged(update=update))


def test_a_plain_write_counts_when_its_wave_ends_and_a_reduced_one_when_it_is_merged():
    story = given(shop, replies("a", note="Gift.", items=["tea"]))
    assert story.state == {}
    story.when(replies("b", items=["jam"])).then("b replied -> shop:reducer")
    assert story.state == {"note": "Gift."}
    assert story.when(merges(items=["tea", "jam"])).state["items"] == ["tea", "jam"]


@pytest.mark.parametrize(
    ("write", "reason"), [({"note": "B."}, "conflicting_writes"), ({"x": 1}, "unknown_state_field")]
)
def test_a_write_that_cannot_count_fails_the_team(write, reason):
    story = given(shop, replies("a", note="A.")).when(replies("b", **write))
    story.then("b replied", f"shop run_ended failed ({reason})")


def test_state_outlasts_another_teams_run():
    other = requests(run="other", team=RoundRobin("faq", [c], max_turns=1).spec())
    story = given(shop, replies("a", note="Gift."), replies("b"), other)
    assert story.state == {}
    assert story.when(replies("c"), requests(run="third")).state == {"note": "Gift."}


def test_a_failed_runs_finished_writes_are_merged_before_the_next_run():
    story = given(shop, replies("a", items=["tea"]), fails("b")).when(requests(run="second"))
    story.then("shop run_requested", "shop run_started -> shop:reducer")
    assert [update.values for update in story.progress.unmerged] == [{"items": ["tea"]}]


def test_writes_that_the_reducer_refused_do_not_reach_the_next_run():
    story = given(shop, replies("a", items=[1]), replies("b"), fails("shop:reducer"))
    assert not story.when(requests(run="second")).progress.unmerged


def test_a_default_that_varies_is_made_before_any_member_runs():
    class Case(BaseModel):
        id: UUID = Field(default_factory=uuid4)

    story = given(Graph("shop", [a], state=Case))
    story.when(merges(id="1")).then("shop:reducer merged -> a")


def test_the_same_write_to_a_reducer_is_no_loop():
    turn = replies("a", "More.", items=["tea"]), merges(items=["tea"])
    assert given(RoundRobin("shop", [a], state=Cart), *turn * 4).thread.run
