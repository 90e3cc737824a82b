"""A walk through every view of the console, for its pictures and its accessibility check."""

from playwright.async_api import expect

from handloom import Agent, Context, RoundRobin, Schedule, Supervisor, TextMention, Wait, node, tool
from handloom.testing import Call, Say
from tests.browser.driving import button, fan_out, visit

WIDTHS = {"desk": 1360, "phone": 390}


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
        "Refunded.\n\n| Order | Item | Paid | Refunded | Arrives |\n|---|---|--:|--:|---|\n"
        "| 1042 | Espresso grinder | $189.00 | $189.00 | In three days |",
    ],
}


async def tour(page, client, serve, provider):
    """Yields each view's name once it is in the page."""

    async def view(name, ready, address=None):
        if address:
            await visit(page, address)
        await expect(page.locator(ready).first).to_be_visible()
        return name

    yield await view("empty", ".empty")
    provider.script = SCRIPT
    nightly = Schedule(critic, "0 2 1 1 *", task="Sum up the year.", timezone="Europe/Paris")
    await serve(support, critic, fan_out(8, 5), Wait("delivered"), schedules=[nightly])
    await client.run("audit", "Check the invoices of May.", thread_id="audit")
    await client.run("delivered", "Follow parcel 77.", thread_id="parcel")
    task = "Order 1042 arrived broken. Please make it right."
    await client.run("support", task, thread_id="order-1042", user="alice", labels={"plan": "pro"})
    await client.memory_put("alice", "language", "Prefers to be answered in French.")

    yield await view("threads", "tr:has(.chip) [data-status=waiting]")
    await page.keyboard.press("n")
    yield await view("new-task", "dialog .primary:enabled")
    await page.keyboard.press("Escape")
    for name in ("agents", "releases", "schedules", "memory", "costs"):
        yield await view(name, f"[aria-label={name.title()}] td", f"/{name}?user=alice")
    yield await view("inbox", ".request", "/inbox")
    waiting = ".thread:has(.request):has(.node.active):has(.why .note):has(.prose strong)"
    yield await view("approval", waiting, "/threads/order-1042")
    await button(page, "Edit").click()
    yield await view("editing", ".form")
    await button(page, "Approve").click()
    yield await view("answered", ".thread:has(.outcome):has(.end) table")
    await button(page, "Clear answered").click()
    for tab, ready in (("Timeline", ".bar"), ("Events", ".event"), ("Calls", ".model-call")):
        await page.get_by_role("tab", name=tab).click()
        yield await view(tab.lower(), ready)
    await button(page, "Prompt").last.click()
    yield await view("prompt", "dialog pre")
    await page.keyboard.press("Escape")
    await button(page, "Erase…").click()
    yield await view("erase", "dialog")
    await page.keyboard.press("Escape")
    await visit(page, "/threads/audit")
    await page.locator(".fan-out > summary").click()
    yield await view("fan-out", ".thread:has(.node.failed) .branch")
    await visit(page, "/threads/parcel")
    await button(page, "Send a signal").click()
    yield await view("signal", "dialog")
    await page.keyboard.press("Escape")
    yield await view("missing", ".thread > .empty", "/threads/absent")
    await button(page, "Sign out").click()
    yield await view("sign-in", ".sign-in")
