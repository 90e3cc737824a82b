"""Members of other apps, releases, and a thread's owner."""

import pytest

from handloom import RoundRobin
from handloom.core.guards import SupersededError
from handloom.core.inputs.ownership import MAX_LABELS
from handloom.errors import ForbiddenError, UsageError
from handloom_contracts import facts
from handloom_contracts.topology import StateShape, rebuilt
from tests.core.examples.spec import (
    Story,
    a,
    b,
    calls_model,
    clerk,
    fails,
    forks,
    given,
    replies,
    requests,
    retries,
    suspends,
    tells,
)

billing = rebuilt(RoundRobin("billing", [b], max_turns=1).spec(), app="bank")
desk = rebuilt(RoundRobin("desk", [a]).spec(), members=(a.spec(), billing))


def across_apps(*history):
    return Story(desk).given(requests(releases={"app": "r1", "bank": "b1"}), *history)


def adopts(app="bank", release="b2", previous="b1", **fields):
    return tells(facts.Adopted(app=app, release=release, previous=previous, **fields))


def test_work_goes_to_the_app_and_the_release_that_serve_the_member():
    story = across_apps(replies("a"))
    assert (story.events[-1].to, story.events[-1].to_release) == ("bank~b", "b1")
    reply, hop = story.when(replies("b")).events[-2:]
    assert (reply.app, reply.release, hop.to, hop.to_release) == ("bank", "b1", "app~a", "r1")


def test_an_adoption_gives_that_apps_steps_out_again_and_fences_off_the_old_release():
    story = across_apps(replies("a")).when(adopts()).then("desk adopted", "b assigned -> b")
    assert story.events[-1].to_release == "b2"
    story.refuses(calls_model("b", release="b1"), SupersededError)
    story.when(calls_model("b", release="b2")).then("b model_started")


def test_it_leaves_other_apps_steps_and_suspended_ones_alone():
    across_apps().when(adopts()).then("desk adopted")
    across_apps(replies("a"), suspends("b", 30)).when(adopts()).then("desk adopted")


def test_of_two_releases_that_race_to_adopt_one_wins():
    across_apps(adopts()).refuses(adopts(release="b3"), SupersededError)


def test_a_retry_keeps_the_release_that_adopted_the_run():
    story = across_apps(replies("a"), adopts(), fails("b"), retries())
    assert story.events[-1].to_release == "b2"


def test_the_state_follows_the_release_that_will_write_it():
    shape = StateShape(fields=("total",), reduced=("total",), reducer="billing:reducer")
    story = across_apps(adopts(states={"billing": shape}), replies("a"))
    story.when(replies("b", total=1)).then("b replied -> billing:reducer")


def test_the_first_run_sets_the_owner_and_every_event_names_it_and_the_labels():
    story = given(clerk, replies("clerk"), user="ana", labels={"plan": "a&b"})
    story.refuses(requests(run="second", user="ben"), ForbiddenError)
    story.when(requests(run="second", labels={"shop": ""}), forks())
    assert {event.user for event in story.events} == {"ana"}
    assert story.events[-1].labels == {"plan": "a&b", "shop": ""}


def test_nobody_can_claim_a_thread_that_began_with_no_owner():
    given(clerk).refuses(requests(run="second", user="ana"), ForbiddenError)


def test_a_tombstone_names_nobody():
    tombstone = given(clerk, tells(facts.Erased()), user="ana", labels={"a": "b"}).events[-1]
    assert (tombstone.user, tombstone.labels) == (None, {})


def test_labels_are_bounded():
    with pytest.raises(UsageError, match="labels"):
        given(clerk, labels={str(number): "" for number in range(MAX_LABELS + 1)})
