"""What a chat says in words, where its protocol has no other place for it."""

from urllib.parse import quote

from pydantic_core import to_json

from handloom.core.views.user.items import UserFile, UserRequest, UserStatus

UNANSWERED = ("failed", "incomplete", "cancelled")
WAITS = {
    "waiting_for_staff": "This is waiting for staff. Write again later to see how it ended.",
    "waiting": "This is waiting. Write again later to see how it ended.",
}
_FORKED = "This conversation is a fork of another, which may have done the same already."


def failure_of(status: UserStatus) -> str:
    return f"The run is {status.status}, so it has no answer."


def request_of(request: UserRequest) -> str:
    text = request.text
    if request.kind == "confirmation":
        arguments = to_json(request.arguments).decode()
        text = f"{request.agent} asks to call {request.tool} with:\n\n    {arguments}"
    return f"{_FORKED}\n\n{text}" if request.forked else text


def approves(text: str) -> bool:
    """Whether a reply in words allows the call that it answers."""
    return text.strip(' \n."').lower() == "approve"


def card_of(file: UserFile, thread_id: str) -> dict[str, object]:
    """What a web page needs to offer the file."""
    url = path_of(file, thread_id)
    return {"name": file.name, "mediaType": file.media_type, "size": file.size, "url": url}


def path_of(file: UserFile, thread_id: str) -> str:
    """Where the gateway serves the file."""
    segment = f"={thread_id}" if thread_id in (".", "..") else quote(thread_id, safe="")
    return f"/v1/threads/{segment}/files/{file.id}"
