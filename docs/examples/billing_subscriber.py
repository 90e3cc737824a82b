"""Totals each thread's tokens and cost in SQLite. Run it with `python billing_subscriber.py`.

It may be stopped at any time, and catches up when it is back.
"""

import asyncio
import sqlite3

from faststream import FastStream

from handloom import Event, Subscriptions
from handloom_contracts.facts import Metered

db = sqlite3.connect("billing.db")
db.executescript("""
    CREATE TABLE IF NOT EXISTS calls (id TEXT PRIMARY KEY, thread TEXT, tokens INTEGER, cost REAL);
    CREATE VIEW IF NOT EXISTS totals AS
        SELECT thread, sum(tokens) AS tokens, sum(cost) AS cost FROM calls GROUP BY thread;
""")

events = Subscriptions()
app = FastStream(events)


@events.on("billing", from_start=True)
async def bill(event: Event[Metered]) -> None:
    if usage := event.data.usage:
        # An event can come twice, so its id is the key.
        with db:
            db.execute(
                "INSERT OR IGNORE INTO calls VALUES (?, ?, ?, ?)",
                (event.id, event.thread, usage.tokens, usage.cost),
            )


if __name__ == "__main__":
    asyncio.run(app.run())
