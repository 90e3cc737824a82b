"""One replica: follows the log, answers once it has caught up, and starts over when it must.

It has no consumer and does not listen to live events. It reads pages, a few times a second and
whenever a query arrives, so a busy log costs one transaction for hundreds of events.
"""

import asyncio
import logging
import sqlite3
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

from filelock import Timeout

from handloom.bus.bus import Bus
from handloom.client.projection import database_path, discard, lock_on
from handloom.errors import HandloomError, UnavailableError, UsageError
from handloom.projector import subscribers
from handloom.projector.answers import answer
from handloom.projector.batch import Batch
from handloom.projector.database import Database
from handloom.projector.reader import Mark, Reader, StaleError
from handloom_contracts.queries import Query

logger = logging.getLogger(__name__)

_POLL = 0.25
_QUERY_WAIT = 2.0
_SCRUB_SHARE = 0.05
"""Of its time, the most that it spends rewriting the file while threads keep being erased."""
_DISK_TROUBLE = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_IOERR)
"""Building the file again would only meet these again."""


class Projector:
    def __init__(self, bus: Bus) -> None:
        self.bus = bus
        self.path = database_path(bus.settings)
        self.lag = 0
        """How many stored messages it had yet to read when it last looked."""
        self.standing_by = False
        """Another projector has the file."""
        self._reader = Reader(bus)
        self._answering = False
        self._stale: Exception | None = None
        self._wanted = asyncio.Event()
        self._next_round = asyncio.Event()
        self._next_scrub = 0.0

    @property
    def ready(self) -> bool:
        """Whether it has caught up, and answers queries."""
        return self._answering and not self._stale and self.bus.ready

    def start_over(self, why: Exception | None = None) -> None:
        self._stale = why or StaleError("a rebuild was asked for")
        self._wanted.set()

    async def run(self) -> None:
        """Until it is cancelled."""
        async with subscribers.for_operators(self.bus, self.start_over):
            while True:
                async with self._file():
                    await self._project_until_trouble()

    async def _project_until_trouble(self) -> None:
        try:
            if stale := self._stale:
                logger.warning("Building %s again, as %s.", self.path, _cause(stale))
                discard(self.path)
                self._stale = None
            with closing(await asyncio.to_thread(Database, self.path)) as database:
                await self._project(database)
        except (StaleError, sqlite3.DatabaseError) as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DISK_TROUBLE:
                raise UnavailableError(
                    f"Cannot write {self.path} ({error}). Check the disk, or set HANDLOOM_DATA."
                ) from None
            self._stale = error
        except HandloomError as error:
            logger.warning("%s", error)
            await asyncio.sleep(1)

    async def _project(self, database: Database) -> None:
        await self._catch_up(database)
        async with subscribers.for_queries(self.bus, lambda query: self._answer(database, query)):
            self._answering, this_round = True, self._next_round
            logger.info("Projecting tenant %s into %s.", self.bus.settings.tenant, self.path)
            try:
                while True:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(_POLL):
                            await self._wanted.wait()
                    self._wanted.clear()
                    this_round, self._next_round = self._next_round, asyncio.Event()
                    await self._catch_up(database)
                    this_round.set()
            finally:
                self._answering = False
                this_round.set()
                self._next_round.set()
                self._next_round = asyncio.Event()

    async def _catch_up(self, database: Database) -> None:
        """With all that was stored before this call."""
        tail = (await self.bus.log.extent()).last
        while True:
            if self._stale:
                raise self._stale
            database.check()
            self.lag = max(tail - database.mark.sequence, 0)
            if page := await self._reader.after(database.mark):
                batch = Batch(self.bus, database)
                for stored in page:
                    await batch.take(stored)
                database.save(batch.changes.values(), Mark.of(page[-1]))
            if database.mark.sequence >= tail:
                break
            if not page:
                if not await self._reader.first_from(database.mark.sequence + 1):
                    break
                await asyncio.sleep(0.01)
        self.lag = 0
        if database.unscrubbed and (began := time.monotonic()) >= self._next_scrub:
            await asyncio.to_thread(database.scrub)
            self._next_scrub = began + (time.monotonic() - began) / _SCRUB_SHARE

    async def _answer(self, database: Database, query: Query) -> bytes:
        # The round under way may have looked at the log before this query was sent.
        with suppress(TimeoutError):
            if self.ready:
                self._wanted.set()
                async with asyncio.timeout(_QUERY_WAIT):
                    await self._next_round.wait()
            if self.ready:
                try:
                    return answer(database, query)
                except (StaleError, sqlite3.DatabaseError) as error:
                    self.start_over(error)
        raise UnavailableError("The projector is catching up with the log. Try again.")

    @asynccontextmanager
    async def _file(self) -> AsyncIterator[None]:
        lock = lock_on(self.path)
        while not lock.is_locked:
            try:
                self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                lock.acquire()
                # It holds the start of users' tasks.
                self.path.with_name(".gitignore").write_text("*\n")
            except Timeout:
                if not self.standing_by:
                    logger.info("Standing by, as another projector has %s.", self.path)
                self.standing_by = True
                await asyncio.sleep(0.1)
            except OSError as error:
                raise UsageError(
                    f"Cannot write in {self.path.parent} ({error.strerror}). Set HANDLOOM_DATA "
                    "to a folder that can be written."
                ) from None
        self.standing_by = False
        try:
            yield
        finally:
            lock.release()


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, StaleError) else f"it is corrupt ({error})"
