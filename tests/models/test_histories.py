"""Random conversations pass between every ordered pair of models, and none is refused."""

import base64
import itertools
import json
import random

import pytest

from handloom.models import Model, ModelError, Prompt, ToolSchema, bound, complete
from handloom.testing import Call, Say
from handloom_contracts.messages import Media, Message, ToolCall
from tests.models.common import ADD, CLAUDE, DEEPSEEK, GEMINI, GPT, IMAGE, PDF, opaque, result, user

LOCAL = {"base_url": "http://127.0.0.1/v1"}
BUDGET = {"thinking": {"type": "enabled", "budget_tokens": 1024}}
# Each model with its settings, and whether its replies carry opaque data (None: some do).
MODELS = {
    GPT: ({}, True),
    "chat:gpt-4o": (LOCAL, False),
    DEEPSEEK: ({}, True),
    "llama": (LOCAL, False),
    CLAUDE: ({}, True),
    "claude-sonnet-4-5": ({"body": BUDGET}, None),
    GEMINI: ({}, True),
    "gemini-2.5-pro": ({}, False),
}
STEPS = 24
PLACEHOLDER = base64.b64encode(b"skip_thought_signature_validator").decode()

TEXTS = ["", "", " \n", "Plain.", "Trailing space ", '"quoted" \\ \x00 \u2028 日本語 🧵']
IDS = [None, None, "call_1", "call_1", "", "functions.add:0", "x" * 70, "ид"]
NAMES = ["add", "add", "transfer_to_bob", "files/read.v2", "9lives", "no such tool", "y" * 200]
ARGUMENTS = [{}, {"a": 1}, {"a": None, "snake_case": {"text": "é"}}]
INVALID = ["", '{"a": ', "[1]", "null", '{"a": NaN}', '{"a": 1e999}', '{"a": "\\ud83e"}']
MEDIA = [(), (), (), (IMAGE,), (PDF, IMAGE), (Media(media_type="audio/wav", base64="AA=="),)]
TOOLS = [ADD, ToolSchema("files/read.v2", "", {}), ToolSchema("9lives", "", {})]


class Conversation:
    def __init__(self, provider, names, seed):
        self.provider = provider
        self.random = random.Random(f"{names} {seed}")
        self.pick = self.random.choice
        self.names = itertools.cycle(names)
        self.name = next(self.names)
        self.system, self.tools = "You are alice.", TOOLS
        self.messages = [user("The task.")]
        self.asked_with = {}

    async def step(self):
        await self.ask()
        changes = [self.hand_off, self.hand_off, self.interject, self.compact, self.retool]
        for change in self.random.sample(changes, self.pick([0, 0, 1, 1, 2])):
            change()

    def hand_off(self):
        """Replies stay as they are, as for a fallback model, or turn into attributed words."""
        self.name = next(self.names)
        if self.pick([True, False, False]):
            self.system = self.pick(["You are bob.", "You are alice.", ""])
            self.messages = [
                user(f"[alice] {m.text}") if m.role == "assistant" and self.pick([0, 1]) else m
                for m in self.messages
            ]

    def interject(self):
        data = self.pick([None, {"order": 7}])
        self.messages.append(user(self.pick(TEXTS), media=self.pick(MEDIA), data=data))

    def compact(self):
        """The cut can fall anywhere, even between a call and its result."""
        kept = self.messages[self.random.randint(0, len(self.messages)) :]
        self.messages = [*self.pick([[], [user("The task."), user("A summary.")]]), *kept]

    def retool(self):
        self.tools = self.pick([TOOLS, TOOLS[:1], []])

    def answer(self, model):
        raw = model.served_by.api in ("responses", "chat")
        calls = [
            Call(self.pick(NAMES), self.pick(ARGUMENTS + INVALID * raw), self.pick(IDS))
            for _ in range(self.pick([0, 1, 1, 3]) if self.tools else 0)
        ]
        fault = self.pick([{}] * 8 + [{"cut_after": 1}, {"finish": "length"}])
        return Say(self.pick(TEXTS), calls, **fault)

    async def ask(self):
        settings, reasons = MODELS[self.name]
        model = Model(self.name, stream=self.pick([True, False]), **settings)
        prompt = Prompt(self.system, list(self.messages), self.tools)
        self.provider.script = {"": self.answer(model)}
        try:
            reply = (await complete(model, prompt)).message
            if all(call.name == "add" for call in reply.calls) and (reply.calls or reply.text):
                assert reasons in (None, len(own_data(reply)) == 1)
        except ModelError as error:
            self.provider.verify()
            assert error.kind in ("incomplete_stream", "server_error", "truncated")  # noqa: PT017
            cut = self.pick([(), (ToolCall(id="call_1", name="add", arguments='{"a'),)])
            reply = Message(role="assistant", text=error.partial, calls=cut, failed=True)
        self.check(model, prompt, self.provider.requests[-1])
        reply = Message.model_validate_json(reply.model_dump_json())
        self.asked_with[id(reply)] = reply, prompt
        self.messages.append(reply)
        # Results come in any order, and a cancel leaves some calls without one.
        for call in self.random.sample(reply.calls, len(reply.calls)):
            if self.random.random() < 0.85:
                text = self.pick(["", f"Result {self.random.random()}"])
                failed = self.pick([True, False, False])
                self.messages.append(result(call, text, failed=failed, media=self.pick(MEDIA)))

    def check(self, model, prompt, request):
        assert all(message.text.strip() in request.text for message in prompt.messages)
        shown = [m.media_type for message in prompt.messages for m in message.media]
        sent = [kind for message in request.messages for kind in message.media]
        assert sorted(sent) == sorted(kind for kind in shown if kind != "audio/wav")
        assert request.input_tokens <= bound(model, prompt).input_tokens

        # The provider has refused any opaque data that is altered, foreign or out of place.
        returned = [data for data in opaque(request.body) if data != PLACEHOLDER]
        due = [
            data
            for position, message in enumerate(prompt.messages)
            if self.goes_back(message, position, model, prompt)
            for data in own_data(message)
        ]
        if request.api == "anthropic":
            assert set(due) <= set(returned)
        else:
            assert returned == due

    def goes_back(self, message, position, model, prompt):
        if message.model != model.name or not (
            prompt.tools if message.calls else message.text.strip()
        ):
            return False
        before = Prompt(prompt.system, prompt.messages[:position], prompt.tools)
        return model.provider != "anthropic" or self.asked_with[id(message)][1] == before


def own_data(message):
    return opaque(json.loads(message.model_dump_json()).get("native"))


@pytest.mark.parametrize("second", MODELS)
@pytest.mark.parametrize("first", MODELS)
async def test_no_history_is_refused(provider, first, second):
    conversation = Conversation(provider, (first, second), seed=0)

    for _ in range(STEPS):
        await conversation.step()

    assert len(provider.requests) == STEPS
    assert len({request.model for request in provider.requests}) == len({first, second})
