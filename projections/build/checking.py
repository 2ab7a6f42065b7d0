"""Whether the tables are what a rebuild makes of the log, and making them so."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

from evolve.errors import EvolveError
from evolve.files import keep_copy, private_dir
from evolve.log.log import Log
from evolve.log.rescue import lacking
from evolve.projections.build import rescuing
from evolve.projections.build.projector import Projector, changed_sessions
from evolve.projections.build.table_files import TablesFailed
from evolve.projections.connections import Connection
from evolve.projections.search import auditing
from evolve.projections.search.index import SearchIndex
from evolve.projections.sql import content_digest
from evolve.store.layout import Store
from evolve.upkeep import repair
from evolve.upkeep.doctor import examine_session
from evolve.upkeep.forgetting import erasing
from evolve.upkeep.forgetting.choosing import Families
from evolve.upkeep.forgetting.job import ErasingJob


def shortened(projector: Projector) -> dict[str, int]:
    """By session, how many events that the tables have are gone from the end of its log.

    A file that was cut at a line's end, or deleted, fails no checksum.
    """
    log, found = projector.log, dict[str, int]()
    with _as_they_are(projector) as connection:
        if connection and not log.tombstones.unfinished.exists():
            for session in rescuing.shortened(connection, log, changed_sessions(connection, log.sessions())):
                found[session] = sum(1 for _ in lacking(log, session, rescuing.copies(connection, session)))
    return {session: count for session, count in found.items() if count}


def difference(projector: Projector) -> str | None:
    """Both sides are made in a copy of the store, so agents can go on writing and reading meanwhile."""
    files, index = projector.database.files(), projector.log.store.search
    if not (files or index.exists()):
        return None
    with _frozen(projector) as home:
        if fault := auditing.fault_in(Log(home)):
            return f"the search index in {index} {fault}"
        if not files:
            return None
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
            with store.lock("projections"), store.lock("search"):
                unneeded = shutil.ignore_patterns(
                    home.name, store.snapshots.name, store.bookmarks.name, store.catalogue.name, ".*"
                )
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
    projector.rescue([session for session in log.sessions() if examine_session(log, session).damage])
    report = repair.repair(log.home)
    shutil.rmtree(store.catalogue, ignore_errors=True)
    if report.sessions and log.tombstones.names():
        # While they were damaged, they could not be searched for quotations of what was forgotten.
        job = ErasingJob(marks=log.tombstones.marks_in(log.tombstones.files("marks")))
        erasing.forget(log, Families(log), [], job)
    with store.lock("projections"):
        for path in projector.database.files()[-1:]:
            report.keep(store, path)
        for derived in (store.snapshots, store.bookmarks):
            shutil.rmtree(derived, ignore_errors=True)
        store.imported.unlink(missing_ok=True)
    SearchIndex(log).drop()
    projector.catch_up(rebuild=True)
    return report


@contextmanager
def _as_they_are(projector: Projector) -> Iterator[Connection | None]:
    """The tables without catching up. An error in them ends the block."""
    lock = projector.log.store.lock("projections")
    with lock, suppress(duckdb.Error), projector.database.reader() as connection:
        yield connection
