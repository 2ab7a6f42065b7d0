"""Taking forgotten bytes out of the log's files. The caller holds the sealer's lock.

The log is valid after every step, and each function can be run again.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from evolve.errors import DamagedLog
from evolve.events import Event
from evolve.files import locked, sync, write_atomically
from evolve.log import records, salvage
from evolve.log.log import Log
from evolve.log.records import Record
from evolve.log.segments import Span
from evolve.log.tombstones import hashed

Edits = Mapping[str, Event]
"""What takes the place of some of a session's events, by their id."""

_HASH = re.compile(r"-([0-9a-f]{16})(?![0-9a-f])")
_BLOB = re.compile(rb'"blob":"([0-9a-f]{64})"')


def outwait_writers(log: Log) -> None:
    """Every write that was under way is over when this returns."""
    for lock in log.store.session_locks("log").values():
        with locked(lock, log.lock_seconds):
            pass


def remove_hot_files(log: Log) -> None:
    """Those of the forgotten sessions, known by name so that damaged ones and stray copies go too."""
    outwait_writers(log)
    names = log.tombstones.names()
    for path in [*log.store.hot.glob("*"), *log.store.rescued.glob("*")]:
        if not names.isdisjoint(_HASH.findall(path.name)[-1:]):
            owner = next((found[0] for found in salvage.hot_records(path) if found), path.name)
            with log.stream(owner).locked():
                path.unlink(missing_ok=True)
    _sync(log.store.hot)
    _sync(log.store.rescued)


def rewrite_lines(log: Log, path: Path, session: str, edits: Edits) -> None:
    """For a hot file, the caller holds the session's lock, and has read it to the end."""
    if path.exists():
        kept = [_edited(log, session, found[1], edits) for found in salvage.hot_records(path) if found]
        write_atomically(path, b"".join(records.to_line(session, r.offset, r.data, r.blob)[0] for r in kept))


def rewrite_segments(log: Log, edits: Mapping[str, Edits]) -> list[str]:
    """Each at most once, without the forgotten sessions and with the edits. Returns what damage prevented."""
    segments, names, problems = log.segments, log.tombstones.names(), []
    for name in segments.unindexed():
        try:
            if not any(salvage.strays(log, name)):
                segments.remove(name)
            elif any(hashed(s) in names or s in edits for s in segments.derived_index(name).sessions):
                problems.append(f"{segments.index_path(name)} is missing")
        except DamagedLog as error:
            problems.append(str(error))
    segments.spans()
    for name, index in sorted(segments.indexes.items()):
        try:
            if name in segments.damaged:
                raise DamagedLog(segments.damaged[name])
            if any(
                hashed(session) in names or (session in edits and _changes(log, name, session, span, edits))
                for session, span in index.sessions.items()
            ):
                segments.write(_staying(log, name, edits))
                segments.remove(name)
        except DamagedLog as error:
            problems.append(str(error))
    _sync(segments.folder)
    return problems


def remove_unnamed(log: Log) -> None:
    """The blobs that no event names, and the scratch files of writers that died."""
    found = {path: _version(path) for path in (*log.store.blobs.glob("*/*"), *log.store.log.rglob(".*.tmp"))}
    if not found:
        return
    outwait_writers(log)  # a blob is there before the line that names it
    named = set(_named_blobs(log))
    for path, version in found.items():
        if path.name.removesuffix(".json.gz") not in named and _version(path) == version:
            path.unlink(missing_ok=True)
    for folder in {path.parent for path in found}:
        sync(folder)


def _version(path: Path) -> tuple[int, int] | None:
    """Differs once a writer has stored the same blob again."""
    with suppress(FileNotFoundError):
        stat = path.stat()
        return stat.st_ino, stat.st_mtime_ns
    return None


def _named_blobs(log: Log) -> Iterator[str]:
    for path in (*log.store.hot.glob("[!.]*"), *log.store.rescued.glob("[!.]*")):
        with path.open("rb") as file:
            yield from (name.decode() for line in file for name in _BLOB.findall(line))
    for path in log.segments.folder.glob("*.parquet"):
        with log.segments.reading(path.stem), log.segments.open(path.stem) as segment:
            yield from segment.read(["blob"], use_threads=False)["blob"].drop_null().to_pylist()


def _changes(log: Log, name: str, session: str, span: Span, edits: Mapping[str, Edits]) -> bool:
    return any(r != _edited(log, session, r, edits[session]) for r in log.segments.read(name, span, 0))


def _staying(log: Log, name: str, edits: Mapping[str, Edits]) -> Iterator[tuple[str, list[Record]]]:
    spans, names = log.segments.spans(), log.tombstones.names()
    for session, span in sorted(log.segments.indexes[name].sessions.items()):
        # A rewrite that was cut short leaves the old segment beside the new one.
        copies = sum((other.offset, other.count) == (span.offset, span.count) for _, other in spans[session])
        if copies == 1 and hashed(session) not in names:
            found = log.segments.read(name, span, 0)
            yield session, [_edited(log, session, record, edits.get(session, {})) for record in found]


def _edited(log: Log, session: str, record: Record, edits: Edits) -> Record:
    if not edits or (event := edits.get(records.head_of(record.data).id)) is None:
        return record
    data, blob = log.blobs.spill(records.encode(event))
    return Record(record.offset, records.to_line(session, record.offset, data, blob)[1], data, blob)


def _sync(folder: Path) -> None:
    if folder.is_dir():
        sync(folder)
