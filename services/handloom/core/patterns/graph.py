"""Edges, routing functions and handoffs say who is next. A join waits for its other branches."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from handloom.core.conversation import Turn
from handloom.core.patterns.moves import (
    Arrow,
    End,
    Give,
    Move,
    Rule,
    fail,
    handed,
    routing,
)
from handloom.core.tasks import TeamTask
from handloom_contracts.facts import Order
from handloom_contracts.topology import GraphSpec, TeamSpec


def move(graph: GraphSpec, team: TeamTask) -> Move:
    progress = team.progress
    # Many tasks of one node, as a map makes, lead on once.
    finished = dict.fromkeys(t.member or "" for t in progress.replies if not t.handoff)
    routers = [graph.routes[name].router for name in finished if name in graph.routes]
    if unasked := [name for name in routers if not routing(progress.verdicts, name)]:
        return Give([Order(member=name) for name in unasked])

    reached = [*progress.held, *filter(None, map(handed, progress.replies))]
    if not team.turns:
        reached += [Order(member=name) for name in graph.entry]
    for name in finished:
        reached += _onward(graph, name, progress.verdicts)
    pending = {order.member for order in reached}
    orders: list[Order] = []
    held: list[Order] = []
    for order in _merged(reached):
        waits = order.item is None and pending.intersection(graph.waits_for.get(order.member, ()))
        (held if waits else orders).append(order)

    if not orders and held:
        names = ", ".join(order.member for order in held)
        return fail("deadlock", f"These nodes wait for each other: {names}. Remove an edge.")
    if not orders:
        return End("finished")
    if graph.collect_failures and (held or len(orders) > 1 or orders[0].item is not None):
        orders = [order.model_copy(update={"optional": True}) for order in orders]
    return Give(orders, held)


def _onward(graph: GraphSpec, name: str, verdicts: Sequence[Turn]) -> Iterator[Order]:
    """Where a node's edges and its route lead."""
    yield from (Order(member=target) for target in graph.edges.get(name, ()))
    if name in graph.routes and (routed := routing(verdicts, graph.routes[name].router)):
        turn, decision = routed
        for choice in decision.choices:
            if choice.item is None:
                yield Order(member=choice.target)
            else:
                yield Order(
                    member=choice.target, source=turn.number, item=choice.item, private=True
                )


def _merged(orders: Sequence[Order]) -> Iterator[Order]:
    """Orders for one node become one, except that each payload or input needs a task."""
    given = {order.member for order in orders if order.source and order.item is None}
    for order in orders:
        if order.source:
            yield order
        elif order.member not in given:
            given.add(order.member)
            yield order


def arrivals(graph: GraphSpec, team: TeamTask, name: str) -> Sequence[Turn]:
    """The turns that led to a node's or a router's present task. A join's span several waves."""
    progress, names = team.progress, team.spec.names
    if name not in names:
        sources = [source for source, route in graph.routes.items() if route.router == name]
        return [turn for turn in progress.replies if turn.member in (sources or names)]
    found: list[Turn] = []
    for wave in reversed(progress.waves):
        later = (progress.results[n] for n in range(wave[-1].number, len(progress.results)))
        verdicts = list(takewhile(lambda turn: turn.member not in names, later))
        members = {turn.member or "" for turn in wave}
        sources = [m for m in members if any(o.member == name for o in _onward(graph, m, verdicts))]
        found[:0] = (
            turn
            for turn in wave
            if (turn.handoff.target == name if turn.handoff else turn.member in sources)
        )
        if name in members or name not in graph.waits_for:
            break
    return found


def arrows(graph: GraphSpec, _: TeamSpec) -> list[Arrow]:
    edges = [Arrow(a, b) for a, targets in graph.edges.items() for b in targets]
    return edges + [Arrow(a, b, "route") for a, r in graph.routes.items() for b in r.targets]


RULE = Rule(move, arrows, leading_to=arrivals, follows_handoffs=True)
