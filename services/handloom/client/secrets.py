"""Gives a run its secrets, and renews them."""

from collections.abc import Collection, Mapping
from secrets import token_hex

from handloom.bus.vault import Vault
from handloom.client.threads import open_thread
from handloom.core.thread import Proposal
from handloom.engine import secrets as lifetime
from handloom.engine.engine import Engine
from handloom.engine.thread_log import ThreadLog
from handloom.errors import ConflictError, HandloomError, UnavailableError, UsageError
from handloom_contracts.facts import RunRequested
from handloom_contracts.requests import StartRequest


async def commit_request(
    engine: Engine, log: ThreadLog, proposal: Proposal, request: StartRequest
) -> None:
    """Appends a `run_requested` event, after storing the secrets that it has."""
    if not request.secrets or not isinstance(fact := proposal.fact, RunRequested):
        return await log.commit(proposal, with_owed=False)
    # Each try has a place of its own, so one that is refused cannot touch the first one's.
    vault, place = Vault(engine.bus, log.id), token_hex(12)
    await vault.put(place, request.secrets, {fact.app, *request.secret_readers})
    try:
        fact = fact.model_copy(update={"secrets": place})
        return await log.commit(proposal._replace(fact=fact), with_owed=False)
    except HandloomError as error:
        # Through an outage, the event may have been stored all the same.
        if not isinstance(error, UnavailableError):
            await vault.delete(place)
        raise


async def renew(
    engine: Engine,
    thread_id: str,
    secrets: Mapping[str, str],
    run_id: str | None,
    readers: Collection[str] = (),
) -> None:
    if not secrets or not isinstance(secrets, Mapping) or isinstance(readers, str):
        raise UsageError("Give the secrets as a mapping by name, and any readers as a list.")
    log = await open_thread(engine, thread_id)
    if not (held := [each for each in lifetime.holders(log.state) if run_id in (None, each.run)]):
        raise ConflictError(
            "Secrets can be renewed only for a run that was started with some, and that is under "
            "way, has a call pending or can be retried. Start a new run with them."
        )
    # Another app's run on the same thread must not be given a secret that was meant for this one.
    app = max(held, key=lambda request: request.position).data.app
    places = {each.data.secrets or "" for each in held if each.data.app == app}
    for place in places:
        await Vault(engine.bus, thread_id).put(place, secrets, {app, *readers})
    # The run may have ended meanwhile.
    await lifetime.delete(engine.bus, thread_id, list(places - lifetime.places(await log.sync())))
