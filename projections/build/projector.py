"""Keeps the tables caught up with the log, and lends them to readers."""

import os
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

import duckdb
import msgspec

from evolve.errors import Busy, DamagedLog
from evolve.events import DECISIONS
from evolve.ids import digest
from evolve.log.log import Log
from evolve.projections.build.rescuing import rescue_from, shortened
from evolve.projections.build.table_files import TableFiles, explaining
from evolve.projections.connections import Connection, attached
from evolve.settings import Settings
from evolve.store.versions import code_version
from evolve.upkeep.doctor import awaiting_repair

if TYPE_CHECKING:
    from evolve.projections.build.batches import Batch
    from evolve.workers.local import Workers


_turns: dict[tuple[int, Path], Lock] = {}


class Progress(msgspec.Struct):
    sessions: int = 0
    events: int = 0
    damaged: list[str] = []
    """Why some sessions could not be read. Their rows are as they were."""
    unread: list[str] = []
    """Those sessions."""

    def counted(self, batch: "Batch") -> "Batch":
        self.sessions += len(batch.replaced)
        self.events += batch.events
        self.damaged += batch.damaged.values()
        self.unread += batch.damaged
        return batch


class Projector:
    def __init__(
        self,
        log: Log,
        settings: Settings,
        warn: Callable[[str], None] = lambda _: None,
        wait_seconds: float | None = None,
    ) -> None:
        """`wait_seconds` is how long a reader waits for another process to write."""
        self.log, self.settings, self.warn, self.wait_seconds = log, settings, warn, wait_seconds
        # Only these settings change rows.
        chosen = msgspec.json.encode([settings.stuck, settings.evolution.enabled, settings.evolution.mining])
        self.database = TableFiles(log.store, digest(code_version(__name__), chosen.decode()))

    def catch_up(
        self, *, rebuild: bool = False, workers: "Workers | None" = None, wait_seconds: float | None = None
    ) -> Progress:
        """Without `workers`, local processes help if there is much to do."""
        with (
            _alone_here(self.log, wait_seconds),
            self.log.store.lock("projections", wait_seconds),
            explaining(),
        ):
            stamps = self.log.sessions()
            with nullcontext() if rebuild else self._caught_up(stamps) as connection:
                if connection:
                    return Progress(damaged=self._unreadable())
            return self._catch_up(stamps, rebuild, workers)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A read-only connection to tables that hold everything appended so far.

        It keeps no other process waiting: one that has to write meanwhile goes on in a copy.
        """
        with (
            _alone_here(self.log, self.wait_seconds),
            explaining(),
            ExitStack() as stack,
            ExitStack() as writing,
        ):
            writing.enter_context(self.log.store.lock("projections", self.wait_seconds))
            stamps = self.log.sessions()
            if connection := stack.enter_context(self._caught_up(stamps)):
                problems = self._unreadable()
            else:
                stack.close()
                problems = self._catch_up(stamps).damaged
                connection = stack.enter_context(attached(self.database.files()[-1], read_only=True))
            for problem in problems:
                self.warn(problem)
            writing.close()
            yield connection

    @contextmanager
    def _caught_up(self, stamps: dict[str, str]) -> Iterator[Connection | None]:
        """None if the tables are behind. A reader finds that out, as it can share them with a notebook."""
        with self.database.reader() as connection:
            if not connection or changed_sessions(connection, stamps) or self._must_merge(connection):
                yield None
            else:
                self.database.tidy()
                yield connection

    def _catch_up(
        self, stamps: dict[str, str], rebuild: bool = False, workers: "Workers | None" = None
    ) -> Progress:
        progress, before = Progress(), self.database.files()[-1:]
        with self.database.writer(fresh=rebuild) as connection:
            self._write(connection, stamps, progress, workers)
        if before and before != self.database.files()[-1:]:
            self._rescue(before[0], progress.unread)
        progress.damaged[:0] = self._unreadable()
        self.database.tidy()
        return progress

    def rescue(self, damaged: Collection[str] = ()) -> None:
        """Save what only the tables have, also of these sessions, before something removes them."""
        with self.log.store.lock("projections"):
            for path in self.database.files()[-1:]:
                self._rescue(path, damaged)

    def _rescue(self, path: Path, damaged: Collection[str]) -> None:
        with suppress(duckdb.Error), attached(path, read_only=True) as connection:
            changed = changed_sessions(connection, self.log.sessions())
            rescue_from(connection, self.log, [*shortened(connection, self.log, changed), *damaged])

    def _unreadable(self) -> list[str]:
        damaged = [f"{path} is damaged in every line" for path in self.log.unreadable]
        return [*damaged, *awaiting_repair(self.log)]

    def _must_merge(self, connection: Connection) -> bool:
        is_published = self.log.store.lessons.is_dir()
        tables = (
            ["internal.stale_projects"] if is_published else ["internal.lessons", "experiences", "mutations"]
        )
        return any(connection.execute(f"select 1 from {table} limit 1").fetchall() for table in tables)

    def _write(
        self, connection: Connection, stamps: dict[str, str], progress: Progress, workers: "Workers | None"
    ) -> None:
        from evolve.projections.build import batches, merging, writing
        from evolve.workers.local import Local

        self.log.store.unmined.unlink(missing_ok=True)
        changed = changed_sessions(connection, stamps)
        query = "select session_id, state from internal.checkpoints where session_id in (select unnest(?))"
        saved = dict(connection.execute(query, [changed]).fetchall())
        rescue_from(connection, self.log, shortened(connection, self.log, saved))
        if not connection.execute("select 1 from internal.checkpoints limit 1").fetchall():
            shutil.rmtree(self.log.store.lessons, ignore_errors=True)
        if DECISIONS in changed or not self.log.store.lessons.is_dir():
            with suppress(DamagedLog):  # it is reported below
                merging.mark_all_stale(connection, self.log)

        jobs = batches.jobs(self.log, self.settings, changed, stamps, saved)
        with closing((workers or Local()).map(batches.fold, jobs)) as folded:
            writing.store(connection, map(progress.counted, folded), saved)
        try:
            merging.refresh(connection, self.log)
        except DamagedLog as error:  # without the user's decisions, the lessons stay as they are
            progress.damaged = list(dict.fromkeys([*progress.damaged, str(error)]))


@contextmanager
def _alone_here(log: Log, wait_seconds: float | None) -> Iterator[None]:
    """A process can have a DuckDB file open only once, so its threads take turns."""
    turn = _turns.setdefault((os.getpid(), log.store.projections), Lock())
    if not turn.acquire(timeout=600 if wait_seconds is None else wait_seconds):
        raise Busy("another thread has had the tables for too long")
    try:
        yield
    finally:
        turn.release()


def changed_sessions(connection: Connection, stamps: dict[str, str]) -> list[str]:
    """The sessions that are new, have grown, or are gone from the log."""
    changed = dict.fromkeys(stamps)
    query = "select session_id, stamp, sealed_stamp from internal.checkpoints"
    for session, stamp, sealed in connection.execute(query).fetchall():
        if stamps.get(session) in (stamp, sealed):
            del changed[session]
        else:
            changed[session] = None
    return list(changed)
