"""A model API that is added from outside the package."""

import json

import pytest

from handloom import Agent, UsageError
from handloom.models import Adapter, Model, Price, ReplyTurn, Usage, complete
from handloom.models.apis.chat import Chat
from handloom.testing import Harness
from tests.models.common import chunk, failure, prompt, result, served, user


class Acme(Adapter):
    def render(self):
        said = [
            [call.result for call in turn.calls] if isinstance(turn, ReplyTurn) else turn
            for turn in self.turns()
        ]
        return {"rules": self.system(), "said": said, "tools": self.tools("schema")}

    async def send(self, client, body):
        headers = {"x-key": self.endpoint.key}
        response = await client.post(f"{self.endpoint.url}/ask", json=body, headers=headers)
        answer = response.raise_for_status().json()
        self.reply.write(answer["text"])
        for name, arguments in answer["calls"].items():
            self.reply.call(name, json.dumps(arguments))
        self.reply.usage = Usage(input_tokens=1_000_000)
        self.reply.finish = "stop"


async def test_it_gets_keys_history_streaming_and_prices(canned, monkeypatch):
    monkeypatch.setenv("ACME_KEY", "acme-secret")
    model = served(canned, "one", adapter=Acme, api_key_env="ACME_KEY", price=Price(2, 2))
    model.check()
    canned.answer({"text": "<think>Hm.</think>Adding.", "calls": {"add": {"a": 1}}})
    shown = []

    completion = await complete(model, prompt(), shown.append)
    [call] = completion.message.calls
    await complete(model, prompt(user(), completion.message, result(call)))

    assert (shown, call.name, completion.usage.cost) == (["Adding."], "add", 2)
    sent = canned.requests[-1]
    assert (model.provider, sent.path, sent.headers["x-key"]) == ("acme", "/v1/ask", "acme-secret")
    assert sent.body["said"] == [["Hi"], ["7"]]


async def test_its_http_errors_are_classified(canned):
    canned.answer({"error": {"message": "Slow down."}}, 429, headers={"retry-after": "3"})

    error = await failure(served(canned, "one", adapter=Acme))

    assert (error.kind, error.retry_after) == ("rate_limited", 3)
    assert "Slow down" in str(error)


async def test_a_built_in_adapter_can_be_extended(canned):
    class Seeded(Chat):
        def render(self):
            return super().render() | {"seed": 7}

    canned.stream(chunk(content="Hi"), chunk("stop"))

    completion = await complete(served(canned, "one", adapter=Seeded), prompt())

    assert (completion.message.text, canned.requests[-1].body["seed"]) == ("Hi", 7)


def test_a_harness_scripts_it_like_any_model():
    with Harness(Agent("clerk", Model("one", adapter=Acme)), {"clerk": "Hello."}) as harness:
        assert harness.run("Hi").output == "Hello."


def test_anything_else_is_refused():
    with pytest.raises(UsageError, match="subclass of Adapter"):
        Model("one", adapter=dict)
