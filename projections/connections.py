"""Opening a DuckDB file for a moment.

Starting DuckDB takes ten times as long as attaching a file to it, so one idle instance is kept, with no file.
"""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

Connection = duckdb.DuckDBPyConnection

_CONFIG: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    # The oldest file format with zstd columns, so that older clients open it too.
    "storage_compatibility_version": "v1.2.0",
    "write_buffer_row_group_count": 1,
}
_LAYOUT = "row_group_size 8192, block_size 65536"
"""Merging new rows in rewrites the last group of rows, which by default is over 100 MB of transcripts.

Small groups need small blocks, or they waste room. At 4096 rows the file doubles.
"""
_HELD_HERE = ("handle conflict", "already open")
_HELD_ELSEWHERE = ("conflicting lock", "could not set lock", "used by another process")

_idle = deque[Connection](maxlen=1)


def _close_idle() -> None:
    """A forked child lacks the instance's threads, and would crash at its exit."""
    with suppress(IndexError):
        _idle.pop().close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_close_idle)


def is_held(error: duckdb.Error, signs: tuple[str, ...] = _HELD_HERE + _HELD_ELSEWHERE) -> bool:
    """By the program that imported evolve, or by another process."""
    return any(sign in str(error).lower() for sign in signs)


@contextmanager
def attached(path: Path, *, read_only: bool) -> Iterator[Connection]:
    name, spill = str(path).replace("'", "''"), Path(f"{path}.tmp")
    with _instance() as instance:
        instance.execute(f"set temp_directory = '{name}.tmp'")
        if read_only and _is_open_here(path):
            _leave_to_program(instance, name)
        instance.execute(f"attach '{name}' as evolve ({'read_only' if read_only else _LAYOUT})")
        with instance.cursor() as connection:
            yield connection.execute("use evolve")
        (confined,) = instance.execute("select current_setting('lock_configuration')").fetchall()[0]
        if confined or spill.exists():
            instance.close()  # it cannot be given another folder to spill to
            return
        try:
            instance.execute("detach evolve")
        except duckdb.Error:  # on a full disk, what was committed stays in the write-ahead log
            instance.close()
        else:
            _idle.append(instance)


@contextmanager
def _instance() -> Iterator[Connection]:
    try:
        instance = _idle.pop()
    except IndexError:
        instance = duckdb.connect(config=_CONFIG)
    try:
        yield instance
    except BaseException:
        instance.close()
        raise


def _is_open_here(path: Path) -> bool:
    for descriptor in Path("/dev/fd").glob("*"):
        with suppress(OSError):
            if os.path.samestat(os.fstat(int(descriptor.name)), path.stat()):
                return True
    return False


def _leave_to_program(instance: Connection, name: str) -> None:
    """Closing a file frees all of a process's locks on it. Only a writer is told that the program has one."""
    try:
        instance.execute(f"attach '{name}' as evolve; detach evolve")
    except duckdb.Error as error:
        if is_held(error, _HELD_HERE):
            raise
