"""Whether the tables are what a rebuild makes of the log, and making them so."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import duckdb

from evolve.errors import DamagedLog, EvolveError
from evolve.files import keep_copy, private_dir
from evolve.log.log import Log
from evolve.log.records import Record
from evolve.projections.build.projector import Projector, changed_sessions
from evolve.projections.build.table_files import TablesFailed
from evolve.projections.connections import Connection
from evolve.projections.sql import content_digest
from evolve.store.layout import Store
from evolve.upkeep import repair
from evolve.upkeep.forgetting import erasing
from evolve.upkeep.forgetting.choosing import Families


def shortened(projector: Projector) -> dict[str, int]:
    """By session, how many events that the tables have are gone from the end of its log.

    A file that was cut at a line's end, or deleted, fails no checksum.
    """
    log, counts = projector.log, dict[str, int]()
    with _as_they_are(projector) as connection:
        counts = changed_sessions(connection, log.sessions()) if connection else {}
    found = {}
    for session, count in counts.items():
        with suppress(DamagedLog):  # which says more
            missing = count and count - sum(1 for _ in log.stream(session).scan())
            if missing > 0 and not log.tombstones.cover(session):
                found[session] = missing
    return found


def difference(projector: Projector) -> str | None:
    """Both sides are made in a copy of the store, so agents can go on writing and reading meanwhile."""
    if not (files := projector.database.files()):
        return None
    with _frozen(projector) as home:
        copy = Projector(Log(home), projector.settings)
        try:
            kept = _digest(copy)
        except (duckdb.Error, TablesFailed) as error:
            return f"{files[-1]} cannot be read: {error}"
        copy.catch_up(rebuild=True)
        return None if _digest(copy) == kept else f"{files[-1]} does not match a rebuild from the log"


def _digest(projector: Projector) -> str:
    with projector.reading() as connection:
        return content_digest(connection)


@contextmanager
def _frozen(projector: Projector) -> Iterator[Path]:
    """The tables first and the log after them, so that they are not ahead of it."""
    log, store = projector.log, projector.log.store
    home = store.checking
    with store.lock("doctor"):
        shutil.rmtree(home, ignore_errors=True)
        try:
            with store.lock("projections"):
                unneeded = shutil.ignore_patterns(home.name, store.snapshots.name, store.bookmarks.name, ".*")
                shutil.copytree(store.projections, Store(private_dir(home)).projections, ignore=unneeded)
            with store.lock("seal"):
                for session in log.hot():
                    stream = log.stream(session)
                    with stream.locked():  # its time is copied too, as the checkpoints go by it
                        shutil.copy2(stream.path, private_dir(Store(home).hot))
                for path in store.log.rglob("[!.]*"):  # a blob is there before the line that names it
                    if path.parent != store.hot and path.is_file():
                        keep_copy(path, home / path.relative_to(log.home), durable=False)
            yield home
        except OSError as error:
            cause = error.args[0][0][2] if isinstance(error, shutil.Error) else error
            raise EvolveError(f"The log is intact, but the tables could not be checked: {cause}") from None
        finally:
            shutil.rmtree(home, ignore_errors=True)


def repair_store(projector: Projector) -> repair.Repaired:
    """Repair the log, with the tables' help, and then make again all that was derived from it."""
    log, store = projector.log, projector.log.store
    report = repair.repair(log.home, partial(_spares, projector), shortened(projector))
    if report.sessions and log.tombstones.names() and not any(log.tombstones.damage()):
        # While they were damaged, they could not be searched for quotations of what was forgotten.
        erasing.forget(
            log,
            Families(log),
            [],
            erasing.ErasingJob(marks=log.tombstones.marks(log.tombstones.files("marks"))),
        )
    with store.lock("projections"):
        for path in projector.database.files()[-1:]:
            report.keep(store, path)
        for derived in (store.snapshots, store.bookmarks):
            shutil.rmtree(derived, ignore_errors=True)
    projector.catch_up(rebuild=True)
    return report


def _spares(projector: Projector, session: str) -> list[Record]:
    """A damaged session's rows stay as they were, so they may have what the log has lost."""
    query = "select log_offset, data, blob from events where session_id = ? order by log_offset"
    rows = []
    with _as_they_are(projector) as connection:
        rows = connection.execute(query, [session]).fetchall() if connection else []
    return [Record(offset, 0, data.encode(), blob) for offset, data, blob in rows]


@contextmanager
def _as_they_are(projector: Projector) -> Iterator[Connection | None]:
    """The tables without catching up. An error in them ends the block."""
    lock = projector.log.store.lock("projections")
    with lock, suppress(duckdb.Error), projector.database.reader() as connection:
        yield connection
