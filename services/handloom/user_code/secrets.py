"""`ctx.secrets`: the secrets that the caller gave one run."""

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager
from contextvars import ContextVar
from typing import Protocol

from handloom.errors import UsageError
from handloom.redaction import HIDDEN, hiding


class MissingSecretError(UsageError, KeyError):
    __str__ = Exception.__str__


class Connection(Protocol):
    async def close(self) -> None: ...


class Secrets(Mapping[str, str]):
    """A mapping that does not show its values when it is printed."""

    def __init__(self, values: Mapping[str, str] | None = None, why_missing: str = "") -> None:
        self._values = values or {}
        self._why_missing = why_missing or "Give it in `secrets` when you start the run."
        self.connections: dict[object, Connection] = {}
        """Those that were opened with these secrets, by their owner. They end with the step."""

    def __getitem__(self, name: str) -> str:
        if name not in self._values:
            raise MissingSecretError(f"This run has no secret {name!r}. {self._why_missing}")
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"Secrets({list(self)})"

    @asynccontextmanager
    async def in_use(self) -> AsyncIterator[None]:
        """Hides them from all that the block records or logs, and offers them to its toolsets."""
        mark = _current.set(self)
        with hiding(self.values()):
            try:
                yield
            finally:
                _current.reset(mark)
                for connection in self.connections.values():
                    await connection.close()


class RedactedSecrets(Secrets):
    """For a replay, where each secret reads as the log shows it."""

    def __getitem__(self, name: str) -> str:
        return HIDDEN


NO_SECRETS = Secrets()
_current = ContextVar("secrets", default=NO_SECRETS)


def current_secrets() -> Secrets:
    """Those of the step that is calling."""
    return _current.get()
