"""Random teams in which all that is written holds a marker, whose source is noted."""

import re
from itertools import count

import handloom as h
from handloom.testing import Call, Fail, Say
from tests.core.random_teams import Builder

MARKER = re.compile(r"marker\d+x")


class MarkedBuilder(Builder):
    def __init__(self, seed):
        super().__init__(seed)
        self.sources, self._markers = {}, count()
        self.speakers = set()

        @h.tool(idempotent=True)
        async def look_up(task: str, ctx: h.Context) -> str:
            """Safe to repeat."""
            ctx.stream(self.mark("result"))
            if self.dice.random() < 0.3:
                raise ValueError(self.mark("error"))
            return f"{self.mark('result')} {ctx.config} {dict(ctx.secrets)}"

        @h.tool(approval=True, background=self.dice.random() < 0.3)
        async def charge(task: str) -> str:
            """Needs staff."""
            return self.mark("result")

        self.tools = [look_up, charge]

    def mark(self, source):
        """`source` is who says it, or else what kind of thing it is."""
        self.sources[marker := f"marker{next(self._markers)}x"] = source
        return marker

    def outermost(self, pattern):
        team = self.team(pattern, 1)
        named = [name for name in team.members if self.dice.random() < 0.4]
        team._speakers = tuple(named)
        self.speakers = {*named, f"{team.name}:synthesiser"}
        return team

    def function(self):
        name = self.name("function")

        async def act(ctx):
            ctx.stream(said := self.mark(name))
            if self.dice.random() < 0.1:
                raise ValueError(f"{self.mark('error')} {ctx.config} {dict(ctx.secrets)}")
            return h.Reply(said, stop=self.dice.random() < 0.2)

        return h.node(name=name)(act)

    async def script(self, request):
        dice, schema = self.dice, (request.output_schema or {}).get("properties", {})
        if dice.random() < 0.03:
            return Fail(400, message=self.mark("error"))
        if "next" in schema:
            return {"next": dice.choice(schema["next"]["enum"]), "brief": self.mark("routing")}
        if "tasks" in schema:
            executor = dice.choice(re.findall(r"^- (\w+)", request.system, re.MULTILINE))
            task = {"id": 0, "executor": executor, "task": self.mark("routing"), "depends_on": []}
            return {"tasks": [task]}
        calls = []
        if request.tools and not request.results and dice.random() < 0.6:
            calls = [Call(dice.choice(request.tools), {"task": self.mark("argument")})]
        said = f"{self.mark(request.agent)} {dice.choice(['and so on', '[DONE]'])}"
        return Say(said, calls, chunk_delay=0.01)
