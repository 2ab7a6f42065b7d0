"""All the streams of a store."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

from evolve.events import Event, SessionStarted
from evolve.log import records
from evolve.log.blobs import Blobs
from evolve.log.segments import Segments
from evolve.log.stream import Cursor, Stream, hot_name, is_torn, lines_of
from evolve.log.tombstones import Tombstones, hashed
from evolve.store.layout import Store


class Log:
    def __init__(self, home: Path, lock_seconds: float = 60.0) -> None:
        self.home, self.store = home, Store(home)
        self.lock_seconds = lock_seconds
        """How long to wait for a stream's lock."""
        self.segments = Segments(self.store.sealed)
        self.tombstones = Tombstones(self.store.tombstones)
        self.blobs = Blobs(self.store.blobs)
        self.unreadable: list[Path] = []
        """The hot files and indexes of which no session can be told, as of the latest listing."""
        self._format_known = False
        self._owners: dict[str, str] = {}

    def stream(self, session: str, cursor: Cursor | None = None) -> Stream:
        return Stream(
            self.store,
            self.segments,
            self.tombstones,
            session,
            cursor or Cursor(),
            self.lock_seconds,
            self.check_format,
        )

    def check_format(self) -> None:
        """Refuse a store to which a later release has written, in whichever session."""
        if not self._format_known:
            self.sessions()

    def read(self, session: str) -> list[Event]:
        """The session's events in order of arrival; none if there is no such session."""
        return self.stream(session).read()

    def start(self, session: str) -> SessionStarted | None:
        """The session's first event, without reading the rest."""
        stream = self.stream(session)
        first = next((stream.event(record) for record, _ in stream.scan()), None)
        return first if isinstance(first, SessionStarted) else None

    def append(self, session: str, events: Iterable[Event]) -> int:
        """Store, durably, the events whose ids the session does not have yet. Returns how many."""
        self.check_format()
        stream = self.stream(session)
        with stream.locked():
            known = {records.head_of(record.data).id for record, _ in stream.scan()}
            new = []
            for event in events:
                if event.id not in known:
                    known.add(event.id)
                    new.append(event)
            stream.write(new)
        stream.sync()
        return len(new)

    def sessions(self) -> dict[str, str]:
        """Every stream, with a stamp that changes when the stream does. Reads no events twice."""
        hot, gone = self.hot(), self.tombstones.names()
        stamps = {
            session: f"{spans[-1][1].offset + spans[-1][1].count}:{spans[-1][1].last_crc}"
            for session, spans in self.segments.spans().items()
            if not (gone and hashed(session) in gone)
        }
        lost = [name for name in self.segments.damaged if not self.segments.indexes[name].sessions]
        self.unreadable += map(self.segments.index_path, lost)
        self._format_known = True
        for session, stat in hot.items():
            stamps[session] = f"{stamps.get(session, '')}+{stat.st_size}:{stat.st_mtime_ns}"
        return dict(sorted(stamps.items()))

    def hot(self) -> dict[str, os.stat_result]:
        """The streams that have a hot file."""
        found = {}
        unreadable: list[Path] = []
        folder, gone = self.store.hot, self.tombstones.names()
        for entry in os.scandir(folder) if folder.is_dir() else ():
            if entry.name.endswith(".jsonl") and entry.name[-22:-6] not in gone:
                with suppress(FileNotFoundError):  # sealed meanwhile
                    if session := self._owners.get(entry.name) or _owner(Path(entry.path), unreadable):
                        self._owners[entry.name] = session
                        found[session] = entry.stat()
        self.unreadable = unreadable
        return found


def _owner(path: Path, unreadable: list[Path]) -> str | None:
    """The session that a hot file belongs to. A stray copy of one belongs to none."""
    with path.open("rb") as file:
        records.from_line(_last_line(file), path)  # where a later release would have written
        file.seek(0)
        damaged = False
        for line in lines_of(file):
            if found := records.from_line(line, path):
                return found[0] if hot_name(found[0]) == path.name else None
            damaged |= not is_torn(line)
    if damaged:
        unreadable.append(path)
    return None


def _last_line(file: IO[bytes]) -> bytes:
    size = file.seek(0, os.SEEK_END)
    for length in (2**13, 2**19):
        file.seek(max(size - length, 0))
        _, whole, line = file.read(length)[:-1].rpartition(b"\n")
        if whole or length >= size:
            break
    return line
