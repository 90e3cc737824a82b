"""What a recorded reply says, according to the SDKs' own parsers and accumulators."""

import json
from base64 import b64encode
from dataclasses import dataclass
from itertools import groupby

import anthropic
import openai
from google import genai
from openai.lib.streaming.chat import ChatCompletionStreamState

from tests.models.common import opaque

HI = [{"role": "user", "content": "Hi"}]


@dataclass
class Said:
    text: str
    calls: list  # (id, name, arguments)
    usage: tuple  # input, output, cache read, cache write and reasoning tokens
    finish: str
    opaque: list


def tokens(counts, *paths):
    """Each path is dotted, and may be a sum."""

    def one(path):
        value = counts
        for name in path.split("."):
            value = getattr(value, name, None)
        return value or 0

    return tuple(sum(map(one, path.split("+"))) for path in paths)


def responses(url, stream):
    with openai.OpenAI(base_url=url, api_key="key") as client:
        reply = client.responses.create(model="m", input=HI, stream=stream)
        events = list(reply) if stream else []
    reply = events[-1].response if stream else reply
    items = [e.item for e in events if e.type == "response.output_item.done"] or reply.output
    usage = tokens(
        reply.usage,
        *("input_tokens", "output_tokens", "input_tokens_details.cached_tokens"),
        *("input_tokens_details.cache_write_tokens", "output_tokens_details.reasoning_tokens"),
    )
    calls = [
        (item.call_id, item.name, json.loads(item.arguments))
        for item in items
        if item.type == "function_call"
    ]
    finish = reply.incomplete_details.reason if reply.incomplete_details else reply.status
    return Said(reply.output_text, calls, usage, finish, opaque([i.to_dict() for i in items]))


def chat(url, stream):
    with openai.OpenAI(base_url=url, api_key="key") as client:
        reply = client.chat.completions.create(model="m", messages=HI, stream=stream)
        if stream:
            state = ChatCompletionStreamState()
            for chunk in reply:
                state.handle_chunk(chunk)
            reply = state.current_completion_snapshot
    usage = tokens(
        reply.usage,
        *("prompt_tokens", "completion_tokens", "prompt_tokens_details.cached_tokens"),
        *("prompt_tokens_details.cache_write_tokens", "completion_tokens_details.reasoning_tokens"),
    )
    message, finish = reply.choices[0].message, reply.choices[0].finish_reason
    calls = [
        (call.id, call.function.name, json.loads(call.function.arguments or "{}"))
        for call in message.tool_calls or ()
    ]
    return Said(message.content or "", calls, usage, finish, opaque(message.to_dict()))


def messages(url, stream):
    request = {"model": "m", "messages": HI, "max_tokens": 9}
    with anthropic.Anthropic(base_url=url, api_key="key") as client:
        if stream:
            with client.messages.stream(**request) as events:
                reply = events.get_final_message()
        else:
            reply = client.messages.create(**request)
    read, written = "cache_read_input_tokens", "cache_creation_input_tokens"
    usage = tokens(
        reply.usage,
        *(f"input_tokens+{read}+{written}", "output_tokens", read, written),
        "output_tokens_details.thinking_tokens",
    )
    runs = groupby(reply.content, lambda block: block.type == "text")
    text = "\n\n".join("".join(b.text for b in blocks) for is_text, blocks in runs if is_text)
    calls = [(b.id, b.name, b.input) for b in reply.content if b.type == "tool_use"]
    signatures = [block.signature for block in reply.content if block.type == "thinking"]
    return Said(text, calls, usage, reply.stop_reason, signatures)


def gemini(url, stream):
    request = {
        "model": "m",
        "contents": "Hi",
        "config": {"automatic_function_calling": {"disable": True}},
    }
    with genai.Client(api_key="key", vertexai=False, http_options={"base_url": url}) as client:
        if stream:
            chunks = list(client.models.generate_content_stream(**request))
        else:
            chunks = [client.models.generate_content(**request)]
    usage = tokens(
        chunks[-1].usage_metadata,
        "prompt_token_count+tool_use_prompt_token_count",
        "candidates_token_count+thoughts_token_count",
        *("cached_content_token_count", "cache_writes_are_not_counted", "thoughts_token_count"),
    )
    parts = [part for chunk in chunks for part in chunk.parts or ()]
    text = "".join(part.text for part in parts if part.text and not part.thought)
    calls = [(c.id, c.name, c.args or {}) for part in parts if (c := part.function_call)]
    signatures = [b64encode(s).decode() for part in parts if (s := part.thought_signature)]
    return Said(text, calls, usage, chunks[-1].candidates[0].finish_reason.value, signatures)
