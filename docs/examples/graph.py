"""A graph with a cycle and typed state: draft, review, draft again, and then publish."""

from pydantic import BaseModel

from handloom import Agent, Context, Graph, node


class Review(BaseModel):
    approved: bool
    advice: str


class Post(BaseModel):
    draft: str = ""
    review: Review | None = None


draft = Agent("draft", "gpt-6-luna", instructions="Reply with the text alone.", save_as="draft")
review = Agent(
    "review",
    "claude-sonnet-5-5",
    instructions="Approve the draft if it is one sentence and gives the date.",
    output=Review,
    save_as="review",
)


@node
def publish(ctx: Context) -> str:
    return f"Published: {ctx.state.draft}"


def is_approved(ctx: Context) -> bool:
    return bool(ctx.state.review.approved)


team = Graph("newsroom", [draft, review, publish], entry=draft, state=Post, max_turns=12)
team.edge(draft, review)
team.route(review, is_approved, {True: publish, False: draft})

task = "Announce that the pool reopens on 3 May."

script = {
    "draft": ["The pool reopens soon.", "The pool reopens on 3 May."],
    "review": [{"approved": False, "advice": "Give the date."}, {"approved": True, "advice": ""}],
}
