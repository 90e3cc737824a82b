"""How remote members' shapes take their places in a run's topology."""

import pytest

from handloom.core.teams.splicing import MAX_DEPTH, as_member, remote_names, spliced
from handloom.errors import UsageError
from handloom_contracts.topology import GraphSpec, NodeSpec, TeamSpec


def node(name, **fields):
    return NodeSpec(kind="node", name=name, **fields)


def remote(name, **fields):
    return node(name, remote=True, **fields)


def team(name, *members, **fields):
    pattern = GraphSpec(kind="graph", entry=(members[0].name,))
    return TeamSpec(kind="team", name=name, pattern=pattern, members=members, max_turns=9, **fields)


def test_a_lone_node_leaves_the_graph_in_which_it_is_served():
    assert as_member(team("billing", node("billing")), "money") == node("billing", app="money")


def test_a_team_of_one_stays_a_team():
    served = team("billing", node("clerk"))
    assert as_member(served, "money") == team("billing", node("clerk"), app="money")


def test_members_tools_and_helpers_are_all_filled_at_any_depth():
    ledger, chase = node("ledger", app="books"), node("chase", app="post")
    served = {"billing": team("billing", remote("ledger"), app="money")}
    served |= {"ledger": ledger, "chase": chase}
    triage = node("triage", members=(remote("ledger"),))
    desk = team("desk", triage, remote("billing"), helpers=(remote("chase"),))

    assert remote_names(desk) == ["ledger", "billing", "chase"]
    assert spliced(desk, served) == team(
        "desk",
        node("triage", members=(ledger,)),
        team("billing", ledger, app="money"),
        helpers=(chase,),
    )


@pytest.mark.parametrize(("given", "shown"), [("", "The owner's."), ("Mine.", "Mine.")])
def test_the_description_is_the_owners_unless_the_caller_gives_one(given, shown):
    served = {"billing": node("billing", description="The owner's.")}
    [member] = spliced(team("desk", remote("billing", description=given)), served).members
    assert member.description == shown


def test_a_cycle_is_named_without_the_teams_that_only_lead_to_it():
    served = {"a": team("a", remote("b")), "b": team("b", remote("a"))}
    with pytest.raises(UsageError, match="each other: 'a' -> 'b' -> 'a'"):
        spliced(team("desk", remote("a")), served)


def test_the_limit_on_nesting_counts_every_apps_levels():
    served = {f"t{n}": team(f"t{n}", remote(f"t{n + 1}")) for n in range(MAX_DEPTH + 1)}
    served[f"t{MAX_DEPTH + 1}"] = node("last")

    assert not remote_names(spliced(served["t1"], served))
    with pytest.raises(UsageError, match=f"'t0' nests more than {MAX_DEPTH} deep"):
        spliced(served["t0"], served)
