"""Test a team with no keys and no network, against a provider that you script."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from handloom.testing.divergence import DivergenceError
    from handloom.testing.harness import Harness
    from handloom.testing.provider.answers import Answer, Call, Fail, Hold, Say
    from handloom.testing.provider.errors import Rejection
    from handloom.testing.provider.request import Message, Request
    from handloom.testing.provider.script import Script
    from handloom.testing.provider.server import ScriptedProvider
    from handloom.testing.replaying import replay, replay_async

# A name loads when it is first used. So a team file can hold its script and still be deployed
# without an HTTP server's packages, and pytest loads the plugin for nothing.
_HOMES = {
    "divergence": "DivergenceError",
    "harness": "Harness",
    "provider.answers": "Answer Call Fail Hold Say",
    "provider.errors": "Rejection",
    "provider.request": "Message Request",
    "provider.script": "Script",
    "provider.server": "ScriptedProvider",
    "replaying": "replay replay_async",
}

__all__ = [
    "Answer",
    "Call",
    "DivergenceError",
    "Fail",
    "Harness",
    "Hold",
    "Message",
    "Rejection",
    "Request",
    "Say",
    "Script",
    "ScriptedProvider",
    "replay",
    "replay_async",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(f"{__name__}.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
