"""Each comment in the task is judged in parallel, and a reducer gathers the verdicts in order."""

from typing import Annotated, Literal

from pydantic import BaseModel

from handloom import Agent, Context, Graph, Send, node


class Verdict(BaseModel):
    mood: Literal["good", "bad"]


def append(verdicts: list[Verdict], written: object) -> list[Verdict]:
    return [*verdicts, Verdict.model_validate(written)]


class Survey(BaseModel):
    comments: list[str] = []
    verdicts: Annotated[list[Verdict], append] = []


@node
def split(ctx: Context) -> dict[str, list[str]]:
    return {"comments": ctx.task.split(";")}


judge = Agent(
    "judge", "gpt-6-luna", description="Judges a comment.", output=Verdict, save_as="verdicts"
)


@node
def tally(ctx: Context) -> str:
    good = sum(verdict.mood == "good" for verdict in ctx.state.verdicts)
    return f"{good} of {len(ctx.state.comments)} comments are good."


team = Graph("survey", [split, judge, tally], state=Survey, concurrency=8)
team.route(split, lambda ctx: [Send(judge, comment) for comment in ctx.state.comments], [judge])
team.edge(judge, tally)

task = "Great coffee; Cold soup; Great view"

script = {"judge": lambda request: {"mood": "good" if "Great" in request.text else "bad"}}
