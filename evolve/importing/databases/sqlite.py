"""Reads a host's SQLite database without touching it, or anything beside it."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from evolve.errors import InvalidInput

MAGIC = b"SQLite format 3\0"


class SqliteFile:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self.tables = {
            row["name"] for row in self.query("select name from sqlite_master where type = 'table'")
        }

    def query(self, sql: str, *parameters: Any) -> Iterator[dict[str, Any]]:
        return map(dict, self._connection.execute(sql, parameters))

    def rows(self, table: str, clauses: str = "", *parameters: Any) -> Iterator[dict[str, Any]]:
        """Tables and columns were added release by release, so a missing table has no rows."""
        return (
            self.query(f"select * from {table} {clauses}", *parameters) if table in self.tables else iter(())
        )


@contextmanager
def opened(path: Path) -> Iterator[SqliteFile]:
    """Even a read-only connection writes to the index of a write-ahead log, so such a database is copied."""
    path = path.resolve()
    with ExitStack() as stack:
        if _wal(path).exists() and _wal(path).stat().st_size:
            uri = _copy(path, Path(stack.enter_context(TemporaryDirectory()))).as_uri()
        else:
            uri = f"{path.as_uri()}?immutable=1"
        try:
            connection = stack.enter_context(closing(sqlite3.connect(uri, uri=True)))
            connection.row_factory = sqlite3.Row
            connection.text_factory = lambda data: data.decode(errors="replace")
            yield SqliteFile(connection)
        except sqlite3.Error as error:
            raise InvalidInput(f"the database cannot be read: {error}") from None


def _wal(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")


def _copy(path: Path, folder: Path) -> Path:
    copy = folder / "copy.db"
    for _ in range(5):
        before = path.stat().st_mtime_ns
        shutil.copyfile(path, copy)
        shutil.copyfile(_wal(path), _wal(copy))
        if path.stat().st_mtime_ns == before:  # else the log may have been emptied into it meanwhile
            return copy
    raise InvalidInput("the database kept changing while it was copied: try again")
