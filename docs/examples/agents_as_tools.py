"""A manager calls another agent as a tool, twice at once, and gives a structured answer."""

from pydantic import BaseModel

from handloom import Agent
from handloom.testing import Call


class Job(BaseModel):
    text: str
    language: str


class Sign(BaseModel):
    french: str
    german: str


translator = Agent("translator", "gemini-3.5-flash", description="Translates a text.")

team = Agent(
    "manager",
    "claude-sonnet-5-5",
    instructions="Have the translator do each translation.",
    tools=[translator.as_tool("translate", input=Job)],
    output=Sign,
)

task = "Make a sign that says Welcome."

script = {
    "manager": [
        [Call("translate", {"text": "Welcome", "language": to}) for to in ("French", "German")],
        lambda request: dict(zip(Sign.model_fields, request.results, strict=True)),
    ],
    "translator": lambda request: "Bienvenue" if "French" in request.text else "Willkommen",
}
