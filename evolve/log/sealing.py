"""Moving idle sessions from their hot files into Parquet segments."""

import time
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from evolve.errors import DamagedLog
from evolve.log.log import Log
from evolve.log.records import Record
from evolve.log.salvage import strays
from evolve.log.stream import Cursor, Diverged, Stream

_SEGMENT_BYTES = 256 * 2**20


class Sealed(Struct):
    sessions: int = 0
    events: int = 0
    damaged: list[str] = []
    """Why some sessions were left as they are."""


def seal(log: Log, idle_minutes: float = 0) -> Sealed:
    """Seal the sessions that nobody has written to for so long. Writers are never made to wait for it."""
    report = Sealed()
    cutoff = time.time() - 60 * idle_minutes if idle_minutes else float("inf")
    if not any(stat.st_mtime <= cutoff for stat in log.hot().values()):
        return report
    with log.store.lock("seal"):
        log.check_format()
        _remove_unfinished(log)
        idle = iter(sorted(session for session, stat in log.hot().items() if stat.st_mtime <= cutoff))
        while True:
            streams: list[Stream] = []
            log.segments.write(_unsealed(log, idle, streams, report))
            if not streams:
                return report
            for stream in streams:
                _retire(stream)


def _unsealed(
    log: Log, sessions: Iterator[str], streams: list[Stream], report: Sealed
) -> Iterator[tuple[str, list[Record]]]:
    """A segment's worth of sessions. Each one that is read whole joins `streams`."""
    spans, size = log.segments.spans(), 0
    for session in sessions:
        last = spans[session][-1][1] if session in spans else None
        stream = log.stream(session, Cursor(last.offset + last.count, last.last_crc) if last else None)
        try:
            with stream.locked():  # so that a write which then fails and is undone is not sealed
                records = [record for record, _ in stream.scan()]
        except (DamagedLog, Diverged) as error:
            report.damaged.append(str(error))
            continue
        streams.append(stream)
        if records:
            report.sessions += 1
            report.events += len(records)
            yield session, records
        size += sum(len(record.data) for record in records)
        if size >= _SEGMENT_BYTES:
            return


def _retire(stream: Stream) -> None:
    """Remove the hot file unless it has grown. Readers skip the lines that it shares with a segment."""
    with stream.locked(), suppress(PermissionError):  # Windows, while someone reads it
        if not list(stream.scan()):
            stream.path.unlink(missing_ok=True)


def _remove_unfinished(log: Log) -> None:
    for scratch in log.segments.folder.glob(".*.tmp"):
        scratch.unlink()
    for name in log.segments.unindexed():
        with suppress(DamagedLog):
            if not any(strays(log, name)):
                log.segments.remove(name)
