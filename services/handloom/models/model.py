"""A model and its settings, as a user declares them."""

import json
import math
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from handloom.errors import UsageError
from handloom.models import endpoint, prices
from handloom.models.adapter import Adapter
from handloom.models.providers import COMPATIBLE, Provider, identify, made_by
from handloom.models.settings import ModelSettings, Price


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Model(ModelSettings):
    """`name` is a name whose provider is inferred, or "provider:name"."""

    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key_env: str | None = None,
        reasoning_effort: str | None = None,
        max_output_tokens: int | None = None,
        timeout: float = 600.0,
        stream: bool = True,
        headers: Mapping[str, str] | None = None,
        body: Mapping[str, Any] | None = None,
        client: Any = None,
        context_window: int | None = None,
        price: Price | None = None,
        adapter: type[Adapter] | None = None,
    ) -> None:
        if not isinstance(name, str):
            raise UsageError(f"A model is a name or a Model, not a {type(name).__name__}.")
        if base_url is not None:
            endpoint.checked_url(base_url, "base_url")
        if adapter is None:
            provider, name = identify(name.strip(), base_url, client)
        elif isinstance(adapter, type) and issubclass(adapter, Adapter):
            provider = Provider(adapter.__name__.lower(), "custom", adapter)
        else:
            raise UsageError(f"adapter must be a subclass of Adapter, not {adapter!r}.")
        for setting, count in (
            ("max_output_tokens", max_output_tokens),
            ("context_window", context_window),
        ):
            if count is not None and not (isinstance(count, int) and count > 0):
                raise UsageError(f"{setting} must be a whole number above 0, not {count!r}.")
        default_limit = min(provider.output_limit, math.ceil((context_window or sys.maxsize) / 4))
        vars(self).update(
            name=name,
            served_by=provider,
            base_url=base_url,
            api_key_env=api_key_env,
            reasoning_effort=reasoning_effort,
            output_limit=max_output_tokens or default_limit,
            timeout=timeout,
            stream=stream,
            headers=dict(headers or {}),
            body=dict(body or {}),
            client=client,
            context_window=context_window,
            price=price,
        )
        if mistake := _connection_mistake(self) or _settings_mistake(self):
            raise UsageError(f"Model {name!r}: {mistake}")

    def __repr__(self) -> str:
        return f"Model({self.name!r}, provider={self.provider!r})"

    @property
    def provider(self) -> str:
        """The value of `gen_ai.provider.name`."""
        return self.served_by.name

    @property
    def window(self) -> int | None:
        """The context window in tokens, if it is known."""
        return self.context_window or getattr(prices.find_listing(self), "context_window", None)

    @property
    def priced(self) -> bool:
        return self.price is not None or prices.find_listing(self) is not None

    @property
    def backoff_key(self) -> str:
        """The same in every process that calls this model at this endpoint. Holds no secret."""
        return f"{endpoint.public(endpoint.address(self)) or self.provider}/{self.name}"

    def described(self) -> dict[str, Any]:
        """The settings that shape a request, as JSON data with no secret in it."""
        settings = {
            "model": self.name,
            "provider": self.provider,
            "base_url": self.base_url and endpoint.public(self.base_url),
            "reasoning_effort": self.reasoning_effort,
            "max_output_tokens": self.output_limit,
            "headers": sorted(self.headers),
            "body": self.body,
        }
        return {name: value for name, value in settings.items() if value} | {"stream": self.stream}

    def check(self) -> None:
        """Raise `UsageError` if the SDK or the key is missing. Loads no SDK and calls nobody."""
        self.served_by.check_installed()
        endpoint.resolve(self)


def as_model(
    model: str | Model, base_url: str | None = None, api_key_env: str | None = None
) -> Model:
    if not isinstance(model, Model):
        return Model(model, base_url=base_url, api_key_env=api_key_env)
    if base_url is not None or api_key_env is not None:
        raise UsageError(f"Give base_url and api_key_env inside Model({model.name!r}, ...).")
    return model


def _connection_mistake(model: Model) -> str | None:
    if not model.name:
        return "the name is empty. Give one such as 'gpt-6-luna'."
    # The value is not shown, because the usual mistake is to give the key itself.
    if model.api_key_env is not None and not _is_variable(model.api_key_env):
        return "api_key_env is the name of a variable, such as MY_API_KEY, and not the key."
    if model.client is None:
        if model.served_by is COMPATIBLE and not model.base_url:
            return "give the base_url of the Chat Completions server."
        return None
    if model.base_url or model.api_key_env:
        return "a client has its own address and key. Leave out base_url and api_key_env."
    kinds = [cls.__name__ for cls in type(model.client).__mro__]
    is_async = hasattr(model.client, "aio") or any(kind.startswith("Async") for kind in kinds)
    if model.served_by.sdk and not (is_async and made_by(model.client, model.served_by)):
        return f"client must be an async client of the {model.served_by.sdk} SDK, not {kinds[0]}."
    return None


def _is_variable(name: str) -> bool:
    """Some keys are valid names, but they are long and mix cases or have no breaks."""
    mixed = name not in (name.upper(), name.lower())
    return name.isidentifier() and not re.search(r"\w{30}" if mixed else r"[^_]{24}", name)


def _settings_mistake(model: Model) -> str | None:
    if not isinstance(model.reasoning_effort, str | None):
        return "reasoning_effort must be a word such as 'low' or 'high'."
    if not (isinstance(model.timeout, int | float) and 0 < model.timeout < math.inf):
        return f"timeout must be a number of seconds above 0, not {model.timeout!r}."
    if not isinstance(model.price, Price | None):
        return "price must be a Price(input=..., output=...), in US dollars a million tokens."
    for name, value in model.headers.items():
        if not all(isinstance(s, str) and s.isascii() and s.isprintable() for s in (name, value)):
            return f"the header {name!r} must be one line of ASCII text."
    try:
        text = json.dumps(model.body, allow_nan=False)
    except (TypeError, ValueError) as error:
        return f"body must be plain JSON ({error})."
    # Budgets rely on the output limit, and the reader on knowing whether the reply streams.
    if "stream" in model.body:
        return "give stream= to Model, and not in body."
    if re.search(r'"max_?(output_?|completion_)?tokens":', text, re.IGNORECASE):
        return "give the output limit as max_output_tokens=, and not in body."
    return None
