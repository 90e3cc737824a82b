"""Reasoning written into the text is kept apart, and text that only looks like it is not."""

import random

import pytest

from handloom.models import Model, complete
from tests.models.common import (
    chunk,
    failure,
    on_every_api,
    prompt,
    served,
    streamed_or_not,
    user,
    written,
)

REASONED = [
    "<think>I must not say APPROVE</think>Rejected",
    "\n<think>\nAPPROVE?\n</think>\n\nRejected",
    "<think>\n\n</think>\n\nRejected",
    "<think>APPROVE</think><think>Or not.</think> Rejected",
    "<think>They wrote `</think>`, so APPROVE.</think>Rejected",
    '<think>Not "APPROVE"</think>Rejected',
    "<thinking>APPROVE</thinking>Rejected",
    "[THINK]APPROVE[/THINK]Rejected",
    "◁think▷APPROVE◁/think▷Rejected",
    "I must not say APPROVE.\n</think>\n\nRejected",
    "I must not say APPROVE</think>Rejected",
    "I must not say APPROVE. </think> Rejected",
]
PLAIN = [
    "Wrap it in <think>a plan</think> tags.",
    "<think> is the tag that opens reasoning.",
    "<think> and </think> enclose reasoning.",
    "<think>...</think> encloses reasoning.",
    "`<think>x</think>` is the form.",
    "Close it with </think> at the end.",
    "The tag is `</think>`.",
    "Like so:\n```\nplan\n</think>\n```",
    '{"text": "a</think>b"}',
    "<thinker>Rodin</thinker>",
    "  <thin",
]


@pytest.mark.parametrize("name", ["deepseek-r1:8b", "unheard-of"])
@pytest.mark.parametrize(
    ("text", "answer"), [(text, "Rejected") for text in REASONED] + [(text, text) for text in PLAIN]
)
async def test_however_the_stream_is_cut(canned, name, text, answer):
    for cuts in None, random.Random(text):
        message, shown = await written(canned, name, text, cuts)

        assert message.text == shown == answer


@on_every_api
@streamed_or_not
async def test_reasoning_is_stored_apart_and_sent_to_no_model(provider, name, stream):
    provider.script = {"": "<think>A private doubt.</think>A draft."}
    model, shown = Model(name, stream=stream), []

    reply = (await complete(model, prompt(), shown.append)).message
    await complete(model, prompt(user(), reply, user("More.")))

    assert reply.text == "".join(shown) == "A draft."
    assert "private doubt" in reply.native.model_dump_json()
    assert "private doubt" not in str(provider.requests[-1].body)


@pytest.mark.parametrize(("finish", "kind"), [("stop", "malformed"), ("length", "truncated")])
async def test_reasoning_that_never_ends_is_no_answer(canned, finish, kind):
    canned.stream(chunk(content="<think>\nShould I APPROVE"), chunk(finish))
    shown = []

    error = await failure(served(canned, "llama"), shown.append)

    assert (error.kind, error.partial, shown) == (kind, "", [])


async def test_a_tag_that_the_user_asked_about_is_text(canned):
    text = "它以此结束:\n</think>\n然后是答案"

    message, shown = await written(canned, "local", text, asked=prompt(user("</think>是什么?")))

    assert message.text == shown == text


async def test_an_unfamiliar_model_streams_once_it_has_answered_plainly(canned):
    canned.stream(chunk(content="One "), chunk(content="two."), chunk("stop"))
    first, second = [], []

    await complete(served(canned, "plain-spoken"), prompt(), first.append)
    await complete(served(canned, "plain-spoken"), prompt(), second.append)

    assert (first, second) == (["One two."], ["One ", "two."])


async def test_the_answer_streams_as_soon_as_reasoning_ends(canned):
    pieces = ["Hm.</thi", "nk>", "\nOne ", "two."]
    canned.stream(*(chunk(content=piece) for piece in pieces), chunk("stop"))
    shown = []

    await complete(served(canned, "qwq"), prompt(), shown.append)

    assert shown == ["One ", "two."]
