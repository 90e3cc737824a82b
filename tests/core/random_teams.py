"""Random nested teams of every pattern. All that they do follows from what they are shown."""

import json
import operator
from collections import Counter
from itertools import count
from random import Random
from typing import Annotated, TypedDict

from pydantic import BaseModel

import handloom as h
from handloom.models import Completion
from handloom_contracts.messages import Message, ToolCall, Usage

MODEL = "gpt-6-luna"
PATTERNS = [
    "supervisor",
    "swarm",
    "round_robin",
    "selector",
    "parallel",
    "graph",
    "map_reduce",
    "plan_execute",
    "plan_act_reflect",
]


class Notes(TypedDict):
    notes: Annotated[list[str], operator.add]


class Brief(BaseModel):
    task: str


def dice_of(ctx):
    seen = ctx.agent, ctx.task, ctx.state, [m.content for m in (*ctx.messages, *ctx.results)]
    return Random(repr((seen, ctx.failures)))


class Builder:
    def __init__(self, seed):
        self.dice, self.numbers = Random(seed), count()
        self.charges = Counter()
        """How often the tool that must not repeat ran, by idempotency key."""

        @h.tool(idempotent=True)
        async def look_up(task: str) -> str:
            """Safe to repeat."""
            return f"found {task}"

        @h.tool(approval=self.dice.random() < 0.3)
        async def charge(task: str, ctx: h.Context) -> str:
            """Not safe to repeat."""
            self.charges[ctx.idempotency_key] += 1
            return "charged"

        self.tools = [look_up, charge]

    def name(self, kind):
        return f"{kind}{next(self.numbers)}"

    def member(self, depth):
        if depth and self.dice.random() < 0.4:
            return self.team(self.dice.choice(PATTERNS), depth - 1)
        return self.agent(depth) if self.dice.random() < 0.5 else self.function()

    def members(self, depth):
        return [self.member(depth) for _ in range(self.dice.randint(2, 3))]

    def agent(self, depth, *tools):
        delegates = [self.member(depth - 1).as_tool()] if depth and self.dice.random() < 0.4 else []
        return h.Agent(self.name("agent"), MODEL, tools=[*self.tools, *delegates, *tools])

    def function(self):
        async def act(ctx):
            dice = dice_of(ctx)
            if dice.random() < 0.04:
                raise ValueError("unlucky")
            word = f"{dice.getrandbits(32):x}"
            update = {"notes": [word]} if ctx.state_type else None
            return h.Reply(dice.choice([word] * 4 + ["OK"]), update=update, stop=word < "3")

        return h.node(name=self.name("function"))(act)

    def options(self):
        async def sometimes(ctx):
            return dice_of(ctx).random() < 0.3

        stops = [h.TextMention("OK") | h.StopMessage(), h.MaxMessages(3) & sometimes, None, None]
        return {"stop": self.dice.choice(stops), "concurrency": self.dice.choice([1, 2, 256])}

    def team(self, pattern, depth):
        options = self.options()
        if pattern != "plan_execute" and self.dice.random() < 0.5:
            options["state"] = Notes
        return getattr(self, pattern)(self.name(pattern), depth, options)

    def supervisor(self, name, depth, options):
        options |= {flag: self.dice.random() < 0.3 for flag in ("synthesise", "private")}
        return h.Supervisor(name, MODEL, self.members(depth), max_rounds=3, **options)

    def swarm(self, name, depth, options):
        members = [self.agent(depth), self.agent(0), self.member(depth)]
        return h.Swarm(name, members, max_turns=4, **options)

    def round_robin(self, name, depth, options):
        return h.RoundRobin(name, self.members(depth), max_turns=3, **options)

    def selector(self, name, depth, options):
        members = self.members(depth)

        async def select(ctx):
            return dice_of(ctx).choice([None, None, members[0]])

        return h.Selector(name, members, model=MODEL, select=select, max_turns=3, **options)

    def parallel(self, name, depth, options):
        collect = self.dice.random() < 0.7
        return h.Parallel(name, self.members(depth), collect_failures=collect, **options)

    def graph(self, name, depth, options):
        """Branches of unequal length, one with a handoff from a nested team, in a cycle."""
        start, short, long, join = self.function(), *(self.member(depth) for _ in range(3))
        hide = self.dice.random() < 0.3
        leave = h.handoff(long, scope="parent", payload=Brief, hide_history=hide)
        inner = h.Graph(self.name("inner"), [self.agent(0, leave)])

        async def again(ctx):
            return dice_of(ctx).choice([start, h.END, h.END])

        async def join_or_not(ctx):
            return dice_of(ctx).choice([join, h.END])

        nodes = [start, short, inner, long, join]
        graph = h.Graph(name, nodes, collect_failures=True, max_turns=6, **options)
        graph.edge(start, [short, inner]).edge(inner, long).edge(short, join)
        return graph.route(long, join_or_not, [join, h.END]).route(join, again, [start, h.END])

    def map_reduce(self, name, depth, options):
        split, work, gather = self.function(), self.member(depth), self.function()

        async def send(ctx):
            return [h.Send(work, f"item {n}") for n in range(dice_of(ctx).randint(1, 4))]

        collect = self.dice.random() < 0.7
        graph = h.Graph(name, [split, work, gather], collect_failures=collect, **options)
        return graph.route(split, send, [work]).edge(work, gather)

    def plan_execute(self, name, depth, options):
        return h.PlanExecute(name, MODEL, self.members(depth), max_replans=1, **options)

    def plan_act_reflect(self, name, depth, options):
        return h.PlanActReflect(name, MODEL, tools=self.tools, max_iterations=2, **options)


def answer(prompt):
    """A model whose answer changes with any change to its prompt."""
    calls = [call.id for message in prompt.messages for call in message.calls]
    assert calls == [m.call_id for m in prompt.messages if m.role == "tool"], "calls and results"
    dice = Random(repr((prompt.system, [(m.role, m.content, m.calls) for m in prompt.messages])))
    word, made = f"{dice.getrandbits(32):x}", ()
    if prompt.output and dice.random() < 0.1:
        text = "I am unsure."
    elif prompt.output and prompt.output.name == "choice":
        options = prompt.output.schema["properties"]["next"]["enum"]
        text = json.dumps({"next": dice.choice(options), "brief": dice.choice([word, ""])})
    elif prompt.output:
        text = json.dumps({"tasks": list(_plan(prompt, dice))})
    else:
        text = dice.choice([word, word, f"{word} OK", f"{word} [DONE]"])
        if prompt.tools and dice.random() < (0.2 if prompt.messages[-1].role == "tool" else 0.7):
            names = dice.choices(["typo", *(tool.name for tool in prompt.tools)], k=3)
            made = tuple(
                ToolCall(id=f"call_{n}", name=name, arguments=json.dumps({"task": f"{word}-{n}"}))
                for n, name in enumerate(names[: dice.randint(1, 3)])
            )
    message = Message(role="assistant", text=text, calls=made)
    return Completion(message, Usage(model_calls=1), "tool_calls" if made else "stop", None)


def _plan(prompt, dice):
    roster = prompt.system.partition("Tasks that")[0].splitlines()
    executors = [line[2:].partition(":")[0] for line in roster if line.startswith("- ")]
    for n in range(dice.randint(1, 3)):
        after = [earlier for earlier in range(n) if dice.random() < 0.4]
        yield {"id": n, "executor": dice.choice(executors), "task": f"do {n}", "depends_on": after}
