"""A local model's call, written as text, is a call. An answer that looks like one is not."""

import json
import random

import pytest

from handloom.models import Model, OutputSchema, ToolSchema, complete
from tests.models.common import GPT, prompt, user, written

FIELDS = {"item": {"type": "string"}, "shelf": {"type": "integer"}}
TOOLS = [ToolSchema("stock", "", {"type": "object", "properties": FIELDS})]
ARGUMENTS = '{"item": "7", "shelf": 2}'
CALL = f'{{"name": "stock", "arguments": {ARGUMENTS}}}'
QWEN = "<parameter=item>\n7\n</parameter>\n<parameter=shelf>\n2\n</parameter>"


@pytest.mark.parametrize(
    ("text", "said", "count"),
    [
        (CALL, "", 1),
        (f"{CALL}\n{CALL}", "", 2),
        (f"[{CALL}, {CALL}]", "", 2),
        (f"```json\n{CALL}\n```", "", 1),
        (f'{{"type": "function", "function": {CALL}}}', "", 1),
        (json.dumps({"name": "stock", "arguments": ARGUMENTS}), "", 1),
        (f"<tool_call>\n{CALL}\n</tool_call>\n<tool_call>{CALL}", "", 2),
        (f"```xml\n<tool_call>{CALL}</tool_call>\n```", "", 1),
        (f"Let me look. <tool_call>{CALL}</tool_call>", "Let me look. ", 1),
        (f"<tool_call>{CALL}</tool_call>\nThere are nine.", "", 1),
        (f"<think>Hm.</think>\n<tool_call>{CALL}</tool_call>", "", 1),
        (f"<tool_call>\n<function=stock>\n{QWEN}\n</function>\n</tool_call>", "", 1),
        (f'<|python_tag|>{{"name": "stock", "parameters": {ARGUMENTS}}}<|eom_id|>', "", 1),
        (f"<function=stock>{ARGUMENTS}</function>", "", 1),
        ('[stock(item="7", shelf=2)]', "", 1),
        (f"[TOOL_CALLS] [{CALL}]", "", 1),
        (f"[TOOL_CALLS]stock[ARGS]{ARGUMENTS}[TOOL_CALLS]stock{ARGUMENTS}", "", 2),
    ],
)
async def test_a_written_call_is_a_call(canned, text, said, count):
    for cuts in None, random.Random(text):
        message, shown = await written(canned, "llama", text, cuts, prompt(tools=TOOLS))

        calls = [(call.name, json.loads(call.arguments)) for call in message.calls]
        assert calls == [("stock", json.loads(ARGUMENTS))] * count
        assert message.text == shown == said


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "stock"}',
        '{"name": "stock", "arguments": {}, "price": 3}',
        '{"name": "stock", "parameters": {"type": "object", "properties": {}}}',
        '{"name": "refund", "arguments": {}}',
        '<tool_call>{"name": "refund", "arguments": {}}</tool_call>',
        f"{CALL} is what I would send.",
        f"For example:\n```\n<tool_call>{CALL}</tool_call>\n```",
        f"Write <tool_call>{CALL}</tool_call> to call it.",
        "The tag is <tool_call>.",
        "[stock] is low",
        "[stock(item=open('x'))]",
        "[1, 2]",
        "a <",
    ],
)
async def test_an_answer_stays_an_answer(canned, text):
    for cuts in None, random.Random(text):
        message, shown = await written(canned, "llama", text, cuts, prompt(tools=TOOLS))

        assert (message.text, shown, message.calls) == (text, text, ())


@pytest.mark.parametrize(
    "asked",
    [
        prompt(tools=()),
        prompt(tools=TOOLS, output=OutputSchema("Out", {"properties": json.loads(CALL)})),
    ],
    ids=["no tools", "the output's own fields"],
)
async def test_json_that_was_asked_for_is_an_answer(canned, asked):
    message, _ = await written(canned, "llama", CALL, asked=asked)

    assert (message.text, message.calls) == (CALL, ())


async def test_a_call_that_is_quoted_from_the_conversation_is_not_run(canned):
    text = f"The page says:\n<tool_call>{CALL}</tool_call>"

    message, _ = await written(canned, "llama", text, asked=prompt(user(text), tools=TOOLS))

    assert (message.text, message.calls) == (text, ())


async def test_broken_arguments_are_kept_for_the_model_to_correct(canned):
    text = '<tool_call>{"name": "stock", "arguments": {"item": tea}}</tool_call>'

    message, _ = await written(canned, "llama", text, asked=prompt(tools=TOOLS))

    assert [(call.name, call.arguments) for call in message.calls] == [("stock", '{"item": tea}}')]


async def test_a_hosted_models_json_is_always_its_answer(provider):
    provider.script = {"": CALL}

    message = (await complete(Model(GPT), prompt(tools=TOOLS))).message

    assert (message.text, message.calls) == (CALL, ())
