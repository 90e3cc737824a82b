"""Edges, routing functions and handoffs say who is next. A join waits for its other branches."""

from collections.abc import Iterator

from handloom.core.moves import End, Give, Move, fail, handed, routing
from handloom.core.tasks import TeamTask
from handloom_contracts.facts import Order
from handloom_contracts.topology import Flow


def move(graph: Flow, team: TeamTask) -> Move:
    progress = team.progress
    # Many tasks of one node, as a map makes, lead on once.
    finished = dict.fromkeys(t.member or "" for t in progress.replies if not t.handoff)
    routers = [graph.routes[name].router for name in finished if name in graph.routes]
    if unasked := [name for name in routers if not routing(progress.verdicts, name)]:
        return Give([Order(member=name) for name in unasked])

    reached = list(_reached(graph, team, list(finished), routers))
    sends = [order for order in reached if order.item is not None]
    once = {order.member: order for order in reached if order.item is None}
    once |= {order.member: order for order in reached if order.item is None and order.source}
    pending = {order.member for order in reached}
    held = [o for o in once.values() if pending.intersection(graph.waits_for.get(o.member, ()))]
    orders = [*(order for order in once.values() if order not in held), *sends]
    if not orders and held:
        names = ", ".join(order.member for order in held)
        return fail("deadlock", f"These nodes wait for each other: {names}. Remove an edge.")
    if not orders:
        return End("finished")
    if graph.collect_failures and (sends or len(orders) > 1):
        orders = [order.model_copy(update={"optional": True}) for order in orders]
    return Give(orders, held)


def _reached(
    graph: Flow, team: TeamTask, finished: list[str], routers: list[str]
) -> Iterator[Order]:
    if not team.turns:
        yield from (Order(member=name) for name in graph.entry)
    yield from team.progress.held
    yield from filter(None, map(handed, team.progress.replies))
    for name in finished:
        yield from (Order(member=target) for target in graph.edges.get(name, ()))
    for turn, decision in filter(None, (routing(team.progress.verdicts, r) for r in routers)):
        for choice in decision.choices:
            if choice.item is None:
                yield Order(member=choice.target)
            else:
                yield Order(
                    member=choice.target, source=turn.number, item=choice.item, private=True
                )
