"""Putting rows into the tables, in bulk through Arrow."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from evolve.projections.checkpoints import Update
from evolve.projections.database import Connection
from evolve.projections.rows import Rows
from evolve.projections.tables import INTERNAL, TABLES

_ARROW = {
    "BIGINT": pa.int64(),
    "BLOB": pa.large_binary(),
    "BOOLEAN": pa.bool_(),
    "DOUBLE": pa.float64(),
    "INTEGER": pa.int32(),
    "JSON": pa.large_string(),
    "TIMESTAMPTZ": pa.timestamp("ms", "UTC"),
    "VARCHAR": pa.large_string(),
    "VARCHAR[]": pa.list_(pa.string()),
}
_ALL = TABLES | INTERNAL
_PER_SESSION = [
    name for name, table in _ALL.items() if "session_id" in table.columns and name != "experience_evidence"
]
_CHUNK = 20_000


@contextmanager
def transaction(connection: Connection) -> Iterator[None]:
    connection.begin()
    try:
        yield
    except BaseException:
        connection.rollback()
        raise
    connection.commit()


def insert(connection: Connection, table: str, rows: Sequence[tuple[Any, ...]]) -> None:
    schema = pa.schema({name: _ARROW[kind.split()[0]] for name, (kind, _) in _ALL[table].columns.items()})
    for start in range(0, len(rows), _CHUNK):
        columns = list(zip(*rows[start : start + _CHUNK], strict=True))
        connection.register("incoming", pa.table(columns, schema=schema))
        connection.execute(f"insert into {table} from incoming")
    connection.unregister("incoming")


def apply(connection: Connection, updates: Sequence[Update], known: set[str]) -> None:
    """Change some sessions' rows and checkpoints together. `known` are the sessions that have rows."""
    rows: Rows = defaultdict(list)
    for update in updates:
        for table, new in update.rows.items():
            rows[table] += new
    with transaction(connection):
        if replaced := [update for update in updates if update.session in known]:
            _delete(connection, replaced, [row[0] for row in rows["summaries"]])
        projects = {row[2] for row in rows["internal.lessons"]}
        rows["internal.stale_projects"] = [(project,) for project in projects]
        for table, new in rows.items():
            insert(connection, table, new)


def _delete(connection: Connection, updates: Sequence[Update], summaries: list[str]) -> None:
    sessions = pa.array([update.session for update in updates], pa.string())
    settled = pa.array([update.settled for update in updates], pa.int32())
    connection.register("changed", pa.table({"id": sessions, "settled": settled}))
    for table in _PER_SESSION:
        if "seq" in _ALL[table].columns:
            outdated = "session_id = id and (settled is null or seq >= settled)"
        elif table in ("events", "summary_sources"):
            outdated = "session_id = id and settled is null"
        else:
            outdated = "session_id = id"
        if table == "internal.lessons":
            connection.execute(
                "insert into internal.stale_projects "
                f"select distinct project from {table} join changed on {outdated}"
            )
        connection.execute(f"delete from {table} using changed where {outdated}")
    connection.unregister("changed")
    if summaries:  # a reworded summary replaces a row that may be settled
        for table in ("summaries", "summary_sources"):
            connection.execute(f"delete from {table} where summary_id in (select unnest(?))", [summaries])
