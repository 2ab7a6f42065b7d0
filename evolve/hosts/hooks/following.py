"""Brings the log up to date with a transcript, from where the last hook left off."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from msgspec import structs

from evolve.context.reducers.reduce import keep_whole
from evolve.events import START, Event, SessionStarted
from evolve.files import locked
from evolve.formats.transcripts.claude_code import HOST
from evolve.formats.transcripts.transcript import HostRecord
from evolve.hosts import intake
from evolve.hosts.hooks import bookmark
from evolve.hosts.hooks.bookmark import Bookmark, ReadPosition
from evolve.hosts.hooks.payload import TranscriptFile
from evolve.ids import digest
from evolve.importing.saved_outputs import with_whole_outputs
from evolve.memory import Memory
from evolve.session.session import LiveSession
from evolve.settings import matches


def is_stored(memory: Memory, source: TranscriptFile) -> bool:
    gone = any(map(memory.log.tombstones.cover, (source.name, source.parent)))
    return not (gone or matches(memory.settings.unstored_patterns, source.name))


def session_of(memory: Memory, id: str, start: SessionStarted) -> LiveSession:
    """A hook cannot change what the model sees of a result, so none is reduced."""
    return LiveSession(memory, id, start, memory.settings, keep_whole)


def start_of(source: TranscriptFile) -> SessionStarted:
    """Until the transcript tells."""
    start = intake.placed(SessionStarted(id=START, host=HOST, cwd=source.cwd))
    return structs.replace(start, parent_id=source.parent, relation="subagent") if source.parent else start


@contextmanager
def following(memory: Memory, source: TranscriptFile) -> Iterator[tuple[LiveSession, Bookmark]]:
    """The session, caught up, and the bookmark for the next hook. Those of parallel calls take turns here."""
    store, name = memory.log.store, digest(source.name, size=16)
    file = bookmark.file_at(store.bookmarks / name)
    with locked(store.session_lock("hook", name), memory.log.lock_seconds):
        mark = file.load() or Bookmark()
        session, events = _continued(memory, source, mark.place) or _from_start(memory, source, mark)
        session.ahead = mark.ahead
        session.record(events, mark.place.offset)
        mark.recent.note(events)
        yield session, mark
        session.save()
        mark.ahead, mark.place.session, mark.place.offset = session.ahead, session.id, session.offset
        if session.stored:
            file.save(mark)


def _continued(
    memory: Memory, source: TranscriptFile, place: ReadPosition
) -> tuple[LiveSession, list[Event]] | None:
    if not place.offset or (records := place.read_on(Path(source.path))) is None:
        return None
    whose = place.parser.session_id
    events = _parsed(place, records, source)
    if place.parser.session_id != whose:  # a fork has got past its parent's records
        return None
    session = session_of(memory, place.session, start_of(source))
    return (session, events) if session.offset >= place.offset else None


def _from_start(memory: Memory, source: TranscriptFile, mark: Bookmark) -> tuple[LiveSession, list[Event]]:
    place = mark.place = ReadPosition()
    events = _parsed(place, place.read_on(Path(source.path)) or [], source)
    if not events:
        return session_of(memory, source.name, start_of(source)), []
    relatives = [source.parent] if source.parent else [] if mark.original else None
    plan = intake.plan(memory.log, HOST, place.parser, events, relatives)
    start = structs.replace(plan.start, source=source.path)
    return session_of(memory, plan.session_id, start), plan.events_after_start


def _parsed(place: ReadPosition, records: list[HostRecord], source: TranscriptFile) -> list[Event]:
    warn = partial(logging.getLogger("evolve").warning, "%s")
    return list(with_whole_outputs(intake.parse(place.parser, records), Path(source.path), warn))
