"""Finds who serves a team's remote members, as a run starts."""

from typing import NamedTuple

from handloom.bus.registry import Deployment, Registry
from handloom.core.teams.splicing import as_member, remote_names, spliced
from handloom.errors import ConflictError, NotFoundError
from handloom_contracts.events import FORMAT
from handloom_contracts.topology import TeamSpec


class Resolved(NamedTuple):
    team: TeamSpec
    """With no placeholder left in it."""
    releases: dict[str, str]
    """The current release of each app that has a part in it."""


async def resolve(registry: Registry, root: Deployment) -> Resolved:
    found, waiting = {root.team.name: root}, [root]
    has_remotes = False
    for caller in waiting:
        for name in remote_names(caller.team):
            has_remotes = True
            if name not in found:
                found[name] = await _deployment(registry, name, caller.team.name)
                waiting.append(found[name])
    releases = {each.app: each.release for each in reversed(waiting) if each.release}
    if not has_remotes:
        return Resolved(root.team, releases)
    served = {name: as_member(each.team, each.app) for name, each in found.items()}
    return Resolved(spliced(root.team, served), releases)


async def _deployment(registry: Registry, name: str, caller: str) -> Deployment:
    try:
        deployment = await registry.team(name)
    except NotFoundError as error:
        raise NotFoundError(f"Team {caller!r} needs Remote({name!r}). {error}") from None
    if deployment.format < FORMAT:
        raise ConflictError(
            f"Team {caller!r} needs Remote({name!r}), whose app {deployment.app!r} runs on a "
            "Handloom that is too old to read this run. Upgrade that app."
        )
    return deployment
