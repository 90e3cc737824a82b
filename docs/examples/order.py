"""An order that lives for days: it is paid, waits for its parcel, and is summed up at night.

handloom serve order.py
handloom submit order '{"item": "lamp", "language": "French"}' --data --user alice --thread o1
handloom signal o1 delivered
"""

from collections import Counter
from datetime import timedelta

from handloom import Context, File, Graph, Schedule, Wait, node

WORDS = {
    "English": {"thank": "Enjoy your {}!", "chase": "Your {} is late. We are looking for it."},
    "French": {"thank": "Profitez de votre {} !", "chase": "Nous cherchons votre {}, en retard."},
}

payments: dict[str, dict[str, str]] = {}
"""Stands for a payment service, which charges once for each idempotency key."""


@node
async def pay(ctx: Context) -> File:
    """Takes the payment, and notes the customer's language if they gave one."""
    if language := ctx.input.get("language"):
        await ctx.memory.put("language", language)
    payments.setdefault(ctx.idempotency_key, {"item": ctx.input["item"]})
    return File("receipt.txt", f"Paid: {ctx.input['item']}\n")


async def tell_customer(ctx: Context) -> str:
    language = await ctx.memory.get("language", "English")
    return WORDS.get(str(language), WORDS["English"])[ctx.agent].format(ctx.input["item"])


thank, chase = node(name="thank")(tell_customer), node(name="chase")(tell_customer)
delivered = Wait("delivered", timeout=timedelta(days=3), on_timeout=chase)

team = Graph("order", [pay, delivered, thank]).edge(pay, delivered).edge(delivered, thank)


@node
async def summary(ctx: Context) -> dict[str, int]:
    """Counts what was sold since the last summary. If it is run again, it counts the same."""
    night = ctx.config["scheduled_for"]
    sold = [each for each in payments.values() if each.setdefault("night", night) == night]
    return Counter(payment["item"] for payment in sold)


nightly = Schedule(summary, "0 2 * * *", task="Sum up the day.", timezone="Europe/Paris")
