"""What would not parse back never enters the log."""

import math

import pytest

from handloom import Agent, UsageError, node
from handloom.engine.packing import pack
from handloom.testing import Call
from handloom_contracts.facts import Replied, Suspended, Update
from handloom_contracts.messages import Message

HUGE = math.factorial(2000)


@pytest.mark.parametrize(
    ("fact", "words"),
    [
        (Replied(message=Message(role="assistant", data=[-HUGE])), "4,300 digits"),
        (Replied(update=Update(fields={"n": "set"}, values={"n": HUGE})), "4,300 digits"),
        (Replied(update=Update(fields={"n": "set"}, values={"n": math.nan})), "NaN"),
        (Suspended(seconds=1).model_copy(update={"seconds": math.inf}), "seconds|infinity"),
    ],
    ids=["message", "update", "nan", "infinity"],
)
async def test_a_fact_that_would_not_read_back_is_refused(fact, words):
    with pytest.raises(UsageError, match=words):
        await pack(fact, "t", None, None)


async def test_long_digits_in_text_and_large_numbers_are_kept():
    fact = Replied(message=Message(role="assistant", text="9" * 5000, data=[10**4000, None]))
    assert await pack(fact, "t", None, None) is fact


async def test_a_thread_goes_on_after_a_number_that_is_too_long(run, provider):
    def factorial(n: int) -> int:
        return math.factorial(n)

    provider.script = {"a": [Call("factorial", {"n": 2000}), "Done.", "Done."]}
    agent = Agent("a", "gpt-6-luna", tools=[factorial])
    await run(agent, thread_id="t")
    assert (await run(agent, thread_id="t")).output == "Done."


async def test_a_node_is_told_that_its_number_is_too_long(run):
    result = await run(node(name="big")(lambda ctx: HUGE))
    assert (result.status, "cannot be stored" in result.detail) == ("failed", True)
