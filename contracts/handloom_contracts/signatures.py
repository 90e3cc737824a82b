"""What an answer's signature covers. Anyone with an export and the public key can check one."""

import json

from handloom_contracts.events import Event
from handloom_contracts.facts import Answered, Asked
from handloom_contracts.messages import Message


def statement(tenant: str, thread: str, asked: Event[Asked], answer: Answered) -> bytes:
    """Compact JSON in ASCII, with sorted keys. Large values stand in it by their digests.

    It names the request's position, so a signature cannot serve again for the same call.
    """
    fields = {
        "tenant": tenant,
        "thread": thread,
        "position": asked.position,
        "call": asked.data.call,
        "kind": asked.data.kind,
        "tool": asked.data.tool,
        "fingerprint": asked.data.fingerprint,
        "shown": _stored(asked.data.message),
        "decision": answer.decision,
        "said": _stored(answer.message),
        "by": answer.by,
        "role": answer.role,
    }
    return json.dumps(fields, sort_keys=True, separators=(",", ":")).encode()


def _stored(message: Message | None) -> object:
    return message and message.model_dump(mode="json", exclude_defaults=True)
