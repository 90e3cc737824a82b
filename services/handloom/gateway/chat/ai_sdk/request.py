"""Reads what `DefaultChatTransport` sends as a turn."""

from pydantic import Field, JsonValue, StrictBool

from handloom.errors import UsageError
from handloom.gateway.chat import turns
from handloom.gateway.chat.media import media_at
from handloom.gateway.chat.turns import Answer, Said, Turn
from handloom.gateway.scoped import ScopedClient
from handloom_contracts.messages import Message
from handloom_contracts.values import Value


class Approval(Value):
    id: str
    approved: StrictBool | None = None
    reason: str | None = None

    @property
    def answer(self) -> Answer:
        return (
            Answer(self.id, "approve") if self.approved else Answer(self.id, "reject", self.reason)
        )


class UiPart(Value):
    type: str
    id: str | None = None
    text: str = ""
    url: str = ""
    filename: str | None = None
    state: str | None = None
    approval: Approval | None = None

    @property
    def request_id(self) -> str | None:
        if self.approval and self.state == "approval-requested":
            return self.approval.id
        return self.id if self.type == "data-question" else None


class UiMessage(Value):
    id: str
    role: str
    parts: tuple[UiPart, ...] = ()
    metadata: JsonValue = None


class UiChat(Value):
    id: str
    """The thread."""
    messages: list[UiMessage] = Field(min_length=1)
    secrets: dict[str, str] = Field(default={}, repr=False)

    @property
    def replies(self) -> list[UiMessage]:
        return [each for each in self.messages if each.role == "assistant"]

    @property
    def approvals(self) -> list[Approval]:
        """Those that the user has given, and the browser has not seen acknowledged."""
        parts = (part for reply in self.replies for part in reply.parts)
        return [p.approval for p in parts if p.approval and p.state == "approval-responded"]

    @property
    def position(self) -> int | None:
        """How far the browser has read, which each reply's metadata says."""
        found = [m.metadata.get("position") for m in self.replies if isinstance(m.metadata, dict)]
        return max((each for each in found if isinstance(each, int)), default=None)


async def begin(client: ScopedClient, team: str, chat: UiChat, traceparent: str | None) -> Turn:
    last, turn = chat.messages[-1], None
    if chat.approvals:
        turn = await turns.answer(client, chat.id, [each.answer for each in chat.approvals])
    if last.role == "user":
        begun = await turns.say(client, team, chat.id, _said(chat), chat.secrets, traceparent)
        turn = turn or begun
    if not turn:
        raise UsageError("The last message must be the user's, or must answer an approval.")
    return turn if chat.position is None else turn._replace(after=chat.position)


def _said(chat: UiChat) -> Said:
    last = chat.messages[-1]
    text = "\n".join(part.text for part in last.parts if part.type == "text")
    media = tuple(media_at(part.url, part.filename) for part in last.parts if part.type == "file")
    seen = [part.request_id for reply in chat.replies[-1:] for part in reply.parts]
    return Said(last.id, Message(role="user", text=text, media=media), list(filter(None, seen)))
