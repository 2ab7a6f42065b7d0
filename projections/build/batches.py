"""The part of projecting that any worker can do: from some sessions' logs to rows in Arrow."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from operator import attrgetter
from pathlib import Path
from typing import Any

import pyarrow as pa
from msgspec import Struct

from evolve.errors import DamagedLog
from evolve.log.log import Log
from evolve.projections.build import checkpoints
from evolve.projections.tables import ALL_TABLES, TableRow, table_of
from evolve.settings import Settings

_ARROW = {
    "BIGINT": pa.int64(),
    "BLOB": pa.large_binary(),
    "BOOLEAN": pa.bool_(),
    "DOUBLE": pa.float64(),
    "INTEGER": pa.int32(),
    "TIMESTAMPTZ": pa.timestamp("ms", "UTC"),
    "VARCHAR": pa.large_string(),
    "VARCHAR[]": pa.list_(pa.string()),
}
_JOB_BYTES = 4 * 2**20
_EVENT_BYTES = 1000
"""A guess, for sealed events."""


class FoldJob(Struct):
    log: Log
    settings: Settings
    sessions: list[tuple[str, str | None, bytes | None]]
    """Each with its stamp, which is None if it is gone from the log, and its checkpoint."""

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker opens the log for itself."""
        return _received, (self.log.home, self.settings, self.sessions)


def _received(home: Path, *rest: Any) -> FoldJob:
    return FoldJob(_log_at(home), *rest)


_log_at = lru_cache(maxsize=1)(Log)
"""So that a worker reads the segments' indexes once, and not for every job."""


class Batch(Struct):
    tables: dict[str, pa.Table] = {}
    replaced: dict[str, tuple[int, int]] = {}
    """The sessions that begin here, each with the `seq` and log offset from which its old rows go."""
    events: int = 0
    damaged: dict[str, str] = {}
    whole: bool = True
    """No session goes on in the next batch."""


def in_arrow(rows: Iterable[TableRow]) -> dict[str, pa.Table]:
    """By table."""
    by_type = defaultdict[type[TableRow], list[TableRow]](list)
    for row in rows:
        by_type[type(row)].append(row)
    pool = pa.system_memory_pool()  # Arrow's own holds on to what is freed
    return {
        table_of(kind): pa.table(
            {
                name: pa.array(list(map(attrgetter(name), alike)), _ARROW[sql.split()[0]], memory_pool=pool)
                for name, (sql, _) in ALL_TABLES[table_of(kind)].columns.items()
            }
        )
        for kind, alike in by_type.items()
    }


def jobs(
    log: Log,
    settings: Settings,
    changed: Sequence[str],
    stamps: Mapping[str, str],
    saved: Mapping[str, bytes | None],
) -> Iterator[FoldJob]:
    """Neighbours stay together, since they are sealed together."""
    spans = log.segments.spans()
    job, size = FoldJob(log, settings, []), 0
    for session in changed:
        job.sessions.append((session, stamps.get(session), saved.get(session)))
        size += _EVENT_BYTES * sum(span.count for _, span in spans.get(session, ()))
        with suppress(FileNotFoundError):
            size += log.stream(session).path.stat().st_size
        if size >= _JOB_BYTES:
            yield job
            job, size = FoldJob(log, settings, []), 0
    if job.sessions:
        yield job


def fold(job: FoldJob) -> Iterator[Batch]:
    batch = Batch()
    rows: list[TableRow] = []
    for session, stamp, saved in job.sessions:
        if stamp is None:
            batch.replaced[session] = 0, 0
            continue
        try:
            for update in checkpoints.updates(job.log, session, stamp, saved, job.settings):
                batch.replaced |= {session: update.replaces} if update.replaces else {}
                batch.events += update.events
                rows += update.rows
                if not update.is_last:
                    yield _filled(batch, rows, whole=False)
                    batch, rows = Batch(), []
        except DamagedLog as error:
            batch.damaged[session] = str(error)
    yield _filled(batch, rows, whole=True)


def _filled(batch: Batch, rows: list[TableRow], *, whole: bool) -> Batch:
    batch.tables, batch.whole = in_arrow(rows), whole
    return batch
