"""The numbered DuckDB files.

Even an idle reader locks writers out of a DuckDB file. So when a notebook holds the newest one, evolve
leaves it to them and carries on in a copy with the next number. The caller holds evolve's own lock.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

from evolve.errors import EvolveError
from evolve.files import private_dir, replacing
from evolve.projections.tables import create_statements

Connection = duckdb.DuckDBPyConnection

LINK = "evolve.duckdb"

_CONFIG: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    # The oldest file format with zstd columns, so that older clients open it too.
    "storage_compatibility_version": "v1.2.0",
}
_LAYOUT = "row_group_size 8192, block_size 65536"
"""Each catching up rewrites the last group of rows, which by default is over 100 MB of transcripts.

Small groups need small blocks, or they waste room. At 4096 rows the file doubles.
"""


def connect(path: Path, *, read_only: bool) -> Connection:
    if read_only:
        return duckdb.connect(path, read_only=True, config=_CONFIG)
    # Only a file that is attached can be given a size of row group.
    config = _CONFIG.copy()
    config.update(temp_directory=f"{path}.tmp", write_buffer_row_group_count=1)
    connection, name = duckdb.connect(config=config), str(path).replace("'", "''")
    try:
        return connection.execute(f"attach '{name}' as evolve ({_LAYOUT}); use evolve")
    except duckdb.Error:
        connection.close()
        raise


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


def _is_held(error: duckdb.Error) -> bool:
    """By another process, or by the program that imported evolve."""
    signs = ("conflicting lock", "could not set lock", "used by another process", "different configuration")
    return any(sign in str(error).lower() for sign in (*signs, "handle conflict", "already open"))


class Database:
    def __init__(self, home: Path, version: str) -> None:
        self.home, self.version = home, version
        self.folder = home / "projections"

    def files(self) -> list[Path]:
        """Oldest first."""
        return sorted(self.folder.glob("tables-" + "[0-9]" * 8 + ".duckdb"))

    def reader(self) -> Connection | None:
        """The newest file, unless it is missing, outdated, damaged or held for writing."""
        with suppress(duckdb.Error):
            return self._current(self.files()[-1], read_only=True) if self.files() else None
        return None

    def writer(self, *, fresh: bool = False) -> Connection:
        """The newest file, or the next one, or an empty one."""
        if self.files() and not fresh:
            newest = self.files()[-1]
            with suppress(duckdb.Error):  # a file that cannot be opened is as good as none
                try:
                    connection = self._current(newest, read_only=False)
                except duckdb.Error as error:
                    if not _is_held(error):
                        raise
                    connection = self._current(self._copy(newest), read_only=False)
                if connection:
                    return connection
        path = self._next()
        connection = connect(path, read_only=False)
        path.chmod(0o600)
        connection.execute(";".join(["begin", *create_statements()]))
        connection.execute("insert into internal.version values (?)", [self.version]).commit()
        return connection

    def held(self) -> list[Path]:
        """The files that another program has open."""
        found = []
        for path in self.files():
            try:
                connect(path, read_only=False).close()
            except duckdb.Error as error:
                found += [path] if _is_held(error) else []
        return found

    def tidy(self) -> None:
        """Point the link at the newest file, and delete the older ones that nobody holds."""
        *older, newest = self.files()
        link, target = self.home / LINK, newest.relative_to(self.home)
        if not link.is_symlink() or link.readlink() != target:
            with suppress(OSError), replacing(link, durable=False) as scratch:  # Windows may refuse links
                scratch.unlink()
                scratch.symlink_to(target)
        for path in older:
            try:
                connect(path, read_only=False).close()
            except duckdb.Error as error:
                if _is_held(error):
                    continue
            path.unlink()
            path.with_suffix(".duckdb.wal").unlink(missing_ok=True)

    def _current(self, path: Path, *, read_only: bool) -> Connection | None:
        connection = connect(path, read_only=read_only)
        with suppress(duckdb.Error):
            if connection.execute("from internal.version").fetchall() == [(self.version,)]:
                return connection
        connection.close()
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
