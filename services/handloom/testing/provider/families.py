"""What a model's name says about its behaviour. A name with no version counts as the newest."""

import re
from functools import lru_cache

from handloom.testing.provider.request import Request

_NEWEST = (99, 0)
_VERSION = re.compile(r"-(\d{1,2})(?!\d)(?:[.-](\d)(?!\d))?")
_OPENAI = re.compile(r"gpt-(?!oss)|o\d")


@lru_cache(maxsize=256)
def version(model: str) -> tuple[int, int]:
    match = _VERSION.search(model)
    return (int(match[1]), int(match[2] or 0)) if match else _NEWEST


def is_openai(model: str) -> bool:
    return bool(_OPENAI.match(model))


def is_deepseek(model: str) -> bool:
    return model.startswith("deepseek-")


def is_ollama(model: str) -> bool:
    """Ollama's names have a tag, as in `qwen3:8b`."""
    return bool(re.fullmatch(r"[^/:]+:[^/:]+", model))


def is_openai_reasoner(model: str) -> bool:
    return is_openai(model) and version(model) >= (5, 0) and "-chat" not in model


def binds_thinking(model: str) -> bool:
    """Whether this Claude ties each thinking block to all that came before it."""
    return version(model) >= ((5, 1) if _is_fable(model) else (5, 5))


def always_thinks(model: str) -> bool:
    """Whether this Claude refuses a thinking budget, no thinking, and a forced tool choice."""
    return _is_fable(model) or version(model) >= (5, 5)


def openai_effort(request: Request) -> str | None:
    body = request.body
    effort: str | None = (body.get("reasoning") or {}).get("effort") or body.get("reasoning_effort")
    return effort


def reasons(request: Request) -> bool:
    """Whether the model reasons before it answers this request."""
    model = request.model
    if request.api == "gemini":
        return version(model) >= (3, 0)
    thinking = (request.body.get("thinking") or {}).get("type")
    if request.api == "anthropic":
        return thinking in ("enabled", "adaptive") if thinking else version(model) >= (5, 0)
    if is_deepseek(model):
        return request.api == "chat" and thinking != "disabled"
    default = "none" if (5, 1) <= version(model) <= (5, 4) else "medium"
    return is_openai_reasoner(model) and (openai_effort(request) or default) != "none"


def _is_fable(model: str) -> bool:
    return "fable" in model or "mythos" in model
