"""Which sessions a request to forget means."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

from evolve.errors import DamagedLog, InvalidInput, NotFound
from evolve.events import DECISIONS, Event
from evolve.log import rescue
from evolve.log.log import Log
from evolve.log.records import head_of
from evolve.upkeep.catalogue import Catalogue
from evolve.upkeep.forgetting.marks import base_name, opening


def readable(log: Log, session: str) -> list[Event]:
    """The events up to any damage. A damaged session can be forgotten too."""
    stream, events = log.stream(session), []
    with suppress(DamagedLog):
        for record, _ in stream.scan():
            with suppress(DamagedLog):
                events.append(stream.event(record))
    return events


def last_active(log: Log, session: str) -> float:
    """If its messages have no times, when its newest file was written. Never, if it is damaged."""
    stream = log.stream(session)
    try:
        heads = [head_of(record.data) for record, _ in stream.scan()]
    except DamagedLog:
        return float("inf")
    if latest := max((head.at or 0 for head in heads if head.kind == "message"), default=0):
        return latest / 1000
    files = [stream.path, *(log.segments.path(name) for name, _ in log.segments.spans().get(session, ()))]
    return max((file.stat().st_mtime for file in files if file.exists()), default=float("inf"))


class Families:
    """The stored sessions, and how they are related."""

    def __init__(self, log: Log, *, saving: bool = True) -> None:
        self._log, self.catalogue = log, Catalogue(log, saving=saving)
        self.starts = self.catalogue.catch_up(lambda session: session != DECISIONS)
        self._dependants: dict[str, list[str]] = defaultdict(list)
        for session, start in self.starts.items():
            if start and start.relation == "subagent" and start.parent_id:
                self._dependants[start.parent_id].append(session)
            if self.is_copy(session):
                self._dependants[base_name(session)].append(session)

    def named(self, name: str) -> str:
        """By its id, or by any part of it that no other has."""
        found = sorted((session for session in self.starts if name and name in session), key=len)
        if not found and name and any(name in session for session in rescue.rescued(self._log)):
            raise DamagedLog(f"{name!r} has lost its file. Run `evolve doctor --repair`, then this again")
        if not found:
            raise NotFound(f"there is no session {name!r}; `evolve sessions list` shows them")
        if found[0] != name and not set(found) <= set(self.with_dependants(found[:1])):
            raise InvalidInput(f"{name!r} is part of several sessions' ids: {', '.join(found[:5])}")
        return found[0]

    def older_than(self, moment: datetime) -> list[str]:
        """A session and its subagents go together, once all of them are old."""
        dependent = {one for head, ones in self._dependants.items() if head in self.starts for one in ones}
        old = {session for session in self.starts if last_active(self._log, session) < moment.timestamp()}
        return [session for session in sorted(old - dependent) if old >= set(self.with_dependants([session]))]

    def with_dependants(self, sessions: Iterable[str]) -> list[str]:
        """With their subagents, and the renamed copies that open as they do."""
        found, waiting = set[str](), list(sessions)
        while waiting:
            if (session := waiting.pop()) not in found:
                found.add(session)
                waiting += self._dependants.get(session, ())
        return sorted(found)

    def is_copy(self, session: str) -> bool:
        original = base_name(session)
        if original == session or original not in self.starts:
            return False
        return opening(readable(self._log, original)) == opening(readable(self._log, session))

    def forks_of(self, sessions: Iterable[str]) -> list[str]:
        """The sessions that stay and share history with these, in either direction."""
        going, found = set(sessions), set[str]()
        for session, start in self.starts.items():
            if start and start.relation == "fork" and start.parent_id and going & {session, start.parent_id}:
                found |= {session, start.parent_id}
        return sorted(found & self.starts.keys() - going)
