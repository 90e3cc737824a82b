"""The npm packages `@ag-ui/client` and `ai` each hold a conversation, as an end user."""

import asyncio
import json
from pathlib import Path

import pytest

from handloom import Agent, Context, ask_user, tool
from handloom.testing import Call, Fail, Say
from tests.gateway.hosting import TOKEN, hosted, token_for
from tests.support.servers import ROOT


@pytest.mark.parametrize("conversation", ["ag_ui.mjs", "ai_sdk.mjs"])
async def test_holds_a_conversation(conversation, client, serve, provider):
    done = []

    @tool(approver="user")
    def cancel_order(order: str, ctx: Context) -> str:
        """Cancels an order."""
        ctx.progress("Cancelling.")
        done.append(f"cancelled {order}")
        return "Cancelled."

    @tool(approval=True)
    def refund() -> str:
        """Refunds the order."""
        done.append("refunded")
        return "Refunded."

    tries = iter([Say("Wrong from the start", chunk_delay=0.2, error_after=3), "It is cancelled."])
    replies = {
        "Hello.": Say("Hello there, how can I help?", chunk_delay=0.1),
        "Cancel my order.": Call("ask_user", {"question": "Which order?"}),
        "1042": Say("One moment.", [Call("cancel_order", {"order": "1042"})]),
        "Refund it.": Call("refund"),
        "Refunded.": "It is refunded.",
        "Thanks.": Say("You are very welcome, as ever.", chunk_delay=0.5),
        "Break.": Fail(400),
    }
    provider.script = lambda request: replies.get(request.last.text) or next(tries)
    await serve(Agent("clerk", "gpt-6-luna", tools=[ask_user(), cancel_order, refund]))
    async with hosted(client, public_teams=("clerk",)) as url:
        options = {
            "packages": str(ROOT / ".tools" / "web-clients"),
            "url": url,
            "token": token_for("alice"),
            "staffToken": TOKEN,
        }
        script = Path(__file__).with_name(conversation)
        node = await asyncio.create_subprocess_exec("node", script, json.dumps(options))
        try:
            assert await asyncio.wait_for(node.wait(), 90) == 0
        finally:
            if node.returncode is None:
                node.kill()
    assert done == ["cancelled 1042", "refunded"]
