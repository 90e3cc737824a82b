import pytest

from handloom.core.views.summary import ThreadRecord
from handloom.errors import MisfitEventError, NotFoundError
from handloom_contracts import facts
from handloom_contracts.messages import Usage
from tests.views.given import (
    CLERK,
    ONE_CALL,
    TEAM,
    approved,
    ask,
    at,
    begun,
    calling,
    copied,
    ended,
    log,
    paused,
    replied,
    requested,
)

RETRY = at(TEAM, facts.RetryRequested())


def record(*entries):
    """The thread's record, and each of its runs."""
    thread, runs = ThreadRecord("t"), {}
    for event in log(*entries):
        thread.take(event, event.position, runs)
    return thread, [run.summary("t") for run in runs.values()]


@pytest.mark.parametrize(
    ("then", "thread", "runs"),
    [
        ([], "running", ["running"]),
        ([at(TEAM, facts.Restored())], "running", ["running"]),
        ([ended(), at("", facts.Restored())], "completed", ["completed"]),
        ([ask(), paused()], "waiting", ["waiting"]),
        ([ask(), paused(), approved()], "running", ["running"]),
        ([ended("incomplete")], "incomplete", ["incomplete"]),
        ([ended("incomplete"), RETRY], "running", ["running"]),
        ([ended("failed"), RETRY, ended()], "completed", ["completed"]),
        ([ended(), requested(run="r2")], "running", ["completed", "queued"]),
        (
            [requested(run="r2"), at(CLERK, facts.Steered(request="r2"))],
            "running",
            ["running", "steered"],
        ),
        (
            [
                requested(run="r2"),
                requested(run="r3"),
                at(TEAM, facts.CancelRequested(), "r3"),
                ended("cancelled", run="r3"),
            ],
            "running",
            ["running", "queued", "cancelled"],
        ),
    ],
)
def test_status(then, thread, runs):
    found, summaries = record(*begun(), *then)
    assert (found.summary().status, [run.status for run in summaries]) == (thread, runs)


def test_an_incomplete_runs_output_is_kept():
    thread, _ = record(*begun(), ended("incomplete", "max_turns", "A  first\ndraft." + "." * 300))
    summary = thread.summary()
    assert (summary.stop_reason, len(summary.output)) == ("max_turns", 240)
    assert summary.output.startswith("A first draft.")


def test_a_lost_call_counts_as_unpriced_once_the_run_rests():
    takeover = *begun(), calling(), calling(), replied("Done.", usage=ONE_CALL)
    assert record(*takeover)[0].usage == ONE_CALL
    with_lost = ONE_CALL + Usage(model_calls=1, unpriced_calls=1)
    assert record(*takeover, paused())[0].usage == with_lost
    assert record(*takeover, paused(), ended())[0].usage == with_lost


def test_a_threads_usage_is_that_of_all_its_runs_and_stays_finite():
    dear = facts.Replied(usage=Usage(model_calls=1, cost=1e308))
    thread, _ = record(*begun(), at(CLERK, dear), ended(), *begun("r2"), at(CLERK, dear, "r2"))
    assert thread.usage == Usage(model_calls=2, cost=1e308, unpriced_calls=1)


@pytest.mark.parametrize(
    ("then", "still_open"),
    [
        (paused(), ["q"]),
        (approved(), []),
        (ask("again"), ["again"]),
        (at(CLERK, facts.Failed(reason="cancelled")), []),
        (ended("cancelled"), []),
    ],
)
def test_open_requests(then, still_open):
    thread, _ = record(*begun(), ask(), then)
    assert [request.id for request in thread.requests.values()] == still_open


def test_a_copy_is_listed_once_it_is_live():
    copies = [copied(entry, "source") for entry in begun()]
    assert record(*copies)[0].listed is None
    thread, _ = record(*copies, at(TEAM, facts.Forked()))
    assert (thread.listed.run_id, thread.forked_from, thread.forked_at) == ("r1", "source", 2)


@pytest.mark.parametrize(
    "misfit", [calling(), RETRY, ended(run="r2"), at(CLERK, facts.Steered(request="r2"))]
)
def test_an_event_that_does_not_fit_is_refused(misfit):
    with pytest.raises(MisfitEventError):
        record(*begun(), ended(), misfit)


def test_a_thread_with_no_run_has_no_summary():
    with pytest.raises(NotFoundError, match="has no run"):
        ThreadRecord("t").summary()
