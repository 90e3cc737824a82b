"""Which nodes a name stands for."""

import pytest

from handloom import END, Graph, NotFoundError, RoundRobin, node
from handloom.teams.app import App

a, b, c = (node(name=name)(lambda ctx: "Done.") for name in "abc")
inner = RoundRobin("inner", [b, c], max_turns=2)
outer = Graph("outer", [a, inner]).route(a, lambda ctx: inner, [inner, END])
app = App("app", [outer])


def names(nodes):
    return sorted(each.name for each in nodes)


def test_a_team_stands_for_all_its_nodes():
    assert names(app.select(app.nodes_of(["outer"]))) == ["a", "b", "c", "outer:after-a"]
    assert names(app.select(["inner"])) == ["b", "c"]


def test_the_services_host_each_node_once():
    assert names(n for service in app.services() for n in app.select([service])) == sorted(
        app.nodes
    )


def test_an_unknown_name_is_refused():
    with pytest.raises(NotFoundError, match="no node 'd'"):
        app.select(["d"])
