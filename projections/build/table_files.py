"""The numbered DuckDB files.

Even an idle reader locks writers out of a DuckDB file. So when a notebook holds the newest one, evolve
leaves it to them and carries on in a copy with the next number. The caller holds evolve's own lock.
"""

import shutil
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import duckdb

from evolve.errors import EvolveError
from evolve.files import private_dir, replacing
from evolve.projections.connections import Connection, attached, is_held
from evolve.projections.tables import PER_SESSION, create_statements
from evolve.store.layout import Store

_MERGE_EVERY = 32
"""Each write adds a small group of rows. Merging it into the last one takes longer than all the rest."""


class TablesFailed(EvolveError):
    """The disk is full, or the file is damaged."""


@contextmanager
def explaining() -> Iterator[None]:
    try:
        yield
    except (duckdb.OperationalError, duckdb.FatalException, duckdb.InternalException) as error:
        raise TablesFailed(
            f"the tables cannot be used: {error}. The log is not affected, and `evolve doctor` checks both"
        ) from None


class TableFiles:
    def __init__(self, store: Store, version: str) -> None:
        self.store, self.version = store, version
        self.folder = store.projections

    def files(self) -> list[Path]:
        """Oldest first."""
        return sorted(self.folder.glob("tables-" + "[0-9]" * 8 + ".duckdb"))

    @contextmanager
    def reader(self) -> Iterator[Connection | None]:
        """The newest file, unless it is missing, outdated, damaged or held for writing."""
        with ExitStack() as stack:
            connection, files = None, self.files()
            with suppress(duckdb.Error):
                connection = self._current(stack, files[-1], read_only=True) if files else None
            yield connection

    @contextmanager
    def writer(self, *, fresh: bool = False) -> Iterator[Connection]:
        """The newest file, or the next one, or an empty one."""
        with ExitStack() as stack:
            connection = (None if fresh else self._newest(stack)) or self._empty(stack)
            connection.execute("update internal.version set writes = writes + 1 returning writes")
            merges = connection.fetchall()[0][0] % _MERGE_EVERY == 0
            yield connection.execute("reset max_vacuum_tasks" if merges else "set max_vacuum_tasks = 0")

    def copy_without(self, sessions: Collection[str], stored: Collection[str]) -> list[Path]:
        """A new file with the rows of the other `stored` sessions, and nothing merged across them."""
        with self.reader() as current:
            if not current:
                return []
        old, staying = str(self.files()[-1]).replace("'", "''"), [s for s in stored if s not in sessions]
        with ExitStack() as stack:
            connection = self._empty(stack)
            connection.execute(f"attach '{old}' as old (read_only); begin")
            connection.execute("create temp table staying as select unnest(?::varchar[]) id", [staying])
            for table in PER_SESSION:
                connection.execute(f"insert into {table} from old.{table} where session_id in (from staying)")
            connection.execute("drop table staying; commit; detach old")
        return self.files()[-1:]

    def held(self) -> list[Path]:
        """The files that another program has open."""
        return list(filter(_is_held, self.files()))

    def tidy(self) -> None:
        """Point the link at the newest file, and delete the older ones that nobody holds."""
        *older, newest = self.files()
        link, target = self.store.tables_link, newest.relative_to(self.folder.parent)
        if not link.is_symlink() or link.readlink() != target:
            with suppress(OSError), replacing(link, durable=False) as scratch:  # Windows may refuse links
                scratch.unlink()
                scratch.symlink_to(target)
        for path in older:
            if path.is_symlink() or not _is_held(path):
                path.unlink()
                path.with_suffix(".duckdb.wal").unlink(missing_ok=True)

    def _newest(self, stack: ExitStack) -> Connection | None:
        with suppress(duckdb.Error):  # a file that cannot be opened is as good as none
            for path in self.files()[-1:]:
                if path.is_symlink():  # to a store that cannot be written
                    return self._current(stack, self._copy(path), read_only=False)
                try:
                    return self._current(stack, path, read_only=False)
                except duckdb.Error as error:
                    if is_held(error):
                        return self._current(stack, self._copy(path), read_only=False)
        return None

    def _empty(self, stack: ExitStack) -> Connection:
        path = self._next()
        connection = stack.enter_context(attached(path, read_only=False))
        path.chmod(0o600)
        connection.execute(";".join(["begin", *create_statements()]))
        return connection.execute("insert into internal.version values (?, 0)", [self.version]).commit()

    def _current(self, stack: ExitStack, path: Path, *, read_only: bool) -> Connection | None:
        connection = stack.enter_context(attached(path, read_only=read_only))
        with suppress(duckdb.Error):
            if connection.execute("select version from internal.version").fetchall() == [(self.version,)]:
                return connection
        stack.close()
        return None

    def _next(self) -> Path:
        number = max((int(path.stem.removeprefix("tables-")) for path in self.files()), default=0)
        path = private_dir(self.folder) / f"tables-{number + 1:08}.duckdb"
        path.with_suffix(".duckdb.wal").unlink(missing_ok=True)  # a stray one would make it unopenable
        return path

    def _copy(self, path: Path) -> Path:
        copy = self._next()
        with suppress(PermissionError), replacing(copy) as scratch:  # Windows; then it starts empty
            shutil.copyfile(path, scratch)
        return copy


def _is_held(path: Path) -> bool:
    try:
        with attached(path, read_only=False):
            return False
    except duckdb.Error as error:
        return is_held(error)
