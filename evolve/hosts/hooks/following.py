"""Brings the log up to date with a transcript, from where the last hook left off."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct, structs

from evolve.events import START, Event, Message, Observation, SessionStarted
from evolve.files import locked
from evolve.formats.transcripts.claude_code import HOST
from evolve.hosts import intake
from evolve.hosts.hooks import bookmark
from evolve.hosts.hooks.bookmark import Bookmark, Place
from evolve.hosts.hooks.payload import Source
from evolve.ids import digest
from evolve.log.log import Log
from evolve.memory import OpenStore
from evolve.session.driver import Driver, keep_whole
from evolve.session.session import HostSession
from evolve.settings import Settings, matches
from evolve.store.projects import project_of

_SAVED_TO = re.compile(r"<persisted-output>\n[^\n]*tool-results[/\\]([\w-][\w.-]*)\n")
_LARGEST_SAVED = 4 * 2**20


class HookStore(OpenStore):
    """A store that has no model, and only notes that mining is due."""

    def __init__(self, log: Log, settings: Settings) -> None:
        super().__init__(log, settings, None)
        self.unmined = False

    def task_ended(self) -> None:
        self.unmined = True

    def keeps(self, source: Source) -> bool:
        unstored = self.settings.ignore_session_patterns + self.settings.stateless_session_patterns
        gone = any(map(self.log.tombstones.cover, (source.name, source.parent)))
        return not (gone or matches(unstored, source.name))

    def driver(self, id: str, start: SessionStarted) -> Driver:
        return Driver(self, id, start, self.settings, keep_whole)


class Followed(Struct):
    session: HostSession
    mark: Bookmark


def start_of(source: Source) -> SessionStarted:
    """Until the transcript tells."""
    cwd = source.cwd
    start = SessionStarted(
        id=START, host=HOST, cwd=cwd, project=cwd and project_of(cwd), platform=sys.platform
    )
    return structs.replace(start, parent_id=source.parent, relation="subagent") if source.parent else start


@contextmanager
def following(store: HookStore, source: Source) -> Iterator[Followed]:
    """The session, caught up. The hooks of parallel calls take turns here."""
    home, name = store.log.home, digest(source.name, size=16)
    file = bookmark.file_at(bookmark.folder(home) / name)
    with locked(home / "locks" / f"hook-{name[:2]}", store.log.patience):
        mark = file.load() or Bookmark()
        driver, events = _continued(store, source, mark.place) or _from_start(store, source, mark)
        session, events = HostSession(driver, mark.ahead), list(_with_whole_outputs(events, source.folder))
        session.record(events, mark.place.offset)
        mark.wordings.note(events)
        yield Followed(session, mark)
        with driver.journal.turn():
            driver.journal.save()
            mark.ahead, mark.place.session, mark.place.offset = (
                session.ahead,
                driver.id,
                driver.journal.offset,
            )
        if driver.stored:
            file.save(mark)


def _continued(store: HookStore, source: Source, place: Place) -> tuple[Driver, list[Event]] | None:
    if not place.offset or (records := place.read_on(Path(source.path))) is None:
        return None
    whose = place.parser.session_id
    events = intake.parse(place.parser, records)
    if place.parser.session_id != whose:  # a fork has got past its parent's records
        return None
    driver = store.driver(place.session, start_of(source))
    return (driver, events) if driver.journal.offset >= place.offset else None


def _from_start(store: HookStore, source: Source, mark: Bookmark) -> tuple[Driver, list[Event]]:
    place = mark.place = Place()
    events = intake.parse(place.parser, place.read_on(Path(source.path)) or [])
    if not events:
        return store.driver(source.name, start_of(source)), []
    relatives = [source.parent] if source.parent else [] if mark.original else None
    plan = intake.plan(store.log, HOST, place.parser, events, relatives)
    return store.driver(plan.session_id, structs.replace(plan.start, source=source.path)), plan.events[
        plan.is_new :
    ]


def _with_whole_outputs(events: list[Event], folder: Path) -> Iterator[Event]:
    """A result may name any file, so only the session's own folder is looked in."""
    for event in events:
        if isinstance(event, Message) and event.call_id and (saved := _SAVED_TO.match(event.text)):
            with suppress(OSError):  # the preview is all there is
                if (file := folder / "tool-results" / saved[1]).stat().st_size <= _LARGEST_SAVED:
                    text = file.read_bytes().decode(errors="replace")
                    yield Observation(id=f"{event.id}/whole", call_id=event.call_id, text=text)
        yield event
