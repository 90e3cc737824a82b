from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest

from handloom import Schedule, UsageError, node
from handloom.core.ticks import MAX_MISSED, declared, due_tick, ticks_after
from handloom.teams.app import App

job = node(name="job")(lambda ctx: "done")


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def spec(cron, **options):
    return Schedule(job, cron, **{"task": "Go."} | options).spec


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        # Paris skips from 02:00 to 03:00 at 01:00 UTC on 28 March 2027.
        ("30 2 * * *", "2027-03-27 00:00", ["03-27 01:30", "03-28 01:00", "03-29 00:30"]),
        # It has 02:00 to 03:00 twice on 31 October, from 00:00 and from 01:00 UTC.
        ("30 2 * * *", "2027-10-30 12:00", ["10-31 00:30", "11-01 01:30"]),
        ("30 2 * * *", "2027-10-31 01:10", ["11-01 01:30"]),
        ("0 * * * *", "2027-10-30 23:30", ["10-31 00:00", "10-31 01:00", "10-31 02:00"]),
    ],
)
def test_daylight_saving_neither_loses_nor_repeats_a_daily_tick(cron, start, expected):
    ticks = ticks_after(spec(cron, timezone="Europe/Paris"), at(start))
    assert [f"{tick:%m-%d %H:%M}" for tick in islice(ticks, len(expected))] == expected


@pytest.mark.parametrize(
    ("missed", "now", "expected"),
    [
        ("latest", "01-01 01:59", None),
        ("skip", "01-01 02:00:30", "01-01 02:00"),
        ("latest", "01-04 09:00", "01-04 02:00"),
        ("all", "01-04 09:00", "01-01 02:00"),
        ("skip", "01-04 09:00", None),
        ("skip", "01-04 02:00:30", "01-04 02:00"),
    ],
)
def test_which_missed_tick_gets_a_run(missed, now, expected):
    nightly = spec("0 2 * * *", missed=missed, overlap="allow")
    state = declared(None, nightly, "app", None, at("2027-01-01"))
    assert due_tick(state, at(f"2027-{now}")) == (expected and at(f"2027-{expected}"))


def test_a_long_outage_is_made_up_for_only_in_part():
    busy = spec("* * * * * *", missed="all", overlap="allow")
    state, now = declared(None, busy, "app", None, at("2000-01-01")), at("2027-01-01")
    assert due_tick(state, now) == now - timedelta(seconds=MAX_MISSED - 1)


def test_new_times_count_from_the_deploy_and_a_new_task_loses_no_tick():
    old, now = declared(None, spec("0 2 * * *"), "app", "a", at("2027-01-01")), at("2027-01-01 09")
    assert due_tick(declared(old, spec("0 3 * * *"), "app", "b", now), now) is None
    reworded = declared(old, spec("0 2 * * *", task="Other."), "app", "b", now)
    assert due_tick(reworded, now) == at("2027-01-01 02")


@pytest.mark.parametrize(
    ("cron", "options", "problem"),
    [
        ("nightly", {}, "no cron expression"),
        ("0 0 30 2 *", {}, "no cron expression|never due"),
        ("0 2 * * *", {"timezone": "Mars/Base"}, "no time zone"),
        ("0 2 * * *", {"timezone": "../x"}, "no time zone"),
        ("0 2 * * *", {"task": " "}, "task is empty"),
        ("0 2 * * *", {"task": "x" * 70_000}, "over 64 KiB"),
        ("0 2 * * *", {"overlap": "queue"}, "overlap must be"),
        ("0 2 * * *", {"missed": "all"}, "needs overlap"),
        (5, {}, "cron"),
    ],
)
def test_a_bad_schedule_is_refused_where_it_is_declared(cron, options, problem):
    with pytest.raises(UsageError, match=problem):
        spec(cron, **options)


def test_two_schedules_of_one_team_need_names():
    with pytest.raises(UsageError, match="two schedules named 'job'"):
        App("app", [], [Schedule(job, f"0 {hour} * * *", task="Go.") for hour in (1, 2)])
