"""The SQLite file: its layout, and how a batch and its mark are saved as one."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from zlib import crc32

from pydantic import TypeAdapter, ValidationError

from handloom.client.projection import files_of
from handloom.core.views.status import thread_status
from handloom.core.views.summary import RunRecord, ThreadRecord
from handloom.projector import costs
from handloom.projector.reader import Mark, StaleError

THREAD, RUN = TypeAdapter(ThreadRecord), TypeAdapter(RunRecord)

_SCHEMA = """
CREATE TABLE mark (sequence INTEGER, subject TEXT, digest BLOB, unscrubbed INTEGER);
INSERT INTO mark VALUES (0, '', x'', 0);

CREATE TABLE threads (
    number INTEGER PRIMARY KEY, id TEXT UNIQUE,
    status TEXT, team TEXT, finished REAL, user TEXT, record BLOB
);
-- Narrow, so that any mix of filters can scan all of it.
CREATE INDEX listing ON threads (number, status, team, finished);
CREATE INDEX threads_by_user ON threads (user, number) WHERE user IS NOT NULL;

-- Each batch adds a thread's new words. They are scanned, so an erasure leaves no index to clean.
CREATE TABLE words (thread INTEGER, from_user INTEGER, words TEXT);
CREATE INDEX words_by_thread ON words (thread, from_user);

CREATE TABLE labels (label TEXT, thread INTEGER, PRIMARY KEY (label, thread)) WITHOUT ROWID;
CREATE INDEX labels_by_thread ON labels (thread);

CREATE TABLE forks (origin TEXT, thread INTEGER, PRIMARY KEY (origin, thread)) WITHOUT ROWID;
CREATE INDEX forks_by_thread ON forks (thread);

CREATE TABLE runs (
    thread INTEGER, number INTEGER, team TEXT, status TEXT, updated INTEGER, run BLOB,
    UNIQUE (thread, number)
);
CREATE INDEX runs_by_team ON runs (team, updated);

CREATE TABLE requests (
    number INTEGER PRIMARY KEY, thread INTEGER, approver TEXT, owner TEXT, event BLOB
);
CREATE INDEX requests_by_thread ON requests (thread);
CREATE INDEX requests_by_approver ON requests (approver, owner);
"""
_SCHEMA += costs.SCHEMA
_MEANING = 2
"""Raise this when the same events would be recorded differently. Other changes are detected."""
_FIELDS = [*ThreadRecord.__dataclass_fields__, *RunRecord.__dataclass_fields__]
_LAYOUT = crc32(repr((_MEANING, _SCHEMA, _FIELDS)).encode()) >> 1


@dataclass(slots=True)
class Change:
    """What a batch does to one thread."""

    record: ThreadRecord
    row: int | None = None
    """The thread's number in the database, if it is there."""
    was_asking: frozenset[int] = frozenset()
    had_labels: dict[str, str] = field(default_factory=dict)
    restarted: bool = False
    runs: dict[int, RunRecord] = field(default_factory=dict)
    asked: dict[int, tuple[str, bytes]] = field(default_factory=dict)
    """Whom each new request asks, and its event."""
    words: dict[bool, set[str]] = field(default_factory=dict)
    """Those of the new messages, by whether the user wrote them."""

    spending: costs.Spending = field(default_factory=dict)

    def restart(self, record: ThreadRecord) -> None:
        self.record, self.restarted = record, True
        self.runs, self.asked, self.words, self.spending = {}, {}, {}, {}


class Database:
    """Raises `StaleError` or `sqlite3.DatabaseError` whenever the file cannot be trusted."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.sql = sql = sqlite3.connect(path, check_same_thread=False)
        try:
            # A power cut may lose the last batches, and their mark with them.
            sql.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "PRAGMA secure_delete = ON; PRAGMA cache_size = -32000;"
            )
            if not self._one("SELECT count(*) FROM sqlite_schema"):
                sql.executescript(f"BEGIN; {_SCHEMA} PRAGMA user_version = {_LAYOUT}; COMMIT;")
            elif self._one("PRAGMA user_version") != _LAYOUT:
                raise StaleError("another version of Handloom wrote it")
            elif self._one("PRAGMA quick_check(1)") != "ok":
                raise StaleError("it is corrupt")
            if not (row := sql.execute("SELECT * FROM mark").fetchone()):
                raise StaleError("it is corrupt")
        except BaseException:
            sql.close()
            raise
        self.mark = Mark(*row[:-1])
        self.unscrubbed = bool(row[-1])
        """A thread was erased since the last `scrub`."""
        self._as_left = self._stat()

    def close(self) -> None:
        self.sql.close()

    def check(self) -> None:
        """SQLite would go on using its cache, or a file that no longer has a name."""
        if self._stat() != self._as_left:
            raise StaleError("something else has changed or deleted it")

    def record(self, thread_id: str) -> ThreadRecord | None:
        row = self.sql.execute("SELECT record FROM threads WHERE id = ?", (thread_id,)).fetchone()
        try:
            return THREAD.validate_json(row[0]) if row else None
        except ValidationError:
            raise StaleError("it is corrupt") from None

    def change(self, thread_id: str) -> Change:
        if record := self.record(thread_id):
            return Change(record, record.number, frozenset(record.asking), record.labels)
        return Change(ThreadRecord(thread_id))

    def save(self, changes: Iterable[Change], mark: Mark) -> None:
        self.check()
        erased = False
        with self.sql:
            for change in changes:
                self._save(change)
                erased |= change.restarted and change.record.erased and change.row is not None
            self.sql.execute(
                "UPDATE mark SET sequence = ?, subject = ?, digest = ?, unscrubbed = ?",
                (*mark, self.unscrubbed or erased),
            )
        self.mark, self.unscrubbed = mark, self.unscrubbed or erased
        if erased:
            self.sql.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        self._as_left = self._stat()

    def scrub(self) -> None:
        """Rewrites the file. `secure_delete` misses the copies that rows leave when they move.

        It has a connection of its own, so that it can run in another thread.
        """
        with closing(sqlite3.connect(self.path, isolation_level=None)) as sql:
            sql.execute("VACUUM")
            [busy, *_] = sql.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            if not busy:
                sql.execute("UPDATE mark SET unscrubbed = 0")
                self.unscrubbed = False
        self._as_left = self._stat()

    def _save(self, change: Change) -> None:
        record, execute = change.record, self.sql.execute
        if change.restarted:
            execute("DELETE FROM threads WHERE number = ?", (change.row,))
            for table in ("runs", "requests", "forks", "labels", "words"):
                execute(f"DELETE FROM {table} WHERE thread = ?", (change.row,))
            costs.remove(self.sql, change.row or 0)
        if not (record.position or record.erased):
            return
        if change.spending:
            costs.add(self.sql, record.number, change.spending)
        execute("REPLACE INTO threads VALUES (?, ?, ?, ?, ?, ?, ?)", _row(record))
        for from_user, words in change.words.items():
            said = record.number, from_user, " ".join(words)
            execute("INSERT INTO words VALUES (?, ?, ?)", said)
        if change.restarted or record.labels != change.had_labels:
            execute("DELETE FROM labels WHERE thread = ?", (record.number,))
            for name, value in record.labels.items():
                execute("REPLACE INTO labels VALUES (?, ?)", (f"{name}={value}", record.number))
        for origin in record.origins:
            execute("INSERT OR IGNORE INTO forks VALUES (?, ?)", (origin, record.number))
        for number, run in change.runs.items():
            listed = run.team, run.status, microseconds(run.updated)
            execute(
                "REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?)",
                (record.number, number, *listed, RUN.dump_json(run, exclude_defaults=True)),
            )
        for number in change.was_asking - record.asking:
            execute("DELETE FROM requests WHERE number = ?", (number,))
        for number in change.asked.keys() & record.asking:
            approver, event = change.asked[number]
            row = number, record.number, approver, record.user, event
            execute("INSERT INTO requests VALUES (?, ?, ?, ?, ?)", row)

    def _one(self, query: str) -> object:
        return self.sql.execute(query).fetchone()[0]

    def _stat(self) -> list[tuple[int, int, int]]:
        try:
            stats = [path.stat() for path in files_of(self.path)[1:]]
        except FileNotFoundError:
            return []
        return [(stat.st_ino, stat.st_size, stat.st_mtime_ns) for stat in stats]


def microseconds(time: datetime) -> int:
    return round(time.timestamp() * 1e6)


def _row(record: ThreadRecord) -> tuple[object, ...]:
    """A thread that is not to be listed has no status."""
    listed: tuple[object, ...] = (None,) * 4
    if run := record.listed:
        busy = record.under_way or record.queue or record.pending
        finished = record.updated.timestamp() if record.updated and not busy else None
        listed = thread_status(run.status), run.team, finished, record.user
    return record.number, record.thread_id, *listed, THREAD.dump_json(record, exclude_defaults=True)
