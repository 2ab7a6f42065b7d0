"""Making a damaged log whole: what is intact stays, the damaged files are set aside, and gaps are marked.

A damaged session's events go to its hot file in one step, and only then leave their segments. So a repair
that is cut short can be run again.
"""

import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from evolve.errors import DamagedLog
from evolve.events import DECISIONS, START, Loss, SessionStarted
from evolve.files import keep_copy, unused, write_atomically
from evolve.ids import digest
from evolve.log import records, rescue, salvage
from evolve.log.log import Log
from evolve.log.records import Record
from evolve.store.layout import Store
from evolve.upkeep.doctor import damaged_segments, dead_ends


class Repaired(msgspec.Struct):
    sessions: list[str] = []
    """Those that could not be read, and now can."""
    lost: dict[str, int] = {}
    """By session, the events of which there was no intact copy."""
    partial_tombstones: int = 0
    """The files of which only a part could be made out."""
    set_aside: Path | None = None
    """The folder that has the damaged files as they were."""

    def keep(self, store: Store, path: Path) -> None:
        if path.is_file():
            self.set_aside = self.set_aside or unused(store.backups, "damaged")
            keep_copy(path, self.set_aside / path.relative_to(store.home))


def repair(home: Path) -> Repaired:
    log, report = Log(home), Repaired()
    with log.store.lock("seal"):
        for path in log.tombstones.damaged():
            report.keep(log.store, path)
        report.partial_tombstones = log.tombstones.mend()
        _Repair(log, report).run()
    if report.set_aside:  # so that the next import reads every file, and fills the gaps
        log.store.imported.unlink(missing_ok=True)
        shutil.rmtree(log.store.catalogue, ignore_errors=True)
    for session in log.sessions():
        while sources := tuple(dead_ends(session, log.read(session))):
            log.append(session, [Loss(id=f"lost-{digest(*sources)}", sources=sources)])
    return report


class _Repair:
    def __init__(self, log: Log, report: Repaired) -> None:
        self._log, self._report = log, report
        self._rescued = {s: kept for s, kept in rescue.rescued(log).items() if not log.tombstones.cover(s)}
        self._blobs = log.blobs
        self._broken: set[str] = set()
        self._leaving: dict[str, set[str]] = defaultdict(set)
        """By segment, the sessions whose rows move to their hot files."""
        self._salvaged: dict[str, list[Record]] = defaultdict(list)
        self._bad_blobs: set[str] = set()

    def run(self) -> None:
        self._broken.update(self._rescued)
        log, segments = self._log, self._log.segments
        sessions, nameless = log.sessions(), [path for path in log.unreadable if path.suffix == ".jsonl"]
        for session in sessions:
            self._check(session)
        for path in nameless:
            self._broken |= {found[0] for found in salvage.hot_records(path) if found}
        for name, leaving in self._leaving.items():
            self._salvage(salvage.sealed_records(segments, name, segments.indexes[name]), leaving)
        unindexed = [name for name in segments.unindexed() if self._take_back(name)]
        rewritten = damaged_segments(segments).keys() | self._leaving.keys()
        for name in (*rewritten, *unindexed):
            self._keep(segments.path(name), segments.index_path(name))
        self._keep(*nameless)

        for session in sorted(self._broken):
            self._mend(session)
        for path in set(nameless) - {log.stream(session).path for session in self._broken}:
            path.unlink()
        for name in self._bad_blobs:
            self._keep(self._blobs.path(name))
            self._blobs.path(name).unlink(missing_ok=True)
        for name in sorted(rewritten, reverse=True):
            segments.write(self._staying(name))
            segments.remove(name)
        for name in unindexed:
            segments.remove(name)

    def _keep(self, *paths: Path) -> None:
        for path in paths:
            self._report.keep(self._log.store, path)

    def _check(self, session: str) -> None:
        stream, sound = self._log.stream(session), 0
        try:
            for record, _ in stream.scan():
                stream.event(record)
                sound += 1
        except DamagedLog:
            self._broken.add(session)
            for name, span in self._log.segments.spans().get(session, ()):
                if span.offset + span.count > sound:
                    self._leaving[name].add(session)

    def _salvage(self, found: Iterable[tuple[str, Record]], sessions: set[str]) -> None:
        for session, record in found:
            if session in sessions:
                self._salvaged[session].append(record)

    def _take_back(self, name: str) -> bool:
        """From a segment that has lost its index. False if the log has all of it."""
        index = self._log.segments.derived_index(name)
        try:
            if not (sessions := set(salvage.strays(self._log, name))):
                return False
        except DamagedLog:
            sessions = set(index.sessions)
        self._broken |= sessions
        self._salvage(salvage.sealed_records(self._log.segments, name, index), sessions)
        return True

    def _staying(self, name: str) -> Iterator[tuple[str, list[Record]]]:
        segments = self._log.segments
        for session, span in sorted(segments.indexes[name].sessions.items()):
            if session not in self._leaving[name] and not self._log.tombstones.cover(session):
                yield session, list(segments.read(name, span, 0))

    def _mend(self, session: str) -> None:
        segments, stream = self._log.segments, self._log.stream(session)
        spans = segments.spans().get(session, [])
        staying = [(name, span) for name, span in spans if session not in self._leaving.get(name, ())]
        sealed = [record for name, span in staying for record in segments.read(name, span, 0)]
        with stream.locked():
            end = max((span.offset + span.count for _, span in spans), default=0)
            hot, end = _in_hot_file(stream.path, session, end)
            found = [*sealed, *hot, *self._salvaged.pop(session, ())]
            held = {(record.data, record.blob) for record in found}
            found += [r for r in self._rescued.get(session, ()) if (r.data, r.blob) not in held]
            end = max([end, *(record.offset + 1 for record in found)])
            whole = self._joined(list(filter(self._opens, found)), end)
            start = max((record.offset + 1 for record in sealed), default=0)
            if lost := whole[start:].count(None) if whole else end:
                self._report.lost[session] = lost
            self._keep(stream.path)
            if lines := [_line(session, offset, whole[offset]) for offset in range(start, len(whole))]:
                write_atomically(stream.path, b"".join(lines))
            else:
                stream.path.unlink(missing_ok=True)
        rescue.path_of(self._log, session).unlink(missing_ok=True)
        self._report.sessions.append(session)

    def _opens(self, record: Record) -> bool:
        if record.blob:
            try:
                self._blobs.get(record.blob)
            except DamagedLog:
                self._bad_blobs.add(record.blob)
                return False
        return True

    def _joined(self, found: list[Record], end: int) -> list[Record | None]:
        """By offset. If the session began again after a loss, what no longer has a place goes to the end."""
        if not found:
            return []
        placed = {record.offset: record for record in reversed(found)}
        whole = [placed.get(offset) for offset in range(max(end, max(placed) + 1))]
        held = {(record.data, record.blob) for record in placed.values()}
        ids = {records.head_of(record.data).id for record in placed.values()}
        for record in found:
            if (record.data, record.blob) not in held:
                held.add((record.data, record.blob))
                taken = records.head_of(record.data).id in ids
                whole.append(self._renamed(record, f"~{len(whole)}") if taken else record)
        return whole

    def _renamed(self, record: Record, suffix: str) -> Record:
        event = msgspec.json.decode(self._blobs.whole(record))
        return Record(0, 0, *self._blobs.spill(msgspec.json.encode(event | {"id": event["id"] + suffix})))


def _in_hot_file(path: Path, session: str, end: int) -> tuple[list[Record], int]:
    """Its intact records, and where the session ends if each damaged line after them was one event."""
    found, damaged = [], 0
    with suppress(FileNotFoundError):
        for line in salvage.hot_records(path):
            damaged += 1
            if line and line[0] == session:
                found.append(line[1])
                end, damaged = max(end, line[1].offset + 1), 0
    return found, end + damaged


def _line(session: str, offset: int, record: Record | None) -> bytes:
    """A gap keeps its offset, from which later ids were made, and frees its id for the next import."""
    if record:
        return records.to_line(session, offset, record.data, record.blob)[0]
    host, imported, _ = session.partition(":")
    start = SessionStarted(id=START, host=host if imported else "api")
    mark = Loss(id=f"lost-{offset}") if offset or session == DECISIONS else start
    return records.to_line(session, offset, records.encode(mark))[0]
