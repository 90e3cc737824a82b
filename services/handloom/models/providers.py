"""The providers, and which of them a model's name stands for."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any, Literal

from handloom.errors import UsageError

Api = Literal["responses", "chat", "anthropic", "gemini", "custom"]


@dataclass(frozen=True)
class Provider:
    name: str
    """The value of `gen_ai.provider.name`."""
    api: Api
    adapter: type[Any] | str
    """The class, or its import path, so that its SDK loads only when it is used."""
    sdk: str = ""
    extra: str = ""
    url: str = ""
    url_variable: str = ""
    key_variables: tuple[str, ...] = ()
    price_list: str | None = None
    """The provider's id in genai-prices."""
    output_limit: int = 16_384

    def check_installed(self) -> None:
        with suppress(ModuleNotFoundError):
            if not self.sdk or find_spec(self.sdk):
                return
        raise UsageError(
            f"The {self.sdk} SDK is not installed. Run: pip install 'handloom[{self.extra}]'"
        )


_APIS = "handloom.models.apis"
# Self-hosted servers often have small windows, and reject an output limit that does not fit.
COMPATIBLE = Provider(
    "openai_compatible", "chat", f"{_APIS}.chat:Chat", "openai", "openai", output_limit=4_096
)
OPENAI = Provider(
    name="openai",
    api="responses",
    adapter=f"{_APIS}.responses:Responses",
    sdk="openai",
    extra="openai",
    url="https://api.openai.com/v1",
    url_variable="OPENAI_BASE_URL",
    key_variables=("OPENAI_API_KEY",),
    price_list="openai",
)
ANTHROPIC = Provider(
    name="anthropic",
    api="anthropic",
    adapter=f"{_APIS}.anthropic:Anthropic",
    sdk="anthropic",
    extra="anthropic",
    url="https://api.anthropic.com",
    url_variable="ANTHROPIC_BASE_URL",
    key_variables=("ANTHROPIC_API_KEY",),
    price_list="anthropic",
)
GEMINI = Provider(
    name="gcp.gemini",
    api="gemini",
    adapter=f"{_APIS}.gemini:Gemini",
    sdk="google.genai",
    extra="gemini",
    url="https://generativelanguage.googleapis.com",
    url_variable="GOOGLE_GEMINI_BASE_URL",
    key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    price_list="google",
)
DEEPSEEK = replace(
    OPENAI,
    name="deepseek",
    api="chat",
    adapter=COMPATIBLE.adapter,
    url="https://api.deepseek.com",
    url_variable="DEEPSEEK_BASE_URL",
    key_variables=("DEEPSEEK_API_KEY",),
    price_list="deepseek",
)

_PREFIXES = {
    "openai": OPENAI,
    "anthropic": ANTHROPIC,
    "gemini": GEMINI,
    "google": GEMINI,
    "deepseek": DEEPSEEK,
    "chat": COMPATIBLE,
}
# Open-weight families, and names with a tag or an owner, are served by anybody.
_FAMILIES = (
    (re.compile(r"(gpt-(?!oss)|chatgpt-|codex-|o\d\b)[^:/]*|ft:.+"), OPENAI),
    (re.compile(r"claude-[^:/]+"), ANTHROPIC),
    (re.compile(r"gemini-[^:/]+"), GEMINI),
    (re.compile(r"deepseek-(?!r1|coder|llm)[^:/]+"), DEEPSEEK),
)


def identify(name: str, base_url: str | None, client: object) -> tuple[Provider, str]:
    """The provider that serves `name`, and the name without its prefix."""
    prefix, colon, rest = name.partition(":")
    if colon and prefix in _PREFIXES:
        return _PREFIXES[prefix], rest
    provider = maker(name)
    if client is not None:
        if provider and made_by(client, provider):
            return provider, name
        return next((p for p in (ANTHROPIC, GEMINI) if made_by(client, p)), COMPATIBLE), name
    if base_url is not None:
        # Those two SDKs add the version themselves, so such a path is an OpenAI-style gateway.
        if provider in (ANTHROPIC, GEMINI) and base_url.rstrip("/").endswith(("/v1", "/openai")):
            return COMPATIBLE, name
        return provider or COMPATIBLE, name
    if provider is None:
        raise UsageError(
            f"Cannot tell which provider serves the model {name!r}. Put openai:, anthropic:, "
            "gemini: or deepseek: before it, or give the base_url of an OpenAI-compatible server."
        )
    return provider, name


def maker(name: str) -> Provider | None:
    return next((owner for family, owner in _FAMILIES if family.fullmatch(name)), None)


def made_by(client: object, provider: Provider) -> bool:
    """Whether `client` comes from the provider's SDK, told without importing any SDK."""
    return any(f"{cls.__module__}.".startswith(f"{provider.sdk}.") for cls in type(client).__mro__)


def has_open_weights(name: str, provider: Provider) -> bool:
    """Such a model's markup for reasoning and calls shows in its text unless a server parses it."""
    if provider in (OPENAI, ANTHROPIC, GEMINI):
        return maker(name) is None and bool(re.search(r"[:/]", name))
    return maker(name.rpartition("/")[2]) in (None, DEEPSEEK)


def is_ollama(name: str, base_url: str | None) -> bool:
    """Told by its usual port, or by a name with a tag and no owner."""
    return ":11434" in (base_url or "") or bool(re.fullmatch(r"[^/:]+:[^/:]+", name))
