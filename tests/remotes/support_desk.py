"""One customer's conversation with the three example projects, through the gateway."""

import runpy
import secrets
import time

import jwt

from handloom_contracts.events import TYPE_PREFIX
from tests.support.servers import ROOT

EXAMPLE = ROOT / "docs/examples/support_desk"
PROJECTS = ("front_desk", "billing", "shipping")
THREAD = "/threads/alice-1"
SIGN_IN = {
    "HANDLOOM_JWT_ISSUER": "http://127.0.0.1:1",
    "HANDLOOM_JWT_AUDIENCE": "support",
    "HANDLOOM_JWT_SECRET": secrets.token_hex(32),
}
"""The gateway's settings, by which someone from finance can sign in."""


def _finance():
    issuer, audience, secret = SIGN_IN.values()
    claims = {"iss": issuer, "aud": audience, "exp": time.time() + 600}
    token = jwt.encode(
        {**claims, "sub": "fiona", "roles": ["finance"]}, jwt.Key.load(secret, "HS256")
    )
    return {"Authorization": f"Bearer {token}"}


def script():
    """Each agent is answered by its own project's script."""
    front, billing, shipping = (runpy.run_path(EXAMPLE / p / "team.py")["script"] for p in PROJECTS)
    return {"triage": front, "clerk": billing, "treasurer": billing, "shipping": shipping}


async def converse(gateway):
    """Returns the thread's events."""

    async def post(path, headers=None, **body):
        response = await gateway.post(path, json=body, headers=headers)
        assert response.is_success, response.text
        run = response.json()["run_id"]
        return (await gateway.get(f"{THREAD}/runs/{run}")).raise_for_status().json()

    def say(task, **options):
        return post("/runs", team="support", task=task, thread_id="alice-1", **options)

    waiting = await say("Order 1042 came broken. Please refund it.")
    assert waiting["status"] == "waiting", waiting
    [request] = waiting["requests"]
    assert request["tool"] == "refund"
    paid = await post(f"{THREAD}/requests/{request['id']}/approve", _finance())
    assert (paid["status"], paid["output"]) == ("completed", "Your refund is on its way.")

    # The front desk spends one call and shipping the other, so shipping cannot finish.
    cut = await say("Where is order 1043?", budget={"model_calls": 2})
    assert (cut["status"], cut["stop_reason"]) == ("failed", "budget_model_calls"), cut
    assert cut["usage"]["model_calls"] == 2
    found = await post(f"{THREAD}/retry", budget={"model_calls": 4})
    assert (found["status"], found["output"]) == ("completed", "Your parcel is on the van.")

    assert (await say("Please refund order 1043 too."))["status"] == "waiting"
    assert (await post(f"{THREAD}/cancel"))["status"] == "cancelled"
    assert (await gateway.get(f"{THREAD}/requests")).json() == []

    events = (await gateway.get(f"{THREAD}/events", params={"limit": 1000})).json()

    def of_type(name):
        return [event for event in events if event["type"] == TYPE_PREFIX + name]

    [refund] = (event for event in of_type("tool_started") if event["data"]["tool"] == "refund")
    assert (refund["app"], refund["agent"]) == ("billing", "treasurer")
    assert all(event["data"]["signature"] for event in of_type("answered"))
    assert [event["agent"] for event in of_type("handed_off")] == [
        *("triage", "clerk"),
        *("triage", "shipping"),
        "triage",
    ]
    return events
