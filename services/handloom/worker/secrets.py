"""Opens a run's secrets for one of its steps, and keeps them out of what the step records."""

from handloom.bus.vault import Vault
from handloom.engine.packing import F, map_bulk
from handloom.redaction import redact_short
from handloom.user_code.secrets import Secrets
from handloom.worker.host import Host
from handloom_contracts.facts import Update
from handloom_contracts.messages import Message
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


async def without_short_secrets(fact: F) -> F:
    """In what user code gave. A model never saw one, so its own words are left as they are."""

    async def cleaned(value: Bulky) -> Bulky:
        if isinstance(value, Message) and not value.model:
            changed = {"text": redact_short(value.text), "data": redact_short(value.data)}
            return value.model_copy(update=changed)
        if isinstance(value, Update):
            return value.model_copy(update={n: redact_short(getattr(value, n)) for n in value.bulk})
        return value

    return await map_bulk(fact, cleaned)
