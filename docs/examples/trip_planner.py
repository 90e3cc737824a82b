"""Plan, act and reflect: one provider chooses the tool calls, and another judges the results."""

from handloom import PlanActReflect, tool
from handloom.testing import Call


@tool(idempotent=True)
def find_train(origin: str, destination: str) -> str:
    """Find the cheapest return ticket."""
    return f"{origin} to {destination} and back: 60 euros."


@tool(idempotent=True)
def find_hotel(city: str, nights: int) -> str:
    """Find a hotel near the station."""
    return f"{nights} nights in {city}: {90 * nights} euros."


team = PlanActReflect(
    "trip",
    plan_model="gpt-6-luna",
    reflect_model="claude-sonnet-5-5",
    tools=[find_train, find_hotel],
    instructions="A trip needs travel, a bed and a total price.",
    max_iterations=4,
)

task = "Plan two nights in Porto, from Lisbon."

script = {
    "trip:plan": [
        Call("find_train", {"origin": "Lisbon", "destination": "Porto"}),
        Call("find_hotel", {"city": "Porto", "nights": 2}),
    ],
    "trip:reflect": ["There is no hotel yet.", "Train and hotel come to 240 euros. [DONE]"],
}
