"""Gets an answer signed: here, with the private key, or else by the gateway that holds it."""

from typing import Any
from urllib.parse import quote

from handloom.bus.answer_keys import announced_keys
from handloom.bus.bus import Bus
from handloom.core.thread import Thread
from handloom.errors import (
    ConflictError,
    ForbiddenError,
    NotFoundError,
    UnavailableError,
    UsageError,
)
from handloom.redaction import protect
from handloom.settings import Settings
from handloom_contracts.events import Event
from handloom_contracts.facts import STAFF, Answered, Asked, Decision
from handloom_contracts.messages import Message
from handloom_contracts.requests import Started
from handloom_contracts.signatures import statement

_ROUTES = {
    "approve": ("approve", "arguments"),
    "reject": ("reject", "reason"),
    "reply": ("resolve", "answer"),
}
"""Each decision's route at the gateway, and the field for what was said."""
_ERRORS = {403: ForbiddenError, 404: NotFoundError, 409: ConflictError, 429: UnavailableError}


class NoKeyError(UsageError):
    """Workers would ignore the answer, as this process cannot sign it for them."""


async def signed(bus: Bus, thread: Thread, asked: Event[Asked], answer: Answered) -> Answered:
    """`answer` must be packed already, because a signature covers what is stored."""
    settings, key = bus.settings, bus.settings.answer_private_key
    trusted = settings.answer_public_keys or await announced_keys(bus, _app_of(thread, asked))
    if not key:
        if not trusted:
            return answer
        raise NoKeyError(
            "The workers accept only signed answers, and HANDLOOM_ANSWER_PRIVATE_KEY is not set "
            "here. Answer in the console, or set HANDLOOM_GATEWAY_URL and HANDLOOM_TOKEN to answer "
            f"through the gateway that has the key. Request {answer.request} is still open."
        )
    # It is slow to import, and most clients never sign.
    from handloom.signing import public_key_of, sign

    protect(key)
    if trusted and (public := public_key_of(key)) not in trusted:
        raise NoKeyError(
            f"The workers do not trust this private key. Add {public} to their "
            f"HANDLOOM_ANSWER_PUBLIC_KEYS. Request {answer.request} is still open."
        )
    signature = sign(key, statement(settings.tenant, asked.thread, asked, answer))
    return answer.model_copy(update={"signature": signature})


async def through_gateway(
    settings: Settings,
    thread_id: str,
    request_id: str,
    decision: Decision,
    message: Message | None,
    role: str,
) -> Started:
    """The gateway records the token's name as who answered."""
    import httpx2

    if not (tokens := (settings.token or "").replace(",", " ").split()):
        raise NoKeyError("To answer through the gateway, set HANDLOOM_TOKEN to your token.")
    if message and (message.media or message.files):
        raise NoKeyError("An answer that goes through the gateway cannot hold images or files.")
    verb, field = _ROUTES[decision]
    body: dict[str, Any] = {} if role == STAFF else {"role": role}
    if message:
        body[field] = message.text if message.data is None else message.data
    thread = f"={thread_id}" if thread_id in (".", "..") else quote(thread_id, safe="")
    base = (settings.gateway_url or "").rstrip("/")
    url = f"{base}/v1/threads/{thread}/requests/{quote(request_id, safe='')}/{verb}"
    protect(tokens[0])
    try:
        async with httpx2.AsyncClient(timeout=60) as http:
            headers = {"Authorization": f"Bearer {tokens[0]}"}
            response = await http.post(url, json=body, headers=headers)
        if response.is_success:
            return Started.model_validate_json(response.content)
        cause = response.json()["error"]["message"]
    except (httpx2.HTTPError, ValueError, LookupError, TypeError) as error:
        raise UnavailableError(
            f"No gateway answered at HANDLOOM_GATEWAY_URL ({type(error).__name__}). Check it, and "
            "try again. A request is never answered twice."
        ) from None
    usual = UnavailableError if response.is_server_error else UsageError
    raise _ERRORS.get(response.status_code, usual)(f"The gateway refused: {cause}")


def _app_of(thread: Thread, asked: Event[Asked]) -> str:
    pending = thread.pending.get(asked.data.request)
    request = pending.run_request if pending else thread.run and thread.run.request
    return asked.app or (request.data.app if request else "")
