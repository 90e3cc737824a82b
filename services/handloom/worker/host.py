"""What a worker shares with each of its steps."""

import secrets
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from handloom.agents.environment import Heard
from handloom.bus.bus import Bus
from handloom.engine.engine import Engine
from handloom.engine.thread_log import ThreadLog
from handloom.teams.app import App
from handloom.telemetry import Telemetry
from handloom.worker.backoff import Backoff


@dataclass
class Host:
    app: App
    bus: Bus
    engine: Engine
    telemetry: Telemetry
    backoff: Backoff
    release: str
    id: str = field(default_factory=lambda: secrets.token_hex(6))
    draining: bool = False
    heard: WeakKeyDictionary[ThreadLog, Heard] = field(default_factory=WeakKeyDictionary)
    """Each goes when its thread leaves the cache."""
