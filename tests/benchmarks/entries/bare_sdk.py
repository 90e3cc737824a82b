"""Sends a contestant's recorded requests again, through the OpenAI SDK and nothing else."""

from contextlib import asynccontextmanager

from openai import AsyncOpenAI


class Entry:
    def __init__(self, client):
        self._apis = {"responses": client.responses, "chat": client.chat.completions}

    async def typed(self, requests):
        """As the peers call it. The SDK's walk over the arguments is not held against them."""
        for api, body in requests:
            await self._apis[api].create(**body)

    async def raw(self, requests):
        """As Handloom calls it. What it saves inside the SDK is not credited to it."""
        for api, body in requests:
            create = self._apis[api].with_streaming_response.create
            async with create(model=body["model"], extra_body=body) as response:
                await response.read()


@asynccontextmanager
async def start(url):
    async with AsyncOpenAI(base_url=f"{url}/v1", api_key="unused") as client:
        yield Entry(client)
