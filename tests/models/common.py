"""What the model tests share."""

import base64
import io
from itertools import pairwise

import pytest
from PIL import Image

from handloom.models import Model, ModelError, Prompt, ToolSchema, complete
from handloom_contracts.messages import Media, Message

GPT, DEEPSEEK = "gpt-6-luna", "deepseek-flash"
CLAUDE, GEMINI = "claude-sonnet-5-5", "gemini-3.6-flash"
on_every_api = pytest.mark.parametrize("name", [GPT, DEEPSEEK, CLAUDE, GEMINI])
streamed_or_not = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])

ADD = ToolSchema("add", "Adds.", {"type": "object", "properties": {"a": {"type": "integer"}}})
IMAGE = Media(media_type="image/png", base64="iVBORw0KGgo+/w==")
PDF = Media(media_type="application/pdf", base64="JVBERi0xLjc+/w==", name="report.pdf")


def picture(width, height, kind="png", pixels=None):
    size = width, height
    image = Image.frombytes("RGB", size, pixels) if pixels else Image.new("RGB", size, "red")
    image.save(saved := io.BytesIO(), kind, compress_level=0 if pixels else 1)
    return Media(media_type=f"image/{kind}", base64=base64.b64encode(saved.getvalue()).decode())


def user(text="Hi", **fields):
    return Message(role="user", text=text, **fields)


def result(call, text="7", **fields):
    return Message(role="tool", call_id=call.id, text=text, **fields)


def prompt(*messages, tools=(ADD,), output=None):
    return Prompt("You are adder.", messages or [user()], tools, output)


def served(server, name, **settings):
    """The model, at `server`."""
    path = "" if name.startswith(("claude", "gemini", "anthropic:")) else "/v1"
    return Model(name, base_url=server.url + path, **settings)


async def failure(model, on_text=None):
    with pytest.raises(ModelError) as caught:
        await complete(model, prompt(), on_text)
    return caught.value


def chunk(finish=None, **delta):
    return {"id": "1", "choices": [{"delta": delta, "finish_reason": finish}]}


def cut(text, dice=None):
    """`text` in random pieces, or in single characters."""
    ends = [at for at in range(1, len(text)) if not dice or dice.random() < 0.2]
    return [text[start:end] for start, end in pairwise([0, *ends, len(text)])]


async def written(canned, name, text, dice=None, asked=None):
    """The message and the shown text, when a compatible server streams `text` in pieces."""
    canned.stream(*(chunk(content=piece) for piece in cut(text, dice)), chunk("stop"))
    shown = []
    completion = await complete(served(canned, name), asked or prompt(), shown.append)
    return completion.message, "".join(shown)


def values(tree, *keys):
    """What lies under any of `keys`, at any depth, unless it is empty."""
    if isinstance(tree, dict):
        for key, value in tree.items():
            yield from [value] if key in keys and value else values(value, *keys)
    elif isinstance(tree, list | tuple):
        for value in tree:
            yield from values(value, *keys)


def opaque(tree):
    keys = ("encrypted_content", "signature", "thoughtSignature", "reasoning_content", "reasoning")
    return [value for value in values(tree, *keys) if isinstance(value, str)]
