"""Running queries: evolve's own, and the user's, which can read the tables and nothing else."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from hashlib import sha256
from itertools import chain
from sys import getsizeof
from threading import Timer
from typing import Any

import duckdb

from evolve.errors import InvalidInput
from evolve.projections.connections import Connection
from evolve.projections.tables import TABLES

Row = dict[str, Any]

TIME_LIMIT = 60.0
MAX_MEMORY = 2 * 2**30
"""For a query's own work, and again for its result."""
MAX_ROWS = 5_000_000


def _names(connection: Connection) -> list[str]:
    """The result's column names, numbered where they repeat so that a row loses none."""
    seen, names = Counter[str](), []
    for name, *_ in connection.description or ():
        names.append(f"{name}_{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return names


def fetch(connection: Connection, query: str, values: Sequence[Any] | Mapping[str, Any] = ()) -> list[Row]:
    rows = connection.execute(query, values).fetchall()
    names = _names(connection)
    return [dict(zip(names, row, strict=True)) for row in rows]


@contextmanager
def time_limit(connection: Connection, seconds: float) -> Iterator[None]:
    timer = Timer(seconds, connection.interrupt)
    timer.daemon = True
    timer.start()
    try:
        yield
    except duckdb.InterruptException:
        raise InvalidInput(f"the query was stopped at its limit of {seconds:g} s") from None
    finally:
        timer.cancel()


def run_confined(
    connection: Connection, query: str, seconds: float = TIME_LIMIT
) -> tuple[list[str], list[Row]]:
    """A read-only connection would still let COPY overwrite a file, so it loses the file system for good."""
    connection.execute(f"set memory_limit = '{MAX_MEMORY}B'; set temp_directory = ''")
    connection.execute("set enable_progress_bar = false; set enable_external_access = false")
    connection.execute("set disabled_filesystems = 'LocalFileSystem'; set lock_configuration = true")
    try:
        statements = connection.extract_statements(query)
        if len(statements) == 0:
            raise InvalidInput("the query is empty")
        with time_limit(connection, seconds):
            rows = _within_limits(connection.execute(query))
    except duckdb.OutOfMemoryException:
        raise InvalidInput(f"the query needs more than its limit of {MAX_MEMORY >> 20:,} MiB") from None
    except duckdb.Error as error:
        raise InvalidInput(str(error)) from None
    names = _names(connection)
    return names, [dict(zip(names, row, strict=True)) for row in rows]


def _within_limits(result: Connection) -> list[tuple[Any, ...]]:
    rows, size = [], 0
    while more := result.fetchmany(256):
        rows += more
        size += sum(map(getsizeof, chain.from_iterable(more)))
        if len(rows) > MAX_ROWS or size > MAX_MEMORY:
            raise InvalidInput(
                f"the result is beyond the limit of {MAX_ROWS:,} rows or {MAX_MEMORY >> 20:,} MiB. "
                "Add a `limit`, or open evolve.duckdb in DuckDB itself"
            )
    return rows


def content_digest(connection: Connection) -> str:
    """A hash of every table's rows, whatever their order on disk."""
    connection.execute("set TimeZone = 'UTC'")
    total = sha256()
    for table in TABLES:
        # Signed, because DuckDB sums unsigned 128-bit numbers as floats, where order matters.
        query = f"select count(*), sum((md5_number(to_json(t)::varchar) >> 48)::hugeint) from {table} t"
        total.update(repr((table, connection.execute(query).fetchall())).encode())
    return total.hexdigest()
