"""Sums of usage, kept up to date as events arrive, so that a query reads few rows.

Each thread's own sums are kept too, so that its erasure can be taken out of the others. Dollars
are stored as whole billionths, which add and subtract exactly.
"""

import json
import sqlite3
from collections.abc import Iterator
from typing import Any

from handloom.errors import UsageError
from handloom_contracts.costs import LABEL, CostsQuery
from handloom_contracts.events import Event
from handloom_contracts.messages import Usage

_KEYS = ("day", "user", "labels", "team", "agent", "model", "release")
_FIGURES = tuple(Usage.model_fields)
_PER_DOLLAR = 10**9
_LARGEST = 10**17
"""A reported figure may be anything, and SQLite's sums must not overflow."""

# Smallest first. Users, labels and days each multiply the rows, so a query avoids those it can.
_TABLES = {
    "costs_by_day": ("day", *_KEYS[3:]),
    "costs_by_user": ("user", *_KEYS[3:]),
    "costs_by_labels": ("labels", *_KEYS[3:]),
    "costs_by_day_and_labels": ("day", "labels", *_KEYS[3:]),
    "costs": _KEYS,
    "costs_by_thread": ("thread", *_KEYS),
}

SCHEMA = "".join(
    f"CREATE TABLE {table} ({', '.join((*keys, *_FIGURES))}, PRIMARY KEY ({', '.join(keys)})) "
    "WITHOUT ROWID;"
    for table, keys in _TABLES.items()
)

Spending = dict[tuple[str, ...], Usage]
"""By the values of `_KEYS`."""


def note(spending: Spending, event: Event[Any], team: str, used: Usage) -> None:
    labels = json.dumps(event.labels, sort_keys=True) if event.labels_query else "{}"
    where = event.agent or "", event.model or "", event.release or ""
    key = (f"{event.time:%Y-%m-%d}", event.user or "", labels, team, *where)
    spending[key] = spending[key] + used if key in spending else used


def add(sql: sqlite3.Connection, thread: int, spending: Spending) -> None:
    rows = []
    for key, used in spending.items():
        figures = dict(used) | {"cost": used.cost * _PER_DOLLAR}
        whole = {name: round(max(0, min(value, _LARGEST))) for name, value in figures.items()}
        rows.append({"thread": thread, **dict(zip(_KEYS, key, strict=True)), **whole})
    _add(sql, rows)


def remove(sql: sqlite3.Connection, thread: int) -> None:
    columns = (*_TABLES["costs_by_thread"], *_FIGURES)
    found = sql.execute("SELECT * FROM costs_by_thread WHERE thread = ?", (thread,)).fetchall()
    rows = [dict(zip(columns, row, strict=True)) for row in found]
    _add(sql, [row | {name: -row[name] for name in _FIGURES} for row in rows])
    # A row names a user, so one that has nothing left in it must go.
    for table, keys in _TABLES.items():
        where = [*(f"{key} = :{key}" for key in keys), *(f"{name} = 0" for name in _FIGURES)]
        sql.executemany(f"DELETE FROM {table} WHERE {' AND '.join(where)}", rows)


def rows(sql: sqlite3.Connection, query: CostsQuery) -> Iterator[tuple[str, bytes]]:
    """Each group's cursor, and its JSON."""
    values: dict[str, Any] = {"since": str(query.since), "until": str(query.until)}
    groups, needed = [], {"day"} if query.since or query.until else set()
    for number, by in enumerate(query.by):
        needed.add("labels" if by.startswith(LABEL) else by)
        values[f"name{number}"] = by.removeprefix(LABEL)
        label = f"coalesce((SELECT value FROM json_each(labels) WHERE key = :name{number}), '')"
        groups.append(label if by.startswith(LABEL) else by)
    table = next(name for name, keys in _TABLES.items() if needed <= set(keys))
    terms = ["TRUE", *["day >= :since"] * bool(query.since), *["day <= :until"] * bool(query.until)]
    if query.cursor:
        values |= {f"after{n}": key for n, key in enumerate(_keys_in(query.cursor, len(groups)))}
        terms.append(
            f"({', '.join(groups)}) > ({', '.join(f':after{n}' for n in range(len(groups)))})"
        )
    sums = (f"'{name}', sum({name}){f' / {_PER_DOLLAR}.0' * (name == 'cost')}" for name in _FIGURES)
    listed, order = ", ".join(groups), ", ".join(groups) or "NULL"
    found = sql.execute(
        f"SELECT json_array({listed}), json_object({', '.join(sums)}) FROM {table} "
        f"WHERE {' AND '.join(terms)} GROUP BY {order} ORDER BY {order} LIMIT {query.limit + 1}",
        values,
    )
    return ((keys, f'{{"keys":{keys},"usage":{usage}}}'.encode()) for keys, usage in found)


def _keys_in(cursor: str, count: int) -> list[str]:
    try:
        keys = json.loads(cursor)
    except ValueError:
        keys = None
    if not (isinstance(keys, list) and count and [type(key) for key in keys] == [str] * count):
        raise UsageError("The cursor is not of this query. Pass a page's own, with the same `by`.")
    return keys


def _add(sql: sqlite3.Connection, rows: list[dict[str, Any]]) -> None:
    sums = ", ".join(f"{name} = {name} + excluded.{name}" for name in _FIGURES)
    for table, keys in _TABLES.items():
        values = ", ".join(f":{column}" for column in (*keys, *_FIGURES))
        sql.executemany(
            f"INSERT INTO {table} VALUES ({values}) ON CONFLICT DO UPDATE SET {sums}", rows
        )
