"""Calls that could take effect twice, or without the approval that they need."""

import asyncio
import subprocess
import sys
import threading

import pytest

from handloom import Agent, Context, Hooks, OutcomeUnknownError, Veto, tool
from handloom.testing import Call


def clerk(*tools):
    return Agent("clerk", "gpt-6-luna", tools=tools)


def echo(request):
    return " | ".join(request.results)


async def test_a_number_that_is_not_finite_reaches_neither_a_rule_nor_a_tool(run, provider):
    paid = []

    @tool(approval=lambda arguments: arguments["amount"] > 100)
    def pay(amount: float, notes: dict | None = None) -> None:
        paid.append(amount)

    written = ['"NaN"', '"-inf"', "-1e999", '1, "notes": {"fee": 1e999}']
    provider.script = {"clerk": [[Call("pay", f'{{"amount": {n}}}') for n in written], echo]}
    assert ((await run(clerk(pay))).output.count("Error"), paid) == (4, [])


@pytest.mark.parametrize("receipt", [object(), "\ud800"], ids=["object", "surrogate"])
async def test_a_result_that_cannot_be_stored_is_not_taken_for_a_failure(run, provider, receipt):
    provider.script = {"clerk": [Call("pay"), echo]}
    assert "The call was made" in (await run(clerk(tool(name="pay")(lambda: receipt)))).output


async def test_finding_nothing_proves_nothing_while_the_tools_thread_runs_on(run, provider):
    bank_answers = threading.Event()

    @tool(timeout=0.1, recover=lambda: None)
    def pay() -> None:
        bank_answers.wait(60)

    provider.script = {"clerk": [Call("pay"), echo]}
    result = await run(clerk(pay))
    bank_answers.set()
    assert result.stop_reason == "outcome_unknown"


async def test_a_call_with_a_key_is_never_left_for_the_model_to_repeat(run, client, provider):
    keys = []

    @tool(idempotent=True)
    def pay(ctx: Context) -> str:
        keys.append(ctx.idempotency_key)
        if len(keys) == 1:
            raise OutcomeUnknownError
        return "Paid."

    @tool(idempotent=True, timeout=0.05)
    async def read() -> None:
        await asyncio.sleep(60)

    provider.script = {"clerk": [[Call("pay"), Call("read")], echo]}
    [request] = (await run(clerk(pay, read), thread_id="t")).requests
    assert (request.kind, request.tool) == ("outcome_unknown", "pay")
    await client.approve("t", request.id)
    assert (await client.result("t")).output.startswith("Paid. | Error: The call timed out")
    assert keys == keys[:1] * 2


STUCK = """
import asyncio, threading, handloom

@handloom.node(timeout=0.1)
def stuck(ctx):
    threading.Event().wait()

async def main():
    async with handloom.serve(stuck), handloom.connect() as client:
        print((await client.run(stuck, "Go.")).stop_reason)

asyncio.run(main())
"""


def test_a_script_can_exit_while_its_code_is_stuck(tenant):
    assert subprocess.check_output([sys.executable, "-c", STUCK], timeout=40) == b"timeout\n"


async def test_a_hook_sees_the_arguments_as_the_tool_will(run, provider):
    wiped = []

    def wipe(dry_run: bool = False) -> None:
        wiped.append(dry_run)

    def only_dry_runs(ctx, name, arguments):
        if not arguments["dry_run"]:
            raise Veto("Not for real.")

    provider.script = {"clerk": [Call("wipe", {"dry_run": "false"}), echo]}
    guarded = Agent("clerk", "gpt-6-luna", tools=[wipe], hooks=Hooks(before_tool=only_dry_runs))
    assert ((await run(guarded)).output, wiped) == ("Error: Not for real.", [])
