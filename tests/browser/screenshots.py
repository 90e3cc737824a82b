"""Takes the manual's picture, and one of each other view in build/screenshots: make screenshots."""

from pathlib import Path

import pytest
from playwright.async_api import expect

from handloom import Agent, Context, RoundRobin, Supervisor, TextMention, node, tool
from handloom.testing import Call, Say

ROOT = Path(__file__).parents[2]


@tool(idempotent=True)
def find_order(order: str) -> dict:
    """Looks up an order."""
    return {"order": order, "item": "Espresso grinder", "paid": 189, "delivered": "damaged"}


@tool(approval=True)
def refund(order: str, amount: int) -> str:
    """Refunds an order."""
    return "Refunded."


@node
def critic(ctx: Context) -> str:
    """Checks the length."""
    return "APPROVE" if len(ctx.messages[-1].text) < 400 else "Shorter, please."


research = Agent("research", "gpt-6-luna", description="Finds orders.", tools=[find_order])
billing = Agent("billing", "claude-sonnet-5-5", description="Refunds.", tools=[refund])
writer = Agent("writer", "gemini-3.5-flash", description="Writes to customers.")
editing = RoundRobin(
    "editing", [writer, critic], stop=TextMention("APPROVE"), description="Drafts."
)
support = Supervisor("support", "claude-sonnet-5-5", [research, editing, billing])

FOUND = (
    "Order 1042 is an **espresso grinder**, paid in full at $189. The carrier logged it as "
    "damaged on delivery, so it qualifies for a full refund."
)
SCRIPT = {
    "support:chooser": [
        {"next": "research", "brief": "Find out what happened to order 1042."},
        {"next": "editing", "brief": "Draft an apology."},
        {"next": "billing", "brief": "Refund the order in full."},
        {"next": "FINISH"},
    ],
    "research": [Call("find_order", {"order": "1042"}), Say(FOUND, chunk_delay=0.03)],
    "writer": [
        Say("We are sorry that your grinder arrived broken. A refund is on its way.", delay=0.5)
    ],
    "billing": [
        Say(calls=[Call("refund", {"order": "1042", "amount": 189})], delay=0.3),
        "Refunded $189.",
    ],
}


@pytest.fixture(autouse=True)
def _jaeger(tenant, monkeypatch):
    monkeypatch.setenv("HANDLOOM_JAEGER_URL", "http://127.0.0.1:16686")
    monkeypatch.setenv("HANDLOOM_TENANT", "default")


async def test_screenshots(provider, console, run, client):
    async def shoot(name, ready):
        await expect(console.locator(ready).first).to_be_visible()
        await console.screenshot(path=ROOT / name, animations="disabled")

    await shoot("build/screenshots/empty.png", ".empty")
    provider.script = SCRIPT
    await run(critic, "Is this short enough?")
    await run(support, "Order 1042 arrived broken. Please make it right.", thread_id="order-1042")
    await shoot("build/screenshots/threads.png", "[data-status=waiting]")
    await console.keyboard.press("n")
    await shoot("build/screenshots/new-task.png", "dialog select:has(option)")
    await console.keyboard.press("Escape")
    await console.get_by_role("link", name="Agents").click()
    await shoot("build/screenshots/agents.png", "td")
    await console.get_by_role("link", name="Inbox").click()
    await shoot("build/screenshots/inbox.png", ".request")
    await console.get_by_role("link", name="order-1042").click()
    await expect(console.locator("nav .count")).to_have_text("1")
    await shoot(
        "docs/images/console.png", ".thread:has(.request):has(.node.active):has(.why .note)"
    )
    await console.emulate_media(color_scheme="dark")
    await console.get_by_role("button", name="Approve").click()
    await console.locator(".team > summary").click()
    await console.locator(".call > summary").last.click()
    await shoot("build/screenshots/dark.png", ".end")
    for tab, ready in (("Timeline", ".bar"), ("Events", ".event")):
        await console.get_by_role("tab", name=tab).click()
        await shoot(f"build/screenshots/{tab.lower()}.png", ready)
    await console.get_by_role("tab", name="Conversation").click()
    await console.set_viewport_size({"width": 420, "height": 800})
    await shoot("build/screenshots/narrow.png", ".end")
    await console.get_by_role("button", name="Sign out").click()
    await shoot("build/screenshots/sign-in.png", ".sign-in")
