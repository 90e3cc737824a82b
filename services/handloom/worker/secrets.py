"""Opens a run's secrets for one of its steps, and keeps them out of what the step records."""

from base64 import b64decode

from handloom.bus.vault import Vault
from handloom.engine.packing import F, map_bulk
from handloom.redaction import redact_known, redact_short
from handloom.user_code.secrets import Secrets
from handloom.worker.host import Host
from handloom_contracts.facts import Update
from handloom_contracts.messages import File, Message
from handloom_contracts.values import Bulky


async def opened(host: Host, thread_id: str, place: str) -> Secrets:
    values = await Vault(host.bus, thread_id).open(place, host.app.name)
    if values is None:
        return Secrets(
            why_missing="Its secrets were deleted, or it comes from a fork or a backup, which hold "
            "none. Renew them with `handloom secrets renew`, and retry."
        )
    return Secrets(
        values,
        f"Give it in `secrets`, and name app {host.app.name!r} in `secret_readers` if the team "
        "is another app's.",
    )


async def without_secrets(fact: F) -> F:
    """Hides what packing cannot see: short secrets, and those inside a file.

    A model never saw a short one, so its own words are left as they are.
    """

    async def cleaned(value: Bulky) -> Bulky:
        if isinstance(value, Message) and not value.model:
            text, data = redact_short(value.text), redact_short(value.data)
            files = tuple(map(_cleaned_file, value.files))
            return value.model_copy(update={"text": text, "data": data, "files": files})
        if isinstance(value, Update):
            return value.model_copy(update={"values": redact_short(value.values)})
        return value

    return await map_bulk(fact, cleaned)


def _cleaned_file(file: File) -> File:
    content = b64decode(file.base64).decode(errors="surrogateescape")
    if (cleaned := redact_short(redact_known(content))) == content:
        return file
    return File(file.name, cleaned.encode(errors="surrogateescape"), file.media_type)
