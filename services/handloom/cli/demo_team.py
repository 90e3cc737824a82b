"""The demo's team: a supervisor and three workers, each on another provider's API.

Like any team file, it can be given to `handloom run`, `serve` and `provider`.
"""

import json
import re
from typing import TYPE_CHECKING

from handloom import Agent, Supervisor, tool

if TYPE_CHECKING:
    from handloom.testing import Answer, Request

TASK = "Why can't we drive a Mars rover with a joystick? Answer briefly, with numbers."

_MILLION_KM_FROM_EARTH = {"moon": (0.36, 0.41), "venus": (38, 261), "mars": (54.6, 401)}
_LIGHT_KM_A_SECOND = 299_792.458


@tool(idempotent=True)
def distance(body: str) -> dict[str, float]:
    """The least and greatest distance from Earth to the moon, venus or mars, in million km."""
    least, greatest = _MILLION_KM_FROM_EARTH[body.lower()]
    return {"least": least, "greatest": greatest}


@tool(idempotent=True)
def round_trip(million_km: float) -> float:
    """The minutes that a radio signal takes to go that far and come back."""
    return round(2 * million_km * 1e6 / _LIGHT_KM_A_SECOND / 60, 1)


researcher = Agent("researcher", "gpt-6-luna", description="Looks up distances.", tools=[distance])
analyst = Agent("analyst", "gemini-3.5-flash", description="Works out delays.", tools=[round_trip])
writer = Agent(
    "writer",
    "chat:deepseek-flash",
    base_url="https://api.deepseek.com",
    api_key_env="DEEPSEEK_API_KEY",
    description="Writes the final answer in three sentences.",
)
team = Supervisor("mission", "claude-sonnet-5-5", [researcher, analyst, writer], max_rounds=6)

_BRIEFS = {
    "researcher": "Find how far Mars is from Earth.",
    "analyst": "Turn those distances into signal delays.",
    "writer": "Explain it in three sentences.",
}


def script(request: "Request") -> "Answer":
    """Stands in for the models. It keeps no state, and takes its numbers from the tools."""
    # Imported here because a worker's container need not have the scripted provider's packages.
    from handloom.testing import Call, Say

    def heard(agent: str) -> list[str]:
        reply = request.text.rpartition(f"[{agent}]: ")[2].splitlines()[0]
        return re.findall(r"\d+(?:\.\d+)?", reply)

    match request.agent, request.results:
        case "researcher", []:
            return Call("distance", {"body": "mars"})
        case "researcher", [found]:
            text = "Mars is {least:g} million km away at its closest, and {greatest:g} million km "
            text = f"{text}at its farthest.".format(**json.loads(found))
        case "analyst", []:
            return [Call("round_trip", {"million_km": float(km)}) for km in heard("researcher")]
        case "analyst", [least, greatest]:
            text = f"A command and its reply take from {least} to {greatest} minutes in all."
        case "writer", _:
            least, greatest = heard("analyst")
            text = (
                f"Push the stick, and you see the rover move {least} minutes later at best, and "
                f"{greatest} at worst. By then it could be lying in a crater. So its drivers send "
                "a whole day's plan at once, and the rover minds its own wheels."
            )
        case _:
            turns = len(re.findall(rf"\[(?:{'|'.join(_BRIEFS)})\]: ", request.text))
            if request.last.text.rpartition("\n")[2].startswith("[writer]: "):
                return {"next": "FINISH", "brief": "", "reason": "The answer is complete."}
            worker = list(_BRIEFS)[turns % len(_BRIEFS)]
            return {"next": worker, "brief": _BRIEFS[worker], "reason": ""}
    return Say(text, chunk_delay=0.025)
