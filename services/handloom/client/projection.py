"""The projector's file in this data folder, which erasure must reach even when none is running."""

from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from handloom.bus.bus import Bus
from handloom.client.listing import ask
from handloom.errors import UnavailableError
from handloom.settings import Settings
from handloom_contracts.queries import Page, ThreadsQuery, ThreadSummary


def database_path(settings: Settings) -> Path:
    return settings.data / "projector" / f"{settings.tenant}.db"


def lock_on(path: Path) -> FileLock:
    return FileLock(path.with_suffix(".lock"), blocking=False)


def files_of(path: Path) -> list[Path]:
    return [path.with_name(path.name + ending) for ending in ("-shm", "-wal", "")]


def discard(path: Path) -> None:
    # The database goes last, as a new one must never meet the old one's WAL.
    for file in files_of(path):
        file.unlink(missing_ok=True)


async def forget_erased(bus: Bus) -> None:
    """Call after a tombstone. A file that no projector has open is deleted, to be built again."""
    if not (path := database_path(bus.settings)).exists():
        return
    try:
        with lock_on(path):
            discard(path)
    except Timeout:
        # A projector reads on before it answers.
        with suppress(UnavailableError):
            await ask(bus, Page[ThreadSummary], ThreadsQuery, limit=1)
