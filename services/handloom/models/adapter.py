"""The base class of every model API, built in or not."""

import hashlib
import ssl
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from handloom.models.endpoint import Endpoint, public
from handloom.models.errors import ErrorKind
from handloom.models.prompt import Prompt
from handloom.models.request import schemas
from handloom.models.request.media import MediaLimits
from handloom.models.request.names import portable_names
from handloom.models.request.parameters import portable_parameters
from handloom.models.request.turns import Turn, portable
from handloom.models.response.answer import AnswerFilter
from handloom.models.response.reply import Reply
from handloom.models.settings import ModelSettings
from handloom.models.text import blank, clean, clean_json

Json = dict[str, Any]


class Adapter(ABC):
    """One attempt at one call: `render` builds the request, and `send` fills `reply`."""

    media_in_results: ClassVar[bool] = False
    """Whether a tool's result can hold attachments. If not, a user turn after it does."""
    finishes: ClassVar[Mapping[str, ErrorKind | None]] = {"stop": None, "length": "truncated"}
    """What each finish reason means. None is a finished answer."""
    resumes: ClassVar[bool] = False
    """Whether a paused reply can be sent back to be continued."""
    promises_calls: ClassVar[str | None] = None
    """The finish reason which says that the reply holds calls."""

    def __init__(
        self,
        model: ModelSettings,
        endpoint: Endpoint,
        prompt: Prompt,
        on_text: Callable[[str], None] | None,
    ) -> None:
        self.model = model
        self.endpoint = endpoint
        self.prompt = prompt
        self.streamed = model.stream
        # Opaque data is of use only to the model that wrote it, at the same endpoint.
        place = hashlib.sha256(public(endpoint.url).encode()).hexdigest()[:8]
        self.origin = f"{model.served_by.name}/{model.name}@{place}"
        self.names = portable_names(tool.name for tool in prompt.tools)
        """Each tool's name as it is sent, by its name as it was declared."""
        self.offered = {
            name: tool.parameters
            for tool in prompt.tools
            for name in (tool.name, self.names[tool.name])
        }
        self.reply = Reply(on_text, AnswerFilter(model, self.origin, prompt, self.offered))

    @staticmethod
    def connect(endpoint: Endpoint, http: Any, tls: ssl.SSLContext) -> Any:
        """The client that `send` gets, which must not retry. `http` is an `httpx2.AsyncClient`."""
        return http

    @abstractmethod
    def render(self) -> Json:
        """The request's body."""

    @abstractmethod
    async def send(self, client: Any, body: Json) -> None:
        """Fills `reply`."""

    @classmethod
    def media_limits(cls, model: ModelSettings) -> MediaLimits:
        return MediaLimits()

    def reply_origin(self) -> str:
        return self.origin

    def body(self) -> Json:
        return _merged(self.render(), self.model.body)

    def turns(self) -> list[Turn]:
        """The conversation, in a form that every API accepts."""
        return portable(
            self.prompt.messages,
            self.names,
            media_in_results=self.media_in_results,
            resumes=self.resumes,
        )

    def tools(self, schema_key: str, **fields: Any) -> list[Json]:
        """Each tool's name and description, with its parameters under `schema_key`."""
        tools = []
        for tool in self.prompt.tools:
            name, description = self.names[tool.name], tool.description
            if name != tool.name:
                # Instructions use the real name, and it may be all that says what the tool does.
                description = f"The tool {tool.name}. {description}".strip()
            described = {} if blank(description) else {"description": clean(description)}
            parameters = portable_parameters(tool.parameters)
            tools.append({"name": name, **described, schema_key: parameters, **fields})
        return tools

    def output_schema(self, subset: schemas.Subset) -> Json | None:
        """The output schema for the API to enforce, if there is one and it fits."""
        output = self.prompt.output
        return clean_json(schemas.fit(output.schema, subset)) if output else None

    def system(self, *, enforced: bool = False) -> str:
        """The system prompt, which asks for the output's form unless that is `enforced`."""
        parts = [] if blank(self.prompt.system) else [self.prompt.system]
        if self.prompt.output and not enforced:
            parts.append(schemas.instructions(self.prompt.output.schema))
        return clean("\n\n".join(parts))


def count(counts: Json | None, *path: str) -> int:
    """A token count, any level of which may be missing or null."""
    value: Any = counts
    for key in path:
        value = (value or {}).get(key)
    return max(int(value or 0), 0)


def _merged(ours: Json, theirs: Mapping[str, Any]) -> Json:
    """Objects merge, lists are joined, and null removes a field."""
    merged = dict(ours)
    for key, value in theirs.items():
        mine = merged.pop(key, None)
        if isinstance(mine, dict) and isinstance(value, dict):
            merged[key] = _merged(mine, value)
        elif isinstance(mine, list) and isinstance(value, list):
            merged[key] = mine + value
        elif value is not None:
            merged[key] = value
    return merged
