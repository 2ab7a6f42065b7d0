"""Brings the log up to date with a transcript, from where the last hook left off."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import structs

from evolve.context.reducers.reduce import keep_whole
from evolve.events import START, Event, Injection, Message, SessionStarted
from evolve.files import locked
from evolve.formats.transcripts.transcript import HostRecord
from evolve.hosts import intake
from evolve.hosts.hooks import bookmark
from evolve.hosts.hooks.bookmark import Bookmark, ReadPosition
from evolve.hosts.hooks.hosts import host_named
from evolve.hosts.hooks.payload import TranscriptFile
from evolve.ids import digest
from evolve.importing.saved_outputs import with_whole_outputs
from evolve.memory import Memory
from evolve.session.session import LiveSession
from evolve.settings import matches

_FOLDED_AGAIN = 12
"""Events. To fold so few at each hook is quicker than to write a snapshot at each."""


def is_stored(memory: Memory, source: TranscriptFile) -> bool:
    gone = any(map(memory.log.tombstones.cover, (source.name, source.parent)))
    return bool(source.path) and not (gone or matches(memory.settings.unstored_patterns, source.name))


def session_of(memory: Memory, id: str, start: SessionStarted) -> LiveSession:
    """The host owns the context, so nothing that the model has seen is reduced."""
    return LiveSession(memory, id, start, memory.settings, keep_whole)


def start_of(source: TranscriptFile) -> SessionStarted:
    """Until the transcript tells."""
    start = intake.placed(SessionStarted(id=START, host=source.host, cwd=source.cwd))
    return structs.replace(start, parent_id=source.parent, relation="subagent") if source.parent else start


@contextmanager
def following(
    memory: Memory, source: TranscriptFile, missed: list[Injection] | None = None
) -> Iterator[tuple[LiveSession, Bookmark[Any]]]:
    """The session, caught up, and the bookmark for the next hook. Those of parallel calls take turns here.

    `missed` gets the advice on the latest result, even if the model has answered that since.
    """
    store, name = memory.log.store, digest(source.name, size=16)
    parser = host_named(source.host).parser()
    file = bookmark.file_at(store.bookmarks / name, type(parser))
    with locked(store.session_lock("hook", name), memory.log.lock_seconds):
        mark = file.load() or Bookmark(ReadPosition(parser))
        session, events = _continued(memory, source, mark.place) or _from_start(memory, source, mark)
        session.ahead = mark.ahead
        known, rest = mark.place.offset, events
        if missed is not None and (end := _past_results(events)):
            is_new, rest = session.offset == known, events[end:]
            session.record(events[:end], known)
            missed += session.advise_late()
            known = session.offset if is_new else 0
        session.record(rest, known)
        mark.recent.note(events)
        yield session, mark
        session.save(unless_within=_FOLDED_AGAIN)
        mark.ahead, mark.place.session, mark.place.offset = session.ahead, session.id, session.offset
        if session.stored:
            file.save(mark)


def _past_results(events: list[Event]) -> int:
    return max(
        (n for n, event in enumerate(events, 1) if isinstance(event, Message) and event.call_id), default=0
    )


def _continued(
    memory: Memory, source: TranscriptFile, place: ReadPosition[Any]
) -> tuple[LiveSession, list[Event]] | None:
    if not place.offset or (records := place.read_on(Path(source.path))) is None:
        return None
    whose = place.parser.session_id
    events = _parsed(place, records, source)
    if place.parser.session_id != whose:  # a fork has got past its parent's records
        return None
    session = session_of(memory, place.session, start_of(source))
    return (session, events) if session.offset >= place.offset else None


def _from_start(
    memory: Memory, source: TranscriptFile, mark: Bookmark[Any]
) -> tuple[LiveSession, list[Event]]:
    place = mark.place = ReadPosition(host_named(source.host).parser())
    events = _parsed(place, place.read_on(Path(source.path)) or [], source)
    if not events:
        return session_of(memory, source.name, start_of(source)), []
    forked = any(isinstance(event, SessionStarted) and event.relation == "fork" for event in events)
    relatives = [source.parent] if source.parent else [] if mark.original and not forked else None
    plan = intake.plan(memory.log, source.host, place.parser, events, relatives)
    start = structs.replace(plan.start, source=source.path)
    return session_of(memory, plan.session_id, start), plan.events_after_start


def _parsed(place: ReadPosition[Any], records: list[HostRecord], source: TranscriptFile) -> list[Event]:
    warn = partial(logging.getLogger("evolve").warning, "%s")
    return list(with_whole_outputs(intake.parse(place.parser, records), Path(source.path), warn))
