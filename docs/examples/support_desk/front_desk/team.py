"""The front desk greets customers. It has none of the other departments' code, packages or keys."""

from handloom import Agent, Budget, Remote, Swarm
from handloom.testing import Answer, Call, Request

HANDLOOM_APP = "front-desk"

triage = Agent(
    "triage",
    "gpt-6-luna",
    api_key_env="FRONT_DESK_API_KEY",
    description="Talks to the customer. Hand back to it when your part is done.",
    instructions="Hand each matter to its department, then tell the customer what came of it.",
)

team = Swarm(
    "support",
    [triage, Remote("billing"), Remote("shipping")],
    description="Answers customers.",
    # Customers see triage's replies as they are written, and none of the departments' talk.
    speakers=[triage],
    # One budget covers the departments' calls too.
    budget=Budget(model_calls=40),
)


def script(request: Request) -> Answer:
    """Stands in for the model, and under --scripted for the departments too."""
    if request.agent != "triage":
        return f"This is a stand-in for {request.agent}."
    if "Refunded" in request.last.text:
        return "Your refund is on its way."
    if "handed the conversation to you" in request.last.text:
        return "Your parcel is on the van."
    department = "billing" if "refund" in request.last.text.lower() else "shipping"
    return Call(f"transfer_to_{department}")
