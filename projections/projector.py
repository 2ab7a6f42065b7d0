"""Keeps the tables caught up with the log, and lends them to readers."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import msgspec

from evolve import lessons
from evolve.errors import DamagedLog
from evolve.events import DECISIONS
from evolve.files import locked
from evolve.folds.version import code_version
from evolve.ids import digest
from evolve.log.log import Log
from evolve.projections.database import Connection, Database, connect, explaining
from evolve.settings import Settings

if TYPE_CHECKING:
    from evolve.projections.batches import Batch
    from evolve.workers import Workers

_SEEN = WeakKeyDictionary[Log, int]()
"""How each log stood when this process last looked. If it has grown, no reader is opened to find that out."""


class Progress(msgspec.Struct):
    sessions: int = 0
    events: int = 0
    damaged: list[str] = []
    """Why some sessions could not be read. Their rows are as they were."""

    def counted(self, batch: "Batch") -> "Batch":
        self.sessions += len(batch.replaced)
        self.events += batch.events
        self.damaged += batch.damaged
        return batch


class Projector:
    def __init__(self, log: Log, settings: Settings, warn: Callable[[str], None] = lambda _: None) -> None:
        self.log, self.settings, self.warn = log, settings, warn
        # Only these settings change rows.
        chosen = msgspec.json.encode([settings.stuck, settings.evolution.enabled, settings.evolution.mining])
        self.database = Database(log.home, digest(code_version(Path(__file__).parent), chosen.decode()))
        self._lock = log.home / "locks" / "projections"

    def catch_up(
        self, *, rebuild: bool = False, workers: "Workers | None" = None, patience: float = 600
    ) -> Progress:
        """Without `workers`, local processes help if there is much to do."""
        with locked(self._lock, patience), explaining():
            progress, connection = self._caught_up(rebuild, workers)
            if connection:
                connection.close()
        return progress

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A read-only connection to tables that hold everything appended so far."""
        with locked(self._lock, timeout=600), explaining():
            progress, connection = self._caught_up(rebuild=False)
            with connection or connect(self.database.files()[-1], read_only=True) as connection:
                for problem in progress.damaged:
                    self.warn(problem)
                yield connection

    def _caught_up(
        self, rebuild: bool, workers: "Workers | None" = None
    ) -> tuple[Progress, Connection | None]:
        """With the read-only connection that found nothing to do, if one did."""
        stamps = self.log.sessions()
        progress = Progress(damaged=[f"{path} is damaged in every line" for path in self.log.unreadable])
        now = hash(tuple(stamps.items()))
        grown, _SEEN[self.log] = _SEEN.get(self.log, now) != now, now
        connection = None if rebuild or grown else self.database.reader()
        if connection and (changed_sessions(connection, stamps) or self._must_merge(connection)):
            connection.close()
            connection = None
        if not connection:
            with self.database.writer(fresh=rebuild) as writer:
                self._write(writer, stamps, progress, workers)
        self.database.tidy()
        return progress, connection

    def _must_merge(self, connection: Connection) -> bool:
        published = lessons.folder(self.log.home).is_dir()
        tables = ["internal.stale_projects"] if published else ["internal.lessons", "mutations"]
        return any(connection.execute(f"select 1 from {table} limit 1").fetchall() for table in tables)

    def _write(
        self, connection: Connection, stamps: dict[str, str], progress: Progress, workers: "Workers | None"
    ) -> None:
        from evolve.projections import batches, experiences, writing
        from evolve.workers import Local

        changed = changed_sessions(connection, stamps)
        query = "select session_id, state from internal.checkpoints where session_id in (select unnest(?))"
        saved = dict(connection.execute(query, [changed]).fetchall())
        if not connection.execute("select 1 from internal.checkpoints limit 1").fetchall():
            shutil.rmtree(lessons.folder(self.log.home), ignore_errors=True)
        if DECISIONS in changed or not lessons.folder(self.log.home).is_dir():
            with suppress(DamagedLog):  # it is reported below
                experiences.mark_all_stale(connection, self.log)

        before = event_counts(connection, list(saved))
        jobs = batches.jobs(self.log, self.settings, changed, stamps, saved)
        with closing((workers or Local()).map(batches.fold, jobs)) as folded:
            writing.store(connection, map(progress.counted, folded), saved)
        after = event_counts(connection, list(saved))
        for session, count in before.items():
            if (missing := count - after.get(session, 0)) > 0 and not self.log.tombstones.cover(session):
                self.warn(f"{missing:,} events of {session} are gone from the log, and now from the tables")
        try:
            experiences.refresh(connection, self.log)
        except DamagedLog as error:  # without the user's decisions, the lessons stay as they are
            progress.damaged = list(dict.fromkeys([*progress.damaged, str(error)]))


def changed_sessions(connection: Connection, stamps: dict[str, str]) -> list[str]:
    """The sessions that are new, have grown, or are gone from the log."""
    rows = connection.execute("select session_id, stamp, sealed_stamp from internal.checkpoints").fetchall()
    current = {session for session, stamp, sealed in rows if stamps.get(session) in (stamp, sealed)}
    return sorted({*stamps, *(row[0] for row in rows)} - current)


def event_counts(connection: Connection, sessions: list[str]) -> dict[str, int]:
    """How far into their logs the tables have read."""
    query = "select session_id, sealed_stamp from internal.checkpoints where session_id in (select unnest(?))"
    rows = connection.execute(query, [sessions]).fetchall() if sessions else []
    return {session: int(stamp.partition(":")[0]) for session, stamp in rows}
