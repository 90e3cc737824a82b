from typing import Annotated

import pytest
from faststream import Depends, FastStream
from opentelemetry.sdk.trace import TracerProvider

from handloom import ConflictError, Event, Subscriptions, UsageError
from handloom_contracts.facts import Erased, Outcome, Replied, RunEnded, RunRequested
from tests.subscriptions.common import caught_up, consumers, pair
from tests.support.waiting import events_of, until


def collect(events, annotation, name=None, **options):
    seen = []

    @events.on(name, **options)
    async def handler(event: annotation):
        seen.append(event)

    return seen


@pytest.mark.parametrize(
    ("annotation", "facts"),
    [
        (Event[Replied], [Replied]),
        (Event[Outcome], [Outcome]),
        (Event[RunRequested | RunEnded], [RunRequested, RunEnded]),
        (Event[RunRequested] | Event[RunEnded], [RunRequested, RunEnded]),
        (Event, []),
    ],
)
async def test_a_handler_gets_whole_events_of_its_types(listen, run, client, annotation, facts):
    events = Subscriptions()
    seen = collect(events, annotation, "typed")
    await listen(events)
    result = await run(pair)
    await caught_up(client, "typed")

    expected = await events_of(client, result.thread_id, *facts)
    assert [dict(e) for e in sorted(seen, key=lambda e: e.position)] == list(map(dict, expected))


async def test_the_server_filters_by_type_thread_and_agent(listen, run, client):
    events, thread = Subscriptions(), "a.b * > 线"
    seen = collect(events, Event[Replied], "narrow", thread=thread, agent="ping")
    await listen(events)
    await run(pair, "Other.")
    await run(pair, "Mine.", thread_id=thread)
    await caught_up(client, "narrow")

    assert [(e.thread, e.agent, e.data.message.text) for e in seen] == [(thread, "ping", "Mine.")]
    [consumer] = await consumers(client, "narrow")
    assert consumer["delivered"]["consumer_seq"] == 1


async def test_a_name_keeps_its_place_and_no_name_leaves_nothing(run, client):
    await run(pair, thread_id="before")
    events = Subscriptions()
    new = collect(events, Event[RunEnded], "new")
    every = collect(events, Event[RunEnded], "every", from_start=True)
    unnamed = collect(events, Event[RunEnded])
    async with FastStream(events):
        await run(pair, thread_id="during")
        await until(lambda: new and unnamed and len(every) == 2)
        assert await events.ping(1)
    assert not await events.ping(1)
    assert not await consumers(client, "listener")

    await run(pair, thread_id="away")
    async with FastStream(events):
        await caught_up(client, "new")
        await caught_up(client, "every")
    assert [e.thread for e in new] == ["during", "away"]
    assert sorted(e.thread for e in every) == ["away", "before", "during"]
    assert [e.thread for e in unnamed] == ["during"]


async def test_a_changed_filter_applies_and_a_changed_order_is_refused(run, client, listen):
    first, wider, ordered = Subscriptions(), Subscriptions(), Subscriptions()
    collect(first, Event[RunEnded], "audit")
    seen = collect(wider, Event[RunEnded | Replied], "audit")
    collect(ordered, Event[RunEnded], "audit", ordered=True)
    async with FastStream(first):
        pass
    with pytest.raises(ConflictError, match="made with ordered=False"):
        await listen(ordered)
    await listen(wider)
    await run(pair)
    await caught_up(client, "audit")
    assert sorted(e.data.type for e in seen) == ["replied", "replied", "run_ended"]


async def test_large_values_dependencies_and_the_trace_reach_a_handler(listen, run):
    events, seen, tracer = Subscriptions(), [], TracerProvider().get_tracer("user")

    @events.on(agent="ping")
    def handler(event: Event[Replied], db: Annotated[str, Depends(lambda: "db")]):
        with tracer.start_as_current_span("work") as span:
            parent = f"{span.parent.trace_id:032x}-{span.parent.span_id:016x}"
        seen.append((event.data.message.text, db, parent == event.traceparent[3:-3]))

    await listen(events)
    await run(pair, "x" * 2_000_000)
    assert await until(lambda: seen) == [("x" * 2_000_000, "db", True)]


async def test_copies_come_only_to_those_who_ask(listen, run, client):
    events = Subscriptions()
    plain = collect(events, Event, "plain", thread="fork")
    asking = collect(events, Event[Replied], "asking", agent="ping", copies=True)
    await listen(events)
    await run(pair, thread_id="source")
    await client.fork("source", new_thread_id="fork")
    await caught_up(client, "plain")
    await caught_up(client, "asking")

    assert plain
    assert not any(event.origin for event in plain)
    assert [(e.thread, e.agent) for e in asking] == [("source", "ping"), ("fork", "ping")]


@pytest.mark.parametrize(
    ("annotation", "options", "complaint"),
    [
        (dict, {}, "does not say which events"),
        (Event, {"name": "a.b"}, "not a valid name"),
        (Event, {"name": "worker"}, "is taken"),
        (Event, {"name": "first"}, "is taken"),
        (Event, {"agent": "*"}, "not the name of an agent"),
        (Event, {"thread": ""}, "thread id"),
        (Event, {"lanes": 65}, "at most 64"),
        (Event, {"retries": -1}, "whole number"),
    ],
)
def test_a_mistake_shows_at_once(annotation, options, complaint):
    events = Subscriptions()
    collect(events, Event, "first")
    with pytest.raises(UsageError, match=complaint):
        collect(events, annotation, **options)


async def test_filters_by_owner_and_labels(listen, run, client):
    events = Subscriptions()
    hers = collect(events, Event[RunEnded | Erased], "hers", user="alice")
    paying = collect(events, Event[RunEnded], "paying", labels={"plan": "pro & more"})
    await listen(events)
    await run(pair, thread_id="a", user="alice", labels={"plan": "free"})
    await run(pair, thread_id="b", user="bob", labels={"plan": "pro & more", "lang": "fr"})
    await run(pair, thread_id="c")
    await caught_up(client, "hers")
    await client.erase("a")
    await caught_up(client, "hers")
    await caught_up(client, "paying")

    assert [(event.thread, event.data.type) for event in hers] == [
        ("a", "run_ended"),
        ("a", "erased"),
    ]
    assert [(event.user, event.labels["lang"]) for event in paying] == [("bob", "fr")]
