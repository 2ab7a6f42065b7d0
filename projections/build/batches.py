"""The part of projecting that any worker can do: from some sessions' logs to rows in Arrow."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa
from msgspec import Struct

from evolve.errors import DamagedLog
from evolve.log.log import Log
from evolve.projections.build import checkpoints
from evolve.projections.build.rows import Rows
from evolve.projections.tables import INTERNAL, TABLES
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


class Job(Struct):
    log: Log
    settings: Settings
    sessions: list[tuple[str, str | None, bytes | None]]
    """Each with its stamp, which is None if it is gone from the log, and its checkpoint."""

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker opens the log for itself."""
        return _received, (self.log.home, self.settings, self.sessions)


def _received(home: Path, *rest: Any) -> Job:
    return Job(_log_at(home), *rest)


_log_at = lru_cache(maxsize=1)(Log)
"""So that a worker reads the segments' indexes once, and not for every job."""


class Batch(Struct):
    tables: dict[str, pa.Table] = {}
    replaced: dict[str, tuple[int, int]] = {}
    """The sessions that begin here, each with the `seq` and log offset from which its old rows go."""
    lengths: dict[str, int] = {}
    """The sessions that end here, each with its number of events."""
    events: int = 0
    damaged: list[str] = []
    whole: bool = True
    """No session goes on in the next batch."""


def arrow(table: str, rows: Sequence[tuple[Any, ...]]) -> pa.Table:
    columns = (TABLES | INTERNAL)[table].columns
    schema = pa.schema({name: _ARROW[kind.split()[0]] for name, (kind, _) in columns.items()})
    return pa.table(list(zip(*rows, strict=True)), schema=schema)


def jobs(
    log: Log,
    settings: Settings,
    changed: Sequence[str],
    stamps: Mapping[str, str],
    saved: Mapping[str, bytes | None],
) -> Iterator[Job]:
    """Neighbours stay together, since they are sealed together."""
    spans = log.segments.spans()
    job, size = Job(log, settings, []), 0
    for session in changed:
        job.sessions.append((session, stamps.get(session), saved.get(session)))
        size += _EVENT_BYTES * sum(span.count for _, span in spans.get(session, ()))
        with suppress(FileNotFoundError):
            size += log.stream(session).path.stat().st_size
        if size >= _JOB_BYTES:
            yield job
            job, size = Job(log, settings, []), 0
    if job.sessions:
        yield job


def fold(job: Job) -> Iterator[Batch]:
    batch = Batch()
    rows: Rows = defaultdict(list)
    for session, stamp, saved in job.sessions:
        if stamp is None:
            batch.replaced[session], batch.lengths[session] = (0, 0), 0
            continue
        try:
            for update in checkpoints.updates(job.log, session, stamp, saved, job.settings):
                batch.replaced |= {session: update.replaces} if update.replaces else {}
                batch.events += update.events
                for table, new in update.rows.items():
                    rows[table] += new
                if update.length is None:
                    yield _filled(batch, rows, whole=False)
                    batch, rows = Batch(), defaultdict(list)
                else:
                    batch.lengths[session] = update.length
        except DamagedLog as error:
            batch.damaged.append(str(error))
    yield _filled(batch, rows, whole=True)


def _filled(batch: Batch, rows: Rows, *, whole: bool) -> Batch:
    batch.tables, batch.whole = {table: arrow(table, new) for table, new in rows.items() if new}, whole
    return batch
