"""Each official SDK behind one small interface. Replies are validated against the SDK's types."""

import json
from dataclasses import dataclass, field

import anthropic
import openai
from google import genai
from google.genai import types
from openai.lib.streaming.chat import ChatCompletionStreamState

SYSTEM = "You are adder. Add things up."
SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}}}


@dataclass
class Seen:
    """A reply: what it said, and the history items that replay it."""

    text: str = ""
    calls: list = field(default_factory=list)  # (id, name, arguments)
    finish: str | None = None
    usage: tuple = ()  # input, cached, output and reasoning tokens, as the API counts them
    turn: list = field(default_factory=list)


def openai_client(url):
    return openai.OpenAI(
        base_url=f"{url}/v1", api_key="key", max_retries=0, _strict_response_validation=True
    )


class Sdk:
    error = openai.APIError

    def user(self, text):
        return {"role": "user", "content": text}


class Responses(Sdk):
    api, model = "responses", "gpt-6-luna"

    def __init__(self, url):
        self.client = openai_client(url)

    def ask(self, history, deltas=None, limit=None):
        options = {
            "model": self.model,
            "instructions": SYSTEM,
            "input": history,
            "tools": [{"type": "function", "name": "add", "parameters": SCHEMA, "strict": False}],
            "reasoning": {"summary": "auto"},
            "max_output_tokens": limit,
            "store": False,
        }
        if deltas is None:
            return self.read(self.client.responses.create(**options))
        with self.client.responses.stream(**options) as stream:
            for number, event in enumerate(stream):
                assert event.sequence_number == number
                if event.type == "response.output_text.delta":
                    deltas.append(event.delta)
                elif event.type == "error":
                    raise openai.APIError(event.message, stream._response.request, body=None)
                elif event.type in ("response.completed", "response.incomplete"):
                    return self.read(event.response)
        return Seen()

    def read(self, response):
        usage, details = response.usage, response.incomplete_details
        parts = [p for item in response.output if item.type == "message" for p in item.content]
        refused = any(part.type == "refusal" for part in parts)
        return Seen(
            response.output_text,
            [(i.call_id, i.name, i.arguments) for i in response.output if hasattr(i, "call_id")],
            "refusal" if refused else details.reason if details else response.status,
            (
                usage.input_tokens,
                usage.input_tokens_details.cached_tokens,
                usage.output_tokens,
                usage.output_tokens_details.reasoning_tokens,
            ),
            [item.to_dict(exclude_none=True, warnings=False) for item in response.output],
        )

    def results(self, calls, texts):
        return [
            {"type": "function_call_output", "call_id": call[0], "output": text}
            for call, text in zip(calls, texts, strict=True)
        ]


class Chat(Sdk):
    api, model = "chat", "deepseek-flash"

    def __init__(self, url):
        self.client = openai_client(url)

    def ask(self, history, deltas=None, limit=None):
        options = {
            "model": self.model,
            "messages": [{"role": "system", "content": SYSTEM}, *history],
            "tools": [{"type": "function", "function": {"name": "add", "parameters": SCHEMA}}],
            "max_tokens": limit,
        }
        create = self.client.chat.completions.create
        if deltas is None:
            return self.read(create(**options))
        state = ChatCompletionStreamState()
        with create(**options, stream=True, stream_options={"include_usage": True}) as stream:
            for chunk in stream:
                state.handle_chunk(chunk)
                if chunk.choices and chunk.choices[0].delta.content:
                    deltas.append(chunk.choices[0].delta.content)
        completion = state.current_completion_snapshot
        return self.read(completion) if completion.choices[0].finish_reason else Seen()

    def read(self, completion):
        choice, usage = completion.choices[0], completion.usage
        message = choice.message
        return Seen(
            message.content or "",
            [(c.id, c.function.name, c.function.arguments) for c in message.tool_calls or ()],
            "refusal" if message.refusal else choice.finish_reason,
            (
                usage.prompt_tokens,
                usage.prompt_tokens_details.cached_tokens,
                usage.completion_tokens,
                usage.completion_tokens_details.reasoning_tokens,
            ),
            [message.to_dict(exclude_none=True)],
        )

    def results(self, calls, texts):
        return [
            {"role": "tool", "tool_call_id": call[0], "content": text}
            for call, text in zip(calls, texts, strict=True)
        ]


class Anthropic(Sdk):
    api, model, error = "anthropic", "claude-sonnet-5-5", anthropic.APIError

    def __init__(self, url):
        self.client = anthropic.Anthropic(
            base_url=url, api_key="key", max_retries=0, _strict_response_validation=True
        )

    def ask(self, history, deltas=None, limit=None):
        options = {
            "model": self.model,
            "system": SYSTEM,
            "messages": history,
            "tools": [{"name": "add", "input_schema": SCHEMA}],
            "max_tokens": limit or 1000,
        }
        if deltas is None:
            return self.read(self.client.messages.create(**options))
        with self.client.messages.stream(**options) as stream:
            for text in stream.text_stream:
                deltas.append(text)
            return self.read(stream.current_message_snapshot)

    def read(self, message):
        usage, blocks = message.usage, message.content
        if message.stop_reason is None:
            return Seen()
        return Seen(
            "".join(block.text for block in blocks if block.type == "text"),
            [(b.id, b.name, compact(b.input)) for b in blocks if b.type == "tool_use"],
            message.stop_reason,
            (
                usage.input_tokens,
                usage.cache_read_input_tokens,
                usage.output_tokens,
                usage.output_tokens_details.thinking_tokens,
            ),
            [{"role": "assistant", "content": [b.to_dict(exclude_none=True) for b in blocks]}],
        )

    def results(self, calls, texts):
        blocks = [
            {"type": "tool_result", "tool_use_id": call[0], "content": text}
            for call, text in zip(calls, texts, strict=True)
        ]
        return [{"role": "user", "content": blocks}]


class Gemini(Sdk):
    api, model, error = "gemini", "gemini-3.6-flash", genai.errors.APIError

    def __init__(self, url):
        self.client = genai.Client(api_key="key", vertexai=False, http_options={"base_url": url})

    def user(self, text):
        return {"role": "user", "parts": [{"text": text}]}

    def ask(self, history, deltas=None, limit=None):
        config = {
            "system_instruction": SYSTEM,
            "tools": [
                {"function_declarations": [{"name": "add", "parameters_json_schema": SCHEMA}]}
            ],
            "thinking_config": {"include_thoughts": True},
            "automatic_function_calling": {"disable": True},
            "max_output_tokens": limit,
        }
        options = {"model": self.model, "contents": history, "config": config}
        if deltas is None:
            response = self.client.models.generate_content(**options)
            return self.read(response, response.parts or [])
        parts = []
        for response in self.client.models.generate_content_stream(**options):
            for part in response.parts or ():
                parts.append(part)
                if part.text and not part.thought:
                    deltas.append(part.text)
        return self.read(response, parts)

    def read(self, response, parts):
        usage, finish = response.usage_metadata, response.candidates[0].finish_reason
        calls = [part.function_call for part in parts if part.function_call]
        return Seen(
            "".join(part.text for part in parts if part.text and not part.thought),
            [(call.id, call.name, compact(call.args)) for call in calls],
            finish and finish.value,
            (
                usage.prompt_token_count,
                usage.cached_content_token_count,
                usage.candidates_token_count,
                usage.thoughts_token_count,
            ),
            [types.Content(role="model", parts=parts).model_dump(exclude_none=True)],
        )

    def results(self, calls, texts):
        parts = [
            {"function_response": {"id": call[0], "name": call[1], "response": {"output": text}}}
            for call, text in zip(calls, texts, strict=True)
        ]
        return [{"role": "user", "parts": parts}]


def compact(value):
    return json.dumps(value, separators=(",", ":"))
