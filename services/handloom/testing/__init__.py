"""Test a team with no keys and no network, against a provider that you script."""

from handloom.testing.provider.answers import Answer, Call, Fail, Hold, Say
from handloom.testing.provider.errors import Rejection
from handloom.testing.provider.request import Message, Request
from handloom.testing.provider.script import Script
from handloom.testing.provider.server import ScriptedProvider

__all__ = [
    "Answer",
    "Call",
    "Fail",
    "Hold",
    "Message",
    "Rejection",
    "Request",
    "Say",
    "Script",
    "ScriptedProvider",
]
