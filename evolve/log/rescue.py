"""Events that a session's files have lost, and that were found elsewhere. They wait here for a repair.

The files have the names and the lines of hot files.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from evolve.errors import DamagedLog
from evolve.files import write_atomically
from evolve.log import records, salvage
from evolve.log.log import Log
from evolve.log.records import Record
from evolve.log.stream import hot_name


def path_of(log: Log, session: str) -> Path:
    return log.store.rescued / hot_name(session)


def rescued(log: Log) -> dict[str, list[Record]]:
    """By session."""
    found: dict[str, list[Record]] = {}
    for path in sorted(log.store.rescued.glob("[!.]*")):
        for session, record in filter(None, salvage.hot_records(path)):
            found.setdefault(session, []).append(record)
    return found


def lacking(log: Log, session: str, copies: Iterable[Record]) -> Iterator[Record]:
    """Those that the session does not have, at whatever offset."""
    held = set()
    with suppress(DamagedLog):
        for record, _ in log.stream(session).scan():
            held.add((record.data, record.blob))
    return (record for record in copies if (record.data, record.blob) not in held)


def keep(log: Log, session: str, copies: Iterable[Record]) -> None:
    """Beside those that are waiting already."""
    if lost := list(lacking(log, session, copies)):
        replace(log, session, [*rescued(log).get(session, ()), *lost])


def replace(log: Log, session: str, kept: Iterable[Record]) -> None:
    lines = dict.fromkeys(records.to_line(session, r.offset, r.data, r.blob)[0] for r in kept)
    write_atomically(path_of(log, session), b"".join(lines))
