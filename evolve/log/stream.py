"""One session's events, read from a cursor and appended to under a lock."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import IO

import msgspec

from evolve import files
from evolve.errors import DamagedLog, EvolveError, Forgotten, InvalidInput
from evolve.events import Event
from evolve.ids import digest
from evolve.log import records
from evolve.log.blobs import Blobs
from evolve.log.records import Record
from evolve.log.segments import Segments
from evolve.log.tombstones import Tombstones, hashed
from evolve.store.layout import Store

MAX_SESSION_ID = 512
_READ_BYTES = 2**17


class Cursor(msgspec.Struct, frozen=True, array_like=True):
    """A place in a stream, with enough about the event before it to tell that it is the same stream."""

    offset: int = 0
    crc: int = 0
    line: int = -1
    """Where that event's line began in the hot file. Only a hint: sealing removes the file."""


class Diverged(EvolveError):
    """The cursor belongs to another history, such as one from before a restore. Read from the start."""


def hot_name(session: str) -> str:
    # The hash keeps apart ids that differ only in case or in characters that file names cannot hold.
    return f"{re.sub(r'[^A-Za-z0-9_-]+', '-', session)[:60]}-{hashed(session)}.jsonl"


def lines_of(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.readline, records.MAX_LINE_BYTES), b"")


class Stream:
    def __init__(
        self,
        store: Store,
        segments: Segments,
        tombstones: Tombstones,
        session: str,
        cursor: Cursor,
        lock_seconds: float,
        check_format: Callable[[], None],
    ) -> None:
        if (
            not isinstance(session, str)
            or not session.isprintable()
            or not 0 < len(session) <= MAX_SESSION_ID
        ):
            raise InvalidInput(
                f"a session id is 1 to {MAX_SESSION_ID} printable characters, not {session!r:.80}"
            )
        self.session = session
        self.cursor = cursor
        self.path = store.hot / hot_name(session)
        self._lock = store.session_lock("log", digest(session, size=1))
        self._lock_seconds = lock_seconds
        self._check_format = check_format
        self._segments = segments
        self._tombstones = tombstones
        self._blobs = Blobs(store.blobs)
        self._end = 0
        """Where the hot file's last whole line ends."""
        self._torn = False
        self._unsynced = False

    def locked(self) -> AbstractContextManager[None]:
        return files.locked(self._lock, self._lock_seconds)

    def read(self) -> list[Event]:
        """The events that were appended since the cursor."""
        return [] if self._is_at_end() else [self.event(record) for record, _ in self.scan()]

    def event(self, record: Record) -> Event:
        return records.decode(self.data(record))

    def data(self, record: Record) -> bytes:
        return self._blobs.whole(record)

    def scan(self) -> Iterator[tuple[Record, Cursor]]:
        """Each new record with the cursor in front of it. The stream's own cursor follows."""
        for record, line in self._new_records():
            before = self.cursor
            if record.offset != before.offset:
                raise DamagedLog(f"{self.session}: event {before.offset} is missing from the log")
            self.cursor = Cursor(record.offset + 1, record.crc, line)
            yield record, before

    def write(self, events: Sequence[Event | bytes]) -> None:
        """Append all or none. The caller holds the lock, and has read to the end while holding it."""
        if events and not self._end:
            self._check_format()
            if self._tombstones.cover(self.session):
                raise Forgotten(f"{self.session} was forgotten, and nothing more is stored under its id")
        lines, offset = bytearray(), self.cursor.offset
        for event in events:
            data, blob = self._blobs.spill(event if isinstance(event, bytes) else records.encode(event))
            line, crc = records.to_line(self.session, offset, data, blob)
            if len(line) >= records.MAX_LINE_BYTES:
                raise InvalidInput(
                    f"cannot store an event whose id has {len(records.head_of(data).id):,} characters"
                )
            lines += line
            offset += 1
        if not lines:
            return
        if not self._end:
            files.private_dir(self.path.parent)
        try:
            if self._torn:
                os.truncate(self.path, self._end)
            files.append(self.path, lines)
        except OSError as error:
            with suppress(OSError):
                os.truncate(self.path, self._end)
            error.filename = error.filename or str(self.path)
            raise
        self._end, self._torn, self._unsynced = self._end + len(lines), False, True
        self.cursor = Cursor(offset, crc, self._end - len(line))

    def sync(self) -> None:
        if self._unsynced:
            with suppress(FileNotFoundError):  # sealed meanwhile, and a segment is synced when it is made
                files.sync(self.path)
                files.sync(self.path.parent)
            self._unsynced = False

    def _is_at_end(self) -> bool:
        """Each append asks first, so this is the quickest look: the cursor's line still ends the hot file."""
        if self._torn or not 0 <= self.cursor.line < self._end:
            return False
        size = self._end - self.cursor.line
        try:
            line = files.read_part(self.path, self.cursor.line, size + 1)
        except FileNotFoundError:
            return False
        return len(line) == size == line.find(b"\n") + 1 and records.has_checksum(line, self.cursor.crc)

    def _new_records(self) -> Iterator[tuple[Record, int]]:
        # The hot file is opened before the segments are listed, so a seal in between hides nothing.
        try:
            file = self.path.open("rb", buffering=_READ_BYTES)
        except FileNotFoundError:
            self._end, self._torn = 0, False
            yield from self._from_start(iter(()))
            return
        with file:
            if self.cursor.line >= 0:
                file.seek(self.cursor.line)
                line = file.readline(records.MAX_LINE_BYTES)
                if records.has_checksum(line, self.cursor.crc) and line.endswith(b"\n"):
                    yield from self._hot(file, self.cursor.line + len(line))
                    return
                file.seek(0)
            yield from self._from_start(self._hot(file, 0))

    def _from_start(self, hot: Iterator[tuple[Record, int]]) -> Iterator[tuple[Record, int]]:
        """Sealed records and then hot ones, from the cursor on, once the cursor is seen to fit."""
        offset, crc = self.cursor.offset, self.cursor.crc
        fits, sealed = offset == 0, 0
        spans = list(self._segments.spans().get(self.session, ()))
        if self._tombstones.cover(self.session):  # whatever is left of it is on its way out
            spans, hot, self._end = [], iter(()), 0
        while spans:
            name, span = spans.pop(0)
            end = span.offset + span.count
            try:
                if end == offset:
                    fits = span.last_crc == crc
                elif end > max(offset, sealed):  # while a segment is replaced, two have the same rows
                    for record in self._segments.read(name, span, max(offset - 1, sealed)):
                        sealed = record.offset + 1
                        if record.offset < offset:
                            fits = record.crc == crc
                        elif fits:
                            yield record, -1
                sealed = max(sealed, end)
            except DamagedLog:
                spans = list(self._segments.spans().get(self.session, ()))
                if (name, span) in spans:  # else it has just been replaced
                    raise
        for record, line in hot:
            if record.offset == offset - 1:
                fits = record.crc == crc
            # A seal that was cut short leaves the hot file with lines that a segment has too.
            elif fits and record.offset >= max(offset, sealed):
                yield record, line
        if not fits:
            raise Diverged(f"{self.session}: the log no longer holds what was read from it")

    def _hot(self, file: IO[bytes], position: int) -> Iterator[tuple[Record, int]]:
        self._end, self._torn = position, False
        for line in lines_of(file):
            found = records.from_line(line, self.path)
            if not found or found[0] != self.session or not line.endswith(b"\n"):
                if is_torn(line) or _has_changed(file, position, line):
                    self._torn = True
                    return
                raise DamagedLog(f"{self.path} is damaged in the line at byte {position}")
            # Its writer may have died before syncing it, and a flush here vouches for it too.
            self._end, self._unsynced = position + len(line), True
            yield found[1], position
            position = self._end


def is_torn(line: bytes) -> bool:
    """A write that was cut short was never acknowledged, unless all that is wrong is the newline."""
    return not (line.endswith(b"\n") or len(line) >= records.MAX_LINE_BYTES or records.from_line(line[:-1]))


def _has_changed(file: IO[bytes], position: int, line: bytes) -> bool:
    """A reader holds no lock, so it can see the start of a torn line joined to what was written over it."""
    with open(file.fileno(), "rb", buffering=0, closefd=False) as unbuffered:
        unbuffered.seek(position)
        return unbuffered.read(len(line)) != line
