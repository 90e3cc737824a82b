"""CPU time of a streamed call, beside the bare SDK's. Run: python -m tests.models.overhead

The provider runs in another process, so its work is not counted. The bare SDK is handed a request
that is already in its API's form.
"""

import asyncio
import multiprocessing
import os
import resource
import time
from functools import partial

import anthropic
import openai
import uvloop
from google import genai

from handloom.models import Model, close_clients, complete
from handloom.models.endpoint import resolve
from handloom.models.sdks import adapter_for
from handloom.testing import ScriptedProvider
from handloom_contracts.messages import Message, ToolCall
from tests.models.common import CLAUDE, DEEPSEEK, GEMINI, GPT, prompt, result, user

IN_FLIGHT = 2000
CROWD = "Wait for the others."


def serve(pipe):
    together = asyncio.Barrier(IN_FLIGHT)

    async def answer(request):
        if request.last.text == CROWD:
            await together.wait()
        return "word " * 20

    with ScriptedProvider(answer, record=False) as provider:
        pipe.send(provider.url)
        pipe.recv()


def conversation(length, last="Next."):
    messages = []
    for number in range(length // 4):
        call = ToolCall(id=f"call_{number}", name="add", arguments='{"a":1}')
        messages += [user("question " * 30), Message(role="assistant", calls=(call,))]
        messages += [result(call, "result " * 40), Message(role="assistant", text="answer " * 40)]
    return prompt(*messages[:-1], user(last))


def sdk_call(url, name, body):
    if name == GEMINI:
        client = genai.Client(api_key="key", vertexai=False, http_options={"base_url": url})
        config = {"tools": body["tools"], "automatic_function_calling": {"disable": True}}
        request = {"model": name, "contents": body["contents"], "config": config}
        return lambda: client.aio.models.generate_content_stream(**request)
    if name == CLAUDE:
        messages = anthropic.AsyncAnthropic(base_url=url, api_key="key").messages
        return partial(messages.create, model=name, max_tokens=999, stream=True, **body)
    client = openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="key")
    api = client.responses if name == GPT else client.chat.completions
    return partial(api.create, model=name, stream=True, **body)


async def drain(start):
    async for _ in await start():
        pass


async def milliseconds(call, times=30):
    await call()
    began = time.process_time()
    for _ in range(times):
        await call()
    return (time.process_time() - began) / times * 1000


async def measure(url, name):
    model = Model(name)
    adapter = await adapter_for(model)
    for length in 20, 500:
        asked = conversation(length)
        body = adapter(model, resolve(model), asked, None).body()
        bare = await milliseconds(partial(drain, sdk_call(url, name, body)))
        ours = await milliseconds(partial(complete, model, asked))
        print(f"{name}, {length} messages: {ours:.1f} ms, bare SDK {bare:.1f} ms")
    asked, began = conversation(20, CROWD), time.process_time()
    await asyncio.gather(*(complete(model, asked) for _ in range(IN_FLIGHT)))
    print(
        f"{name}, {IN_FLIGHT} in flight: {(time.process_time() - began) / IN_FLIGHT * 1000:.1f} ms"
    )
    await close_clients()


async def main(url):
    os.environ["HANDLOOM_SCRIPTED_PROVIDER"] = url
    for name in GPT, DEEPSEEK, CLAUDE, GEMINI:
        await measure(url, name)


if __name__ == "__main__":
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (2 * IN_FLIGHT, most))
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=[theirs], daemon=True).start()
    uvloop.run(main(ours.recv()))
