"""Putting rows into the tables, in bulk through Arrow."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from evolve.projections.build.batches import Batch, in_arrow
from evolve.projections.connections import Connection
from evolve.projections.tables import PER_SESSION, StaleProjectRow, TableRow
from evolve.workers.local import in_thread

_COMMIT_BYTES = 64 * 2**20
"""The most work that a crash undoes, unless it is all one session."""
_MERGED = ("internal.lessons", "internal.chats")


@contextmanager
def transaction(connection: Connection) -> Iterator[None]:
    connection.begin()
    try:
        yield
    except BaseException:
        connection.rollback()
        raise
    connection.commit()


def insert(connection: Connection, rows: Iterable[TableRow]) -> None:
    _insert(connection, in_arrow(rows))


def _insert(connection: Connection, tables: dict[str, pa.Table]) -> None:
    for table, rows in tables.items():
        connection.from_arrow(rows).insert_into(table)


def store(connection: Connection, batches: Iterable[Batch], known: Collection[str]) -> None:
    """A session's rows and its checkpoint change together. `known` are the sessions that have rows.

    DuckDB takes in one batch on another core while the next one is made.
    """
    size, pending = 0, list[Future[None]]()
    with transaction(connection):
        try:
            for batch in batches:
                size += sum(rows.nbytes for rows in batch.tables.values())
                commit = batch.whole and size >= _COMMIT_BYTES
                size = 0 if commit else size
                for before in pending:
                    before.result()
                pending = [in_thread(_apply, connection, batch, known, commit)]
        finally:
            wait(pending)
        for last in pending:
            last.result()


def _apply(connection: Connection, batch: Batch, known: Collection[str], commit: bool) -> None:
    replaced = [(session, *since) for session, since in batch.replaced.items() if session in known]
    old = _delete(connection, replaced) if replaced else set()
    # A reworded summary replaces a row that may be settled.
    if known and "summaries" in batch.tables:
        connection.register("reworded", batch.tables["summaries"].select(["summary_id", "session_id"]))
        for table in ("summaries", "summary_sources"):
            connection.execute(f"delete from {table} where (summary_id, session_id) in (from reworded)")
    # Merging a project is slow, and most turns only derive the same lessons again.
    learned = (batch.tables[table].to_pydict().values() for table in _MERGED if table in batch.tables)
    new = {row for columns in learned for row in zip(*columns, strict=True)}
    projects = {project for *_, project, _ in old ^ new}
    insert(connection, map(StaleProjectRow, projects))
    _insert(connection, batch.tables)
    if commit:
        connection.commit().begin()


def _delete(connection: Connection, replaced: Sequence[tuple[str, int, int]]) -> set[tuple[Any, ...]]:
    """Returns those that experiences were merged from."""
    merged = set[tuple[Any, ...]]()
    connection.execute(
        """create or replace temp table changed as
           select unnest(?) id, unnest(?) settled, unnest(?) settled_offset""",
        [list(column) for column in zip(*replaced, strict=True)],
    )
    for table, names in PER_SESSION.items():
        if "seq" in names:
            outdated = "session_id = id and (settled_offset = 0 or seq >= settled)"
        elif "log_offset" in names:
            outdated = "session_id = id and log_offset >= settled_offset"
        elif table == "summary_sources":
            outdated = "session_id = id and settled_offset = 0"
        else:
            outdated = "session_id = id"
        if table in _MERGED:
            query = f"select old.* from {table} old join changed on {outdated}"
            merged.update(connection.execute(query).fetchall())
        connection.execute(f"delete from {table} using changed where {outdated}")
    return merged
