import asyncio
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from handloom import Agent, Swarm
from handloom.testing import Call
from tests.subscriptions.common import caught_up, consumers, python
from tests.support.waiting import until

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


async def test_billing_is_right_after_missing_half_of_200_runs(serve, client, provider, processes):
    provider.script = {"clerk": "Done."}
    await serve(Agent("clerk", "gpt-6-luna"))

    async def runs(start, end):
        tasks = (client.run("clerk", "Count. " * n, thread_id=f"t{n}") for n in range(start, end))
        return await asyncio.gather(*tasks)

    subscriber = python(processes, EXAMPLES / "billing_subscriber.py", HANDLOOM_LEASE="1")
    await until(lambda: consumers(client, "billing"))
    results = await runs(1, 101)
    subscriber.kill()
    results += await runs(101, 201)
    python(processes, EXAMPLES / "billing_subscriber.py", HANDLOOM_LEASE="1")
    await caught_up(client, "billing")

    with closing(sqlite3.connect(processes.folder / "billing.db")) as db:
        totals = {thread: rest for thread, *rest in db.execute("SELECT * FROM totals")}
    assert totals == {r.thread_id: [r.usage.tokens, pytest.approx(r.usage.cost)] for r in results}
    assert len(totals) == len(provider.requests) == 200
    assert sum(tokens for tokens, _ in totals.values()) > sum(
        request.input_tokens for request in provider.requests
    )


async def test_a_plain_nats_client_starts_a_run_and_prints_its_handoffs(serve, provider, processes):
    provider.script = {
        "triage": [Call("transfer_to_billing", {})],
        "billing": [Call("transfer_to_refunds", {})],
        "refunds": ["Refunded."],
    }
    agents = [Agent(name, "gpt-6-luna") for name in provider.script]
    await serve(Swarm("support", agents))

    good = python(processes, EXAMPLES / "plain_nats.py", "support", "My money, please.")
    bad = python(processes, EXAMPLES / "plain_nats.py", "nobody", "Hello.")
    await until(lambda: good.poll() is not None and bad.poll() is not None)
    assert good.log.read_text() == "triage -> billing\nbilling -> refunds\ncompleted\n"
    assert (good.returncode, bad.returncode) == (0, 1)
    assert "nobody" in bad.log.read_text()
