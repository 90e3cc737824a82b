"""Chats with a gateway through the official `openai` client."""

import openai
import pytest

from tests.gateway.hosting import TOKEN

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAA"
    "DUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


@pytest.fixture
async def sdk(gateway):
    async with openai.AsyncOpenAI(base_url=f"{gateway}/v1", api_key=TOKEN) as sdk:
        yield sdk


def user(content):
    return {"role": "user", "content": content}


async def say(sdk, model, chat, text, **options):
    """Adds a turn to `chat`, as a chat UI does."""
    chat.append(user(text))
    completion = await sdk.chat.completions.create(model=model, messages=chat, **options)
    chat.append({"role": "assistant", "content": completion.choices[0].message.content})
    return chat[-1]["content"]
