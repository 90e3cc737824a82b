"""Starts a run and prints its handoffs, with nothing but a NATS client.

Run it with `python plain_nats.py TEAM TASK` while the team is being served.
"""

import asyncio
import json
import os
import sys

import nats

TENANT = os.environ.get("HANDLOOM_TENANT", "default")


async def main(team: str, task: str) -> None:
    async with await nats.connect(os.environ.get("NATS_URL", "nats://127.0.0.1:4222")) as client:
        request = json.dumps({"team": team, "task": task}).encode()
        reply = await client.request(f"handloom.{TENANT}.start", request, timeout=30)
        started = json.loads(reply.data)
        if "error" in started:
            sys.exit(started["message"])

        # An ordered consumer reads the thread from its start, so nothing is missed.
        # A generated id needs no encoding; see docs/reference/events.md for your own.
        events = await client.jetstream().subscribe(
            f"handloom.{TENANT}.event.{started['thread_id']}.>",
            stream=f"handloom_events_{TENANT}",
            ordered_consumer=True,
        )
        async for message in events.messages:
            event = json.loads(message.data)
            if event["type"] == "handloom.handed_off":
                print(event["agent"], "->", event["data"]["handoff"]["target"])
            elif event["type"] == "handloom.run_ended":
                print(event["data"]["status"])
                await events.unsubscribe()
                return


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
