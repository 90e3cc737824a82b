"""How large a prompt is, without a tokenizer: a fair guess, and a ceiling."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json

from handloom.models import prices
from handloom.models.model import Model
from handloom.models.prompt import Prompt
from handloom.models.request.media import PDF
from handloom.models.text import to_text
from handloom_contracts.messages import Usage

_BYTES_PER_TOKEN = 3.5
# Ceilings, in tokens, on what chat templates and `turns.portable` add.
_PER_PROMPT = 256
_PER_MESSAGE = 64
_PER_CALL = 128
_TOOL_PREAMBLE = 1024
# The dearest known: gpt-4o-mini counts up to 48,169 tokens for one image.
_PER_IMAGE = 50_000
_UNKNOWN_WINDOW = 1_000_000
# Tokenizers seldom join text across these pieces, so there are about as many tokens or more.
_PIECE = re.compile(r"\W?[^\W\d_]{1,8}|\d{1,3}|[^\w\s]+")
_SMALLEST_WINDOW = 2048


@dataclass(slots=True)
class _Size:
    """Bytes of UTF-8, and the counts of what is not text."""

    text: int = 0
    schemas: int = 0
    arguments: int = 0
    opaque: int = 0
    pdfs: int = 0
    calls: int = 0
    images: int = 0


def estimate_tokens(prompt: Prompt) -> int:
    size = _measure(prompt)
    # Opaque reasoning is mostly base64, and a PDF page of 50 kB is about 2,500 tokens.
    text = size.text + size.schemas + size.arguments + size.opaque / 2
    framing = 4 * len(prompt.messages) + 10 * size.calls
    return round(text / _BYTES_PER_TOKEN + framing + 1500 * size.images + size.pdfs / 20)


def bound(model: Model, prompt: Prompt) -> Usage:
    """The most that the call can use. It rests on a token being at least one byte."""
    size = _measure(prompt)
    # Invalid arguments are sent escaped, and a schema can be both enforced and shown.
    tokens = size.text + size.opaque + 2 * (size.arguments + size.schemas)
    tokens += _PER_PROMPT + _PER_MESSAGE * len(prompt.messages) + _PER_CALL * size.calls
    tokens += _PER_IMAGE * size.images + (_TOOL_PREAMBLE if size.schemas else 0)
    if model.body:
        tokens += _bytes(to_text(model.body))
    if size.pdfs:
        # Pages compress without limit, so only the window bounds them.
        tokens = max(tokens, model.window or _UNKNOWN_WINDOW)
    if _has_server_tools(model):
        # What they fetch is billed as input, again at each of their steps.
        tokens = max(tokens, model.window or 0, _UNKNOWN_WINDOW)
    # Rounded up by at most a sixteenth, so that the price of few sizes is ever worked out.
    tokens += -tokens % (1 << (tokens.bit_length() - 5))
    cost = prices.highest_cost(model, tokens)
    return Usage(
        model_calls=1,
        input_tokens=tokens,
        output_tokens=model.output_limit,
        cost=cost or 0.0,
        unpriced_calls=int(cost is None),
    )


def was_cut(prompt: Prompt, counted: int) -> bool:
    """Whether a server counted so few input tokens that it cannot have read the whole prompt."""
    texts = [prompt.system, *(message.text for message in prompt.messages)]
    texts += [call.arguments for message in prompt.messages for call in message.calls]
    suspect = max(counted * 1.2, _SMALLEST_WINDOW)
    if not counted or sum(map(len, texts)) / 4 <= suspect:
        return False
    return sum(len(_PIECE.findall(text)) for text in texts) > suspect


def _has_server_tools(model: Model) -> bool:
    """Such as web search, which the provider runs itself within one call."""
    own = ("function", "custom")
    tools = model.body.get("tools") or ()
    return "mcp_servers" in model.body or any(
        tool.get("type", "custom") not in own for tool in tools
    )


def _measure(prompt: Prompt) -> _Size:
    size = _Size(text=_bytes(prompt.system))
    for declared in (*prompt.tools, prompt.output):
        if declared:
            size.schemas += _bytes(to_text(vars(declared)))
    for message in prompt.messages:
        size.text += _bytes(message.text)
        if message.data is not None and not message.text.strip():
            size.text += _bytes(to_text(message.data))
        for call in message.calls:
            size.calls += 1
            size.arguments += _bytes(call.name) + _bytes(call.arguments)
        if message.native:
            items: Sequence[Any] = message.native.items
            size.opaque += len(to_json([item for item in items if "reasoning" not in item]))
        for media in message.media:
            if media.media_type == PDF:
                size.pdfs += len(media.base64) * 3 // 4
            else:
                size.images += 1
    return size


def _bytes(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="surrogatepass"))
