"""A mistake fails before any run, with the name and the remedy."""

import re

import pytest
from pydantic import BaseModel

import handloom as h
from handloom.teams.app import App
from handloom.teams.diagram import mermaid
from handloom.teams.loading import load
from tests.patterns.common import says

GPT = "gpt-6-luna"
a, b, c = says("a"), says("b"), says("c")
leaver = h.Agent("leaver", GPT, tools=[h.handoff("boss", scope="parent")])
hander = h.Agent("hander", GPT, tools=[h.handoff("b")])


class NoDefault(BaseModel):
    count: int


def nested(wrap, member=a):
    for level in range(17):
        member = wrap(f"level{level}", member)
    return member


MISTAKES = {
    "'t' has no members. Give it": lambda: h.RoundRobin("t", []),
    "'p' has no members": lambda: h.Parallel("p", []),
    "'g' has no members": lambda: h.Graph("g", []),
    "two members named 'a'. Rename": lambda: h.Swarm("t", [a, says("a")]),
    "two different members named 'a'": lambda: h.RoundRobin("t", [a, h.Graph("g", [says("a")])]),
    "'my team' is not a valid name. Start": lambda: h.RoundRobin("my team", [a]),
    "'len' cannot be a member. Give an Agent": lambda: h.RoundRobin("t", [len]),
    "tools must be a list": lambda: h.Agent("x", GPT, tools=len),
    "fallbacks must be a list": lambda: h.Supervisor("t", GPT, [a], fallbacks=GPT),
    "give hooks as in": lambda: h.Agent("x", GPT, hooks=len),
    "A tool is a function, not a str": lambda: h.tool("search"),
    "A node is a function, not a str": lambda: h.node("critic"),
    "takes no option 'max_round'": lambda: h.Supervisor("t", GPT, [a], max_round=3),
    "turn limit must be a whole number": lambda: h.RoundRobin("t", [a], max_turns=0),
    "FINISH is the supervisor's own word": lambda: h.Supervisor("t", GPT, [says("FINISH")]),
    "entry names 'z', which is not a member. Its members are: a": lambda: h.Swarm(
        "t", [a], entry="z"
    ),
    "handoffs names 'c'": lambda: h.Swarm("t", [a, b], handoffs={"a": c}),
    "'b' is unreachable": lambda: h.Swarm("t", [a, b], handoffs={"a": []}),
    "'c' is unreachable from the entry. Add": lambda: h.Graph("t", [a, b, c]).edge(a, b),
    "an edge names 'z'": lambda: h.Graph("t", [a]).edge(a, "z"),
    "a route names 'z'": lambda: h.Graph("t", [a]).route(a, str.strip, {"key": "z"}),
    "'a' has two routes": lambda: h.Graph("t", [a]).route(a, a, [a]).route(a, a, [a]),
    "A route must be a function of one": lambda: h.Graph("t", [a]).route(a, lambda: a, [a]),
    "a handoff of 'hander' names 'b'": lambda: h.Graph("t", [hander]),
    "a handoff of 'g' names 'boss'": lambda: h.Graph("t", [h.Graph("g", [leaver])]),
    "'boss' in the team above, and there is none": lambda: h.Graph("t", [leaver]),
    "'hander' has a handoff to 'b', which 't'": lambda: h.RoundRobin("t", [hander, b]),
    "Give it model= or select=": lambda: h.Selector("t", [a]),
    "both plan_model= and reflect_model=": lambda: h.PlanActReflect("t", plan_model=GPT),
    "is its plan. Leave out state=": lambda: h.PlanExecute("t", GPT, [a], state=NoDefault),
    "give stop=TextMention('OK')": lambda: h.RoundRobin("t", [a], stop="OK"),
    "stop condition names 'b'": lambda: h.RoundRobin("t", [a], stop=h.TextMention("OK", b)),
    "answer_from names 'b'": lambda: h.RoundRobin("t", [a], answer_from=b),
    "each field of the state of 't' a default": lambda: h.Graph("t", [a], state=NoDefault),
    "'level16' nests more than 16 deep": lambda: nested(lambda name, m: h.Graph(name, [m])),
    "nests more than 16 deep": lambda: nested(lambda n, m: h.Agent(n, GPT, tools=[m.as_tool()])),
}


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake_is_named(words):
    with pytest.raises(h.UsageError, match=re.escape(words)):
        App("app", [MISTAKES[words]()])


def test_a_mistake_in_a_file_has_its_line(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    file = tmp_path / "empty_team.py"
    file.write_text("\ufefffrom handloom import Swarm\r\n\r\nteam = Swarm('t', [])\r\n")
    with pytest.raises(h.UsageError, match=r"empty_team\.py, line 3: Team 't' has no members"):
        load(str(file))


def test_a_nested_team_is_drawn_as_a_subgraph():
    graph = h.Graph("g", [says("end"), h.RoundRobin("pair", [a, b])])
    assert mermaid(graph.route("end", lambda ctx: "pair", ["pair"]).spec()).splitlines() == [
        "flowchart TD",
        '  subgraph n0["g (graph)"]',
        '    n1["end"]',
        '    subgraph n2["pair (round robin)"]',
        '      n3["a"]',
        '      n4["b"]',
        "      n3 --> n4",
        "      n4 --> n3",
        "    end",
        "    n1 -. route .-> n2",
        "  end",
    ]
