"""Answers each query. Pages go by keyset, so the last costs what the first does."""

from collections.abc import Iterable

from pydantic import ValidationError
from pydantic_core import to_json

from handloom.client.threads import erased, no_thread
from handloom.projector.database import RUN, THREAD, Database
from handloom.projector.reader import StaleError
from handloom.projector.search import searchable
from handloom_contracts.events import Event
from handloom_contracts.facts import Asked
from handloom_contracts.queries import InboxQuery, Query, RunsQuery, ThreadsQuery

QUERIES = (ThreadsQuery, RunsQuery, InboxQuery)

_PAGE_BYTES = 512 << 10

_Items = Iterable[tuple[int, bytes]]
"""Each item's key, and its JSON."""


def answer(database: Database, query: Query) -> bytes:
    """A `Page`, in JSON."""
    try:
        match query:
            case ThreadsQuery():
                return _page(_threads(database, query), query.limit)
            case RunsQuery():
                return _page(_runs(database, query), query.limit)
            case _:
                return _page(_inbox(database, query), query.limit)
    except ValidationError:
        raise StaleError("it is corrupt") from None


def _threads(database: Database, query: ThreadsQuery) -> _Items:
    before = query.finished_before
    terms = {
        "number < ?": query.cursor and int(query.cursor),
        "status = ?": query.status,
        "team = ?": query.team,
        "number IN (SELECT thread FROM forks WHERE origin = ?)": query.forked_from,
        "finished < ?": before.timestamp() if before else None,
        "instr(words, ?)": searchable(query.search or "") or None,
    }
    given = {term: value for term, value in terms.items() if value is not None}
    rows = database.sql.execute(
        "SELECT number, record FROM threads INDEXED BY listing "
        f"WHERE {' AND '.join([*given, 'status IS NOT NULL'])} ORDER BY number DESC LIMIT ?",
        (*given.values(), query.limit + 1),
    ).fetchall()
    return ((number, to_json(THREAD.validate_json(record).summary())) for number, record in rows)


def _runs(database: Database, query: RunsQuery) -> _Items:
    thread_id = query.thread_id
    if not (record := database.record(thread_id)) or not record.listed:
        raise erased(thread_id) if record and record.erased else no_thread(thread_id)
    rows = database.sql.execute(
        "SELECT number, run FROM runs WHERE thread = ? AND number > ? ORDER BY number LIMIT ?",
        (record.number, int(query.cursor or 0), query.limit + 1),
    ).fetchall()
    return ((number, to_json(RUN.validate_json(run).summary(thread_id))) for number, run in rows)


def _inbox(database: Database, query: Query) -> _Items:
    rows = database.sql.execute(
        "SELECT requests.number, event, record "
        "FROM requests CROSS JOIN threads ON threads.number = thread "
        "WHERE requests.number > ? AND status IS NOT NULL ORDER BY requests.number LIMIT ?",
        (int(query.cursor or 0), query.limit + 1),
    ).fetchall()
    for number, event, record in rows:
        asked = Event[Asked].model_validate_json(event)
        if asked.origin is not None:
            # A fork asks its open requests anew.
            asked = asked.model_copy(update={"time": THREAD.validate_json(record).created})
        yield number, asked.encode()


def _page(found: _Items, limit: int) -> bytes:
    items: list[bytes] = []
    size, last, cursor = 0, 0, None
    for key, item in found:
        size += len(item)
        if len(items) == limit or (items and size > _PAGE_BYTES):
            cursor = str(last)
            break
        items.append(item)
        last = key
    return b'{"items":[%b],"cursor":%b}' % (b",".join(items), to_json(cursor))
