"""Reads an AG-UI run as a turn. Its `state`, `tools` and `context` are ignored."""

import re
from typing import Literal

from pydantic import Field, JsonValue, ValidationError

from handloom.errors import NotFoundError, UsageError, problems
from handloom.gateway.chat import turns
from handloom.gateway.chat.media import media_at
from handloom.gateway.chat.turns import Answer, Said, Turn
from handloom.gateway.scoped import ScopedClient
from handloom_contracts.messages import Media, Message
from handloom_contracts.values import Value

_OUR_ID = re.compile(r"hl-([0-9]{1,12})[a-z]?")


class Source(Value):
    type: str
    value: str = ""
    mime_type: str = Field("", alias="mimeType")


class ContentPart(Value):
    type: str
    text: str = ""
    source: Source | None = None


class AgUiMessage(Value, extra="allow"):
    """It keeps what it does not know, because a snapshot must give each message back whole."""

    id: str
    role: str
    content: JsonValue = None


class UserContent(Value):
    content: str | list[ContentPart]


class Confirmation(Value, strict=True):
    approved: bool
    reason: str | None = None


class Resume(Value):
    interrupt_id: str = Field(alias="interruptId")
    status: Literal["resolved", "cancelled"]
    payload: Confirmation | str | None = None

    @property
    def answer(self) -> Answer:
        if self.status == "cancelled":
            return Answer(self.interrupt_id, "reject")
        if isinstance(self.payload, str):
            return Answer(self.interrupt_id, "reply", self.payload)
        if not self.payload:
            raise UsageError('Give a `payload`: the answer as text, or {"approved": true}.')
        if self.payload.approved:
            return Answer(self.interrupt_id, "approve")
        return Answer(self.interrupt_id, "reject", self.payload.reason)


class ForwardedProps(Value):
    secrets: dict[str, str] = Field(default={}, repr=False)


class RunAgentInput(Value):
    thread_id: str = Field(alias="threadId")
    run_id: str = Field(alias="runId")
    messages: tuple[AgUiMessage, ...] = ()
    resume: list[Resume] | None = None
    forwarded_props: ForwardedProps | None = Field(None, alias="forwardedProps")

    @property
    def position(self) -> int | None:
        """How far the browser has read. The ids of the messages that it was sent say so."""
        found = filter(None, (_OUR_ID.fullmatch(each.id) for each in self.messages))
        return max((int(each[1]) for each in found), default=None)


def message_id(id_in_view: str) -> str:
    return f"hl-{id_in_view}"


async def begin(
    client: ScopedClient, team: str, run: RunAgentInput, traceparent: str | None
) -> Turn:
    """With no answer and no new message, it only catches up with the thread."""
    said = [each for each in run.messages if each.role in ("user", "assistant")]
    if run.resume:
        turn = await turns.answer(client, run.thread_id, [each.answer for each in run.resume])
    elif said and said[-1].role == "user" and not _OUR_ID.fullmatch(said[-1].id):
        secrets = run.forwarded_props.secrets if run.forwarded_props else {}
        turn = await turns.say(client, team, run.thread_id, _said(said[-1]), secrets, traceparent)
    elif thread := await turns.find(client, run.thread_id):
        turn = Turn(thread.thread_id, 0)
    else:
        raise NotFoundError(f"There is no thread {run.thread_id!r:.80}. Send a user's message.")
    return turn if run.position is None else turn._replace(after=run.position)


def _said(message: AgUiMessage) -> Said:
    try:
        content = UserContent.model_validate({"content": message.content}).content
    except ValidationError as error:
        raise UsageError(f"Correct the user's message: {problems(error)}") from None
    parts = [ContentPart(type="text", text=content)] if isinstance(content, str) else content
    text = "\n".join(part.text for part in parts if part.text)
    media = tuple(_media(part.source) for part in parts if part.source)
    return Said(message.id, Message(role="user", text=text, media=media))


def _media(source: Source) -> Media:
    is_inline = source.type == "data"
    return media_at(f"data:{source.mime_type};base64,{source.value}" if is_inline else source.value)
