"""Answers each query. Pages go by keyset, so the last costs what the first does."""

from collections.abc import Iterable

from pydantic import ValidationError
from pydantic_core import to_json

from handloom.client.threads import erased, no_thread
from handloom.projector import costs
from handloom.projector.database import RUN, THREAD, Database, microseconds
from handloom.projector.reader import StaleError
from handloom.projector.search import words_of
from handloom_contracts.costs import CostsQuery
from handloom_contracts.events import Event
from handloom_contracts.facts import Asked
from handloom_contracts.queries import InboxQuery, LatestRunsQuery, Query, RunsQuery, ThreadsQuery

QUERIES = (ThreadsQuery, RunsQuery, LatestRunsQuery, InboxQuery, CostsQuery)

_PAGE_BYTES = 512 << 10

_Items = Iterable[tuple[int | str, bytes]]
"""Each item's key, and its JSON."""


def answer(database: Database, query: Query) -> bytes:
    """A `Page`, in JSON."""
    try:
        match query:
            case ThreadsQuery():
                return _page(_threads(database, query), query.limit)
            case RunsQuery():
                return _page(_runs(database, query), query.limit)
            case LatestRunsQuery():
                return _latest_runs(database, query)
            case CostsQuery():
                return _page(costs.rows(database.sql, query), query.limit)
            case InboxQuery():
                return _page(_inbox(database, query), query.limit)
    except ValidationError:
        raise StaleError("it is corrupt") from None
    raise TypeError(f"{query.name} is not a query that the projector knows")


def _threads(database: Database, query: ThreadsQuery) -> _Items:
    before = query.finished_before
    terms = {
        "number < ?": query.cursor and int(query.cursor),
        "status = ?": query.status,
        "team = ?": query.team,
        "user = ?": query.user,
        "number IN (SELECT thread FROM forks WHERE origin = ?)": query.forked_from,
        "finished < ?": before.timestamp() if before else None,
    }
    given = [(term, value) for term, value in terms.items() if value is not None]
    given += [("number IN (SELECT thread FROM labels WHERE label = ?)", v) for v in query.label]
    whose = "AND from_user" if query.only_user_messages else ""
    said = f"EXISTS (SELECT 1 FROM words WHERE thread = number {whose} AND instr(words, ?))"
    # The longest word is likely the rarest, and spares the search for the others.
    given += [(said, word) for word in sorted({*words_of(query.search or "")}, key=len)[::-1]]
    where = " AND ".join([*(term for term, _ in given), "status IS NOT NULL"])
    index = "listing" if query.user is None else "threads_by_user"
    rows = database.sql.execute(
        f"SELECT number, record FROM threads INDEXED BY {index} "
        f"WHERE {where} ORDER BY number DESC LIMIT ?",
        (*(value for _, value in given), query.limit + 1),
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


def _latest_runs(database: Database, query: LatestRunsQuery) -> bytes:
    statuses = None if query.statuses is None else to_json(query.statuses).decode()
    terms = {
        "runs.team = ?": query.team,
        "user = ?": query.user,
        "id = ?": query.thread_id,
        "runs.status IN (SELECT value FROM json_each(?))": statuses,
        "updated >= ?": query.since and microseconds(query.since),
    }
    given = {term: value for term, value in terms.items() if value is not None}
    # The first table of a cross join leads, and one person's threads are few among a team's runs.
    narrow = query.user is not None or query.thread_id is not None
    tables = "threads CROSS JOIN runs" if narrow else "runs CROSS JOIN threads"
    where = " AND ".join(["threads.number = thread", "threads.status IS NOT NULL", *given])
    found = f"FROM {tables} WHERE {where}"
    [total] = database.sql.execute(f"SELECT count(*) {found}", [*given.values()]).fetchone()
    before = map(int, query.cursor.split("-")) if query.cursor else (2**62, 0)
    rows = database.sql.execute(
        f"SELECT updated, runs.rowid, id, run {found} AND (updated, runs.rowid) < (?, ?) "
        "ORDER BY updated DESC, runs.rowid DESC LIMIT ?",
        (*given.values(), *before, query.limit + 1),
    ).fetchall()
    items = (
        (f"{updated}-{row}", to_json(RUN.validate_json(run).summary(thread_id)))
        for updated, row, thread_id, run in rows
    )
    return b'{"total":%d,%b' % (total, _page(items, query.limit)[1:])


def _inbox(database: Database, query: InboxQuery) -> _Items:
    whom = "TRUE"
    if query.approver is not None or query.user is not None:
        whom = (
            "approver IN (SELECT value FROM json_each(:approvers)) "
            "OR (approver = 'user' AND owner = :user)"
        )
    rows = database.sql.execute(
        "SELECT requests.number, event, record "
        "FROM requests CROSS JOIN threads ON threads.number = thread "
        f"WHERE requests.number > :after AND status IS NOT NULL AND ({whom}) "
        "ORDER BY requests.number LIMIT :limit",
        {
            "after": int(query.cursor or 0),
            "limit": query.limit + 1,
            "approvers": to_json(query.approver or []).decode(),
            "user": query.user,
        },
    ).fetchall()
    for number, event, record in rows:
        asked = Event[Asked].model_validate_json(event)
        if asked.origin is not None:
            # A fork asks its open requests anew.
            asked = asked.model_copy(update={"time": THREAD.validate_json(record).created})
        yield number, asked.encode()


def _page(found: _Items, limit: int) -> bytes:
    items: list[bytes] = []
    size, last, cursor = 0, "", None
    for key, item in found:
        size += len(item)
        if len(items) == limit or (items and size > _PAGE_BYTES):
            cursor = last
            break
        items.append(item)
        last = str(key)
    return b'{"items":[%b],"cursor":%b}' % (b",".join(items), to_json(cursor))
